"""What each type of check decides.

A check arrives as its JSON and is compiled into a function once. Nothing here imports the models,
so that the processes that run checks start quickly.
"""

import re
from collections import deque
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import from_json

from app.domain.checks.paths import selector
from app.domain.checks.schemas import compile_schema, faults
from app.domain.checks.trajectories import tool_calls
from app.domain.checks.values import (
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


class Evidence:
    """A Subject's parts, each parsed once for all of its checks."""

    __slots__ = ("_calls", "_trajectory", "case", "cost", "latency_ms", "response", "tokens")

    def __init__(self, subject: tuple[Any, ...]) -> None:
        _, case, response, self._trajectory, self.latency_ms, self.cost, self.tokens = subject
        self.case = from_json(case) if case else {}
        self.response = from_json(response)
        self._calls: list[tuple[str, Any]] | None = None

    def calls(self) -> list[tuple[str, Any]]:
        if self._calls is None:
            if (trajectory := from_json(self._trajectory or b"null")) is None:
                raise Undecidable("No trajectory was recorded. Submit one with the result.")
            self._calls = tool_calls(trajectory)
        if self._calls is None:
            raise Undecidable("The trajectory is not a list of messages or tool calls.")
        return self._calls


class Undecidable(Exception):
    """The check lacks something that it needs, which is no fault of the response."""


Spec = dict[str, Any]
Rule = Callable[[Evidence], Finding]
# Decides a narrowed response against the value to compare with, if its type has one.
Test = Callable[[Any, Any], Finding]


def compile_check(spec: Spec) -> Rule:
    """The rule for a valid check. It raises Undecidable where the finding is a judge error."""
    # What to report when the check's condition holds, and when it does not.
    yes, no = (False, True) if spec.get("negate") else (True, False)
    if spec["type"] == "tool_call":
        return _tool_call(spec, yes, no)
    if spec["type"] == "limit":
        return _limit(spec, yes, no)
    test = _TESTS[spec["type"]](spec, yes, no)
    select = selector(spec["select"]) if "select" in spec else None
    extract = _extractor(spec) if "extract" in spec else None
    look_up = compile_value_from(spec) if "value_from" in spec else None
    value = _preparer(spec)(spec["value"]) if "value" in spec else None
    if not (select or extract or look_up):
        return lambda evidence: test(evidence.response, value)

    def rule(evidence: Evidence) -> Finding:
        wanted = look_up(evidence) if look_up else value
        found = evidence.response
        if select and (found := select(found)) is NOTHING:
            hint = ", which is text" if type(evidence.response) is str else ""
            return False, f"{brief(spec['select'])} selects nothing in the response{hint}."
        if extract and (found := extract(as_text(found))) is None:
            return False, f"The pattern {brief(spec['extract'])} extracts nothing."
        return test(found, wanted)

    return rule


def compile_value_from(spec: Spec) -> Callable[[Evidence], Any]:
    """The look-up of a check's value in a Case. It raises Undecidable if there is none to use."""
    select, prepare = selector(spec["value_from"]), _preparer(spec)

    def look_up(evidence: Evidence) -> Any:
        value = select(evidence.case)
        if value is NOTHING:
            fault = "nothing in the Case"
        elif value is None and spec["type"] != "equals":
            fault = "null"
        elif (usable := prepare(value)) is NOTHING:
            fault = quote(value)
            fault += ", which is not a number" if spec["type"] == "number" else ", which is empty"
        else:
            return usable
        raise Undecidable(
            f"value_from {brief(spec['value_from'])} finds {fault}. "
            "Correct the Case or the path, or narrow the Rubric's applies_to."
        )

    return look_up


def _preparer(spec: Spec) -> Callable[[Any], Any]:
    """What puts a value in the form that the check's test takes, or else answers NOTHING."""
    if spec["type"] == "number":
        return lambda value: NOTHING if (number := as_number(value)) is None else number
    if spec["type"] == "contains":
        return lambda value: as_text(value) or NOTHING
    return lambda value: value.strip() if type(value) is str else value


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


def _equals(spec: Spec, yes: bool, no: bool) -> Test:
    fold, extracted = _fold(spec), "extract" in spec

    def test(found: Any, wanted: Any) -> Finding:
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
            return yes, f"Equals {quote(wanted)}."
        return no, f"Found {quote(found)}, which is not {quote(wanted)}."

    return test


def _number(spec: Spec, yes: bool, no: bool) -> Test:
    tolerance = Decimal(repr(spec.get("tolerance", 0)))
    relation = f"within {tolerance} of " if tolerance else ""

    def test(found: Any, wanted: Decimal) -> Finding:
        if (number := as_number(found)) is None:
            return no, f"Found {quote(found)}, which is not a number."
        target = brief(str(wanted))
        if number == wanted:
            return yes, f"Equals {target}."
        if tolerance and within(number, wanted, tolerance):
            return yes, f"Found {brief(str(number))}, which is {relation}{target}."
        return no, f"Found {brief(str(number))}, which is not {relation}{target}."

    return test


def _contains(spec: Spec, yes: bool, no: bool) -> Test:
    ignore_case = spec.get("ignore_case")

    def findings(wanted: Any) -> tuple[Finding, Finding]:
        quoted = quote(wanted)
        return (no, f"Does not contain {quoted}."), (yes, f"Contains {quoted}.")

    fixed = findings(spec["value"]) if "value" in spec else None

    def test(found: Any, wanted: str) -> Finding:
        text = as_text(found)
        present = wanted.casefold() in text.casefold() if ignore_case else wanted in text
        return (fixed or findings(wanted))[present]

    return test


def _regex(spec: Spec, yes: bool, no: bool) -> Test:
    search, pattern = _pattern(spec, "pattern").search, brief(spec["pattern"])
    present = yes, f"The pattern {pattern} is found."
    absent = no, f"The pattern {pattern} is not found."
    return lambda found, _: present if search(as_text(found)) else absent


def _ranged(spec: Spec, yes: bool, no: bool, noun: str, measure: Callable[[str], int]) -> Test:
    low, high = spec.get("min", 0), spec.get("max")

    @lru_cache(maxsize=1024)
    def finding(amount: int) -> Finding:
        if amount < low:
            return no, f"{noun} is {amount}, below the minimum of {low}."
        if high is not None and amount > high:
            return no, f"{noun} is {amount}, above the maximum of {high}."
        return yes, f"{noun} is {amount}, within the range."

    return lambda found, _: finding(measure(as_text(found)))


def _length(spec: Spec, yes: bool, no: bool) -> Test:
    return _ranged(spec, yes, no, "The length", len)


def _count(spec: Spec, yes: bool, no: bool) -> Test:
    matches = _pattern(spec, "pattern").finditer
    return _ranged(spec, yes, no, "The match count", lambda text: sum(1 for _ in matches(text)))


def _json_schema(spec: Spec, yes: bool, no: bool) -> Test:
    schema = spec["schema"]
    validator = compile_schema(schema)
    # Any prose meets a schema such as {"required": ["id"]}, which names no type. So text stands
    # for itself only where the schema constrains the type or speaks of text.
    takes_text = not (validator.is_valid(None) and validator.is_valid(False)) or (
        type(schema) is dict and not schema.keys().isdisjoint(("pattern", "minLength", "maxLength"))
    )
    wants_text = type(schema) is dict and schema.get("type") == "string"

    def test(found: Any, _: None) -> Finding:
        if type(found) is str and not (takes_text and validator.is_valid(found)):
            parsed = parse_text(found)
            if parsed is NOTHING and not wants_text:
                return no, f"Found {quote(found)}, which is not JSON that meets the schema."
            found = found if parsed is NOTHING else parsed
        for path, message in faults(validator, found, limit=1):
            where = f" at {brief('.'.join(map(str, path)))}" if path else ""
            return no, f"Does not meet the schema{where}: {message}."
        return yes, "Meets the schema."

    return test


_TESTS: dict[str, Callable[[Spec, bool, bool], Test]] = {
    "equals": _equals,
    "number": _number,
    "contains": _contains,
    "regex": _regex,
    "length": _length,
    "count": _count,
    "json_schema": _json_schema,
}


def _tool_call(spec: Spec, yes: bool, no: bool) -> Rule:
    fold, wanted = _fold(spec), spec.get("arguments")
    tool, name = quote(spec["name"]), fold(spec["name"])

    def rule(evidence: Evidence) -> Finding:
        calls = [arguments for called, arguments in evidence.calls() if fold(called) == name]
        if not calls:
            return no, f"{tool} was not called."
        if not wanted:
            return yes, f"{tool} was called."
        if any(same(arguments, wanted, fold, subset=True) for arguments in calls):
            return yes, f"{tool} was called with {quote(wanted)}."
        return no, f"{tool} was called, but never with {quote(wanted)}."

    return rule


def _limit(spec: Spec, yes: bool, no: bool) -> Rule:
    metric, most = spec["metric"], spec["max"]

    def rule(evidence: Evidence) -> Finding:
        if (amount := getattr(evidence, metric)) is None:
            field = "usage" if metric == "tokens" else metric
            raise Undecidable(f"No {field} was recorded. Submit it with the result.")
        met, relation = (yes, "within") if amount <= most else (no, "above")
        return met, f"{metric} is {amount:.15g}, {relation} the maximum of {most:.15g}."

    return rule
