"""What each type of check decides.

A check arrives as its JSON and is compiled into a function once. Nothing here imports Pydantic,
so that the processes that run checks start quickly.
"""

import json
import re
from collections import deque
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from app.domain.check_paths import selector
from app.domain.check_schemas import compile_schema, faults
from app.domain.check_trajectories import tool_calls
from app.domain.check_values import (
    NOTHING,
    as_number,
    as_text,
    brief,
    parse_text,
    quote,
    same,
    within,
)


class Subject(NamedTuple):
    """One Case result, and the checks to run on it."""

    checks: Sequence[int]
    """Indexes into the list of checks."""
    case: bytes | None
    """The Case as JSON, or None when no check needs it."""
    response: bytes
    trajectory: bytes | None = None
    latency_ms: float | None = None
    cost: float | None = None
    tokens: int | None = None


# Whether the check was met, or None for a judge error, and the rationale.
Finding = tuple[bool | None, str]

_decode = json.JSONDecoder().decode


class Evidence:
    """A Subject's parts, each parsed at most once for all of its checks."""

    __slots__ = ("_calls", "_case", "_response", "subject")

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._response = self._case = self._calls = NOTHING

    def response(self) -> Any:
        if self._response is NOTHING:
            self._response = _decode(self.subject.response.decode())
        return self._response

    def case(self) -> Any:
        if self._case is NOTHING:
            self._case = _decode((self.subject.case or b"{}").decode())
        return self._case

    def calls(self) -> list[tuple[str, Any]]:
        if self._calls is NOTHING:
            trajectory = _decode((self.subject.trajectory or b"null").decode())
            if trajectory is None:
                raise Undecidable("No trajectory was recorded. Submit one with the result.")
            self._calls = tool_calls(trajectory)
        calls: list[tuple[str, Any]] | None = self._calls
        if calls is None:
            raise Undecidable(
                "The trajectory is not a list of messages or {name, arguments} steps."
            )
        return calls


class Undecidable(Exception):
    """The check lacks something that it needs, which is no fault of the response."""


Spec = dict[str, Any]
Rule = Callable[[Evidence], Finding]
# Decides a narrowed response against the value to compare with, if its type has one.
Test = Callable[[Any, Any], tuple[bool, str]]


def compile_check(spec: Spec) -> Rule:
    """The rule for a valid check. It raises Undecidable where the finding is a judge error."""
    if spec["type"] == "tool_call":
        return _tool_call(spec)
    if spec["type"] == "limit":
        return _limit(spec)
    test, negate = _TESTS[spec["type"]](spec), spec.get("negate", False)
    select = selector(spec["select"]) if "select" in spec else None
    extract = _extractor(spec) if "extract" in spec else None
    look_up = compile_value_from(spec) if "value_from" in spec else None
    value = _usable(spec, spec["value"]) if "value" in spec else None

    def rule(evidence: Evidence) -> Finding:
        wanted = look_up(evidence) if look_up else value
        found = evidence.response()
        if select and (found := select(found)) is NOTHING:
            hint = ", which is text" if type(evidence.response()) is str else ""
            return False, f"{brief(spec['select'])} selects nothing in the response{hint}."
        if extract and (found := extract(as_text(found))) is None:
            return False, f"The pattern {brief(spec['extract'])} extracts nothing."
        met, rationale = test(found, wanted)
        return met != negate, rationale

    return rule


def compile_value_from(spec: Spec) -> Callable[[Evidence], Any]:
    """The look-up of a check's value in a Case. It raises Undecidable if there is none to use."""
    select = selector(spec["value_from"])

    def look_up(evidence: Evidence) -> Any:
        value = select(evidence.case())
        if value is NOTHING:
            fault = "nothing in the Case"
        elif value is None and spec["type"] != "equals":
            fault = "null"
        elif (usable := _usable(spec, value)) is NOTHING:
            fault = quote(value)
            fault += ", which is not a number" if spec["type"] == "number" else ", which is empty"
        else:
            return usable
        raise Undecidable(
            f"value_from {brief(spec['value_from'])} finds {fault}. "
            "Correct the Case or the path, or narrow the Rubric's applies_to."
        )

    return look_up


def _usable(spec: Spec, value: Any) -> Any:
    """A value in the form that the check's test takes, or NOTHING."""
    if spec["type"] == "number":
        number = as_number(value)
        return NOTHING if number is None else number
    if spec["type"] == "contains":
        return as_text(value) or NOTHING
    return value.strip() if type(value) is str else value


def _pattern(spec: Spec, field: str) -> re.Pattern[str]:
    return re.compile(spec[field], re.IGNORECASE if spec.get("ignore_case") else 0)


def _fold(spec: Spec) -> Callable[[str], str]:
    return str.casefold if spec.get("ignore_case") else str


def _extractor(spec: Spec) -> Callable[[str], str | None]:
    pattern, last = _pattern(spec, "extract"), spec.get("last")
    group = min(pattern.groups, 1)

    def extract(text: str) -> str | None:
        if last:
            matches = deque(pattern.finditer(text), maxlen=1)
            return matches[0][group] if matches else None
        match = pattern.search(text)
        return match[group] if match else None

    return extract


def _equals(spec: Spec) -> Test:
    fold, extracted = _fold(spec), "extract" in spec

    def test(found: Any, wanted: Any) -> tuple[bool, str]:
        if type(found) is str:
            found = found.strip()
            # Extraction always gives text, which could otherwise never equal 42 or true.
            if (
                extracted
                and type(wanted) is not str
                and (value := parse_text(found)) is not NOTHING
            ):
                found = value
        if same(found, wanted, fold):
            return True, f"Equals {quote(wanted)}."
        return False, f"Found {quote(found)}, which is not {quote(wanted)}."

    return test


def _number(spec: Spec) -> Test:
    tolerance = Decimal(repr(spec.get("tolerance", 0)))
    relation = f"within {tolerance} of " if tolerance else ""

    def test(found: Any, wanted: Decimal) -> tuple[bool, str]:
        if (number := as_number(found)) is None:
            return False, f"Found {quote(found)}, which is not a number."
        if number == wanted:
            return True, f"Equals {brief(str(wanted))}."
        met = bool(tolerance) and within(number, wanted, tolerance)
        verb = "is" if met else "is not"
        return met, f"Found {brief(str(number))}, which {verb} {relation}{brief(str(wanted))}."

    return test


def _contains(spec: Spec) -> Test:
    fold = _fold(spec)
    quoted = quote(spec["value"]) if "value" in spec else None

    def test(found: Any, wanted: str) -> tuple[bool, str]:
        if fold(wanted) in fold(as_text(found)):
            return True, f"Contains {quoted or quote(wanted)}."
        return False, f"Does not contain {quoted or quote(wanted)}."

    return test


def _regex(spec: Spec) -> Test:
    search = _pattern(spec, "pattern").search
    absent = False, f"The pattern {brief(spec['pattern'])} is not found."

    def test(found: Any, _: None) -> tuple[bool, str]:
        match = search(as_text(found))
        return (True, f"The pattern matches {quote(match[0])}.") if match else absent

    return test


def _ranged(spec: Spec, noun: str, measure: Callable[[str], int]) -> Test:
    low, high = spec.get("min", 0), spec.get("max")

    def test(found: Any, _: None) -> tuple[bool, str]:
        amount = measure(as_text(found))
        if amount < low:
            return False, f"{noun} is {amount}, below the minimum of {low}."
        if high is not None and amount > high:
            return False, f"{noun} is {amount}, above the maximum of {high}."
        return True, f"{noun} is {amount}, within the range."

    return test


def _length(spec: Spec) -> Test:
    return _ranged(spec, "The length", len)


def _count(spec: Spec) -> Test:
    matches = _pattern(spec, "pattern").finditer
    return _ranged(spec, "The number of matches", lambda text: sum(1 for _ in matches(text)))


def _json_schema(spec: Spec) -> Test:
    schema = spec["schema"]
    validator = compile_schema(schema)
    # Any prose meets a schema such as {"required": ["id"]}, which names no type. So text stands
    # for itself only where the schema constrains the type or speaks of text.
    takes_text = not (validator.is_valid(None) and validator.is_valid(False)) or (
        type(schema) is dict and not schema.keys().isdisjoint(("pattern", "minLength", "maxLength"))
    )
    wants_text = type(schema) is dict and schema.get("type") == "string"

    def test(found: Any, _: None) -> tuple[bool, str]:
        if type(found) is str and not (takes_text and validator.is_valid(found)):
            parsed = parse_text(found)
            if parsed is NOTHING and not wants_text:
                return False, f"Found {quote(found)}, which is not JSON that meets the schema."
            found = found if parsed is NOTHING else parsed
        for path, message in faults(validator, found, limit=1):
            where = f" at {brief('.'.join(map(str, path)))}" if path else ""
            return False, f"Does not meet the schema{where}: {message}."
        return True, "Meets the schema."

    return test


_TESTS: dict[str, Callable[[Spec], Test]] = {
    "equals": _equals,
    "number": _number,
    "contains": _contains,
    "regex": _regex,
    "length": _length,
    "count": _count,
    "json_schema": _json_schema,
}


def _tool_call(spec: Spec) -> Rule:
    fold, negate, wanted = _fold(spec), spec.get("negate", False), spec.get("arguments")
    tool, name = quote(spec["name"]), fold(spec["name"])

    def rule(evidence: Evidence) -> Finding:
        calls = [arguments for called, arguments in evidence.calls() if fold(called) == name]
        if not calls:
            return negate, f"{tool} was not called."
        if not wanted:
            return not negate, f"{tool} was called."
        if any(same(arguments, wanted, fold, subset=True) for arguments in calls):
            return not negate, f"{tool} was called with {quote(wanted)}."
        return negate, f"{tool} was called, but never with {quote(wanted)}."

    return rule


def _limit(spec: Spec) -> Rule:
    metric, most, negate = spec["metric"], spec["max"], spec.get("negate", False)

    def rule(evidence: Evidence) -> Finding:
        if (amount := getattr(evidence.subject, metric)) is None:
            field = "usage" if metric == "tokens" else metric
            raise Undecidable(f"No {field} was recorded. Submit it with the result.")
        met = amount <= most
        relation = "within" if met else "above"
        return met != negate, f"{metric} is {amount:.15g}, {relation} the maximum of {most:.15g}."

    return rule
