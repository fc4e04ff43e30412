"""The form of a check, which is derived from the models of its types.

The field `check` names the type. Types share their other fields, which begin with `check_`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from app.console import check_wording, form_controls
from app.console.check_wording import FIELDS, FINER, GROUPS, OPTIONS, TYPES, Words
from app.console.form_controls import Control, Document, Widget, json_text, number_in, survives
from app.console.inputs import Fields
from app.console.wording import words
from app.domain.checks.bases import BaseCheck
from app.domain.checks.models import Check
from app.domain.errors import Cause, Invalid
from app.domain.json_text import parse_json
from app.domain.limits import Limits

MODELS: dict[str, type[BaseCheck]] = {
    name: model
    for model in get_args(get_args(Check)[0])
    for name in get_args(model.model_fields["type"].annotation)
}
_PREFIX = "check_"
_WIDGETS: dict[Any, Widget] = {
    bool: "tick",
    int: "number",
    float: "number",
    str: "name",
    list: "lines",
}
# A validator of a whole check names the API's fields. These are the field and the words to show.
_REWORDINGS = {
    "give min, max": ("min", "Give a lower limit, an upper one or both."),
    r"min \(": ("min", "This is above the upper limit."),
    "last chooses": ("extract", "Give a pattern, or do not ask for its last find."),
    "give name, or": ("name", "Name the tool, or take the call from each Case."),
    "give arguments or": ("arguments", "Give these or take the call from each Case, not both."),
    "range is": ("range", "Give the lowest score first. If lower is better, reverse the check."),
    "value is": ("value", ""),
}


class Offered(NamedTuple):
    """A type of check, as the form offers it."""

    name: str
    said: Words
    has: list[str]
    """The names of its fields, and `graded` and `finer` if those hold."""


class Asked(NamedTuple):
    """A field, as the form asks for it."""

    name: str
    said: Words
    widget: Widget
    options: dict[str, str]
    default: list[str]


class Layout(NamedTuple):
    groups: dict[str, list[Offered]]
    main: list[Asked]
    finer: list[Asked]
    value_forms: dict[str, str] = check_wording.VALUE_FORMS


def _fields_of(model: type[BaseCheck]) -> dict[str, FieldInfo]:
    """Leave out the type, and the pair of fields that the form asks for as one value."""
    apart = {"type", "value", "value_from"} if "value" in model.model_fields else {"type"}
    return {f.alias or name: f for name, f in model.model_fields.items() if name not in apart}


def _control(name: str, field: FieldInfo) -> Control:
    annotation: Any = field.annotation
    while get_origin(annotation) in (Union, UnionType, Annotated):
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Literal:
        return Control("choice", {option: option for option in get_args(annotation)})
    given = FIELDS[name].widget if name in FIELDS else None
    return Control(given or _WIDGETS.get(get_origin(annotation) or annotation, "json"))


@cache
def _controls(check_type: str) -> dict[str, Control]:
    return {name: _control(name, field) for name, field in _fields_of(MODELS[check_type]).items()}


@cache
def layout() -> Layout:
    groups: dict[str, list[Offered]] = {group: [] for group in GROUPS}
    asked: dict[str, Asked] = {}
    for check_type in TYPES | MODELS:
        model, controls = MODELS[check_type], _controls(check_type)
        marks = {"value": "value" in model.model_fields, "graded": model.graded}
        marks["finer"] = bool(FINER.keys() & controls)
        has = [*controls, *(mark for mark, holds in marks.items() if holds)]
        group = next((name for name, types in GROUPS.items() if check_type in types), "Others")
        said = TYPES.get(check_type) or Words(words(check_type), model.__doc__ or "")
        groups.setdefault(group, []).append(Offered(check_type, said, has))
        for name, field in _fields_of(model).items():
            control = controls[name]
            options = {} if field.is_required() else {"": "Not set"}
            options |= {option: OPTIONS.get(option, words(option)) for option in control.options}
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            said = FIELDS.get(name) or Words(words(name))
            asked[name] = Asked(name, said, control.widget, options, control.write(default))
    ordered = [asked[name] for name in FIELDS | asked if name in asked]
    finer = [each for each in ordered if each.name in FINER]
    return Layout(groups, [each for each in ordered if each not in finer], finer)


def check_entries(check: Document | None) -> list[tuple[str, str]]:
    if check is None:
        return []
    entries = [("check", check["type"])]
    entries += form_controls.written(_controls(check["type"]), check, _PREFIX)
    if "value" in check:
        form, text = _value_written(check["value"])
        entries += [("check_value_as", form), ("check_value", text)]
    elif "value" in MODELS[check["type"]].model_fields:
        entries += [("check_value_as", "case"), ("check_value_path", check["value_from"])]
    return entries


def read_check(fields: Fields, before: Document | None, limits: Limits) -> Document | None:
    """Return the check that the form describes, not yet validated, or None for the AI judge."""
    if not (check_type := fields.get("check")):
        return None
    if check_type not in MODELS:
        raise Invalid.at("check", "invalid_request", "Choose one of the options.")
    check = {"type": check_type}
    check |= form_controls.read(_controls(check_type), fields, before or {}, limits, _PREFIX)
    if "value" not in MODELS[check_type].model_fields:
        return check
    if (form := fields.get("check_value_as")) != "case":
        check["value"] = _value_read(form, fields.get("check_value", ""), limits)
        # Such a check would give no verdict on any response that is text.
        if form == "list" and _lacks_match(check) and not (before and _lacks_match(before)):
            raise no_match()
        return check
    earlier = {"value_path": (before or {}).get("value_from")}
    path = form_controls.read({"value_path": Control("name")}, fields, earlier, limits, _PREFIX)
    return check | {"value_from": path.get("value_path", "reference")}


def no_match() -> Invalid:
    return Invalid.at("check_match", "match_required", "Choose one, since there are several.")


def _lacks_match(check: Document) -> bool:
    is_list = isinstance(check.get("value"), list)
    return is_list and "match" in _controls(check["type"]) and "match" not in check


def _value_written(value: Any) -> tuple[str, str]:
    """Choose the plainest form that gives the value back exactly."""

    def is_line(item: Any) -> bool:
        return isinstance(item, str) and survives(item) and "\n" not in item and bool(item.strip())

    if isinstance(value, str) and value and survives(value):
        return "text", value
    if isinstance(value, list) and value and all(map(is_line, value)):
        return "list", "\n".join(value)
    return "number" if type(value) in (int, float) else "json", json_text(value, indent=2)


def _value_read(form: str | None, text: str, limits: Limits) -> Any:
    if not text:
        raise Invalid.at("check_value", "missing", "Fill this in.")
    if form == "list":
        # A space at either end of a text has a meaning, so it stays.
        return [line for line in text.split("\n") if line.strip()]
    if form == "json":
        return parse_json(text, limits, "check_value")
    if form == "number" and isinstance(number_in(text), str):
        raise Invalid.at("check_value", "invalid_request", "Write a number, such as 1234.5.")
    return number_in(text) if form == "number" else text


@contextmanager
def faults_at_fields() -> Iterator[None]:
    """Move a check's faults from their place in a request to the form's fields."""
    try:
        yield
    except Invalid as invalid:
        invalid.causes = [*map(_relocated, invalid.causes)]
        raise


def _relocated(cause: Cause) -> Cause:
    found = re.match(r"check\.(\w+)(?:\.(\w+))?", cause.location)
    if not (found and found[1] in MODELS):
        return cause
    if name := found[2]:
        is_path = name == "value_from" and name not in _controls(found[1])
        return cause.but(location=_PREFIX + ("value_path" if is_path else name))
    for start, (name, message) in _REWORDINGS.items():
        if re.match(start, cause.message):
            return cause.but(location=_PREFIX + name, message=message or cause.message)
    return cause.but(location="check")
