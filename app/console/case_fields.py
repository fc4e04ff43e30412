"""Editing a JSON value as text, as turns or as fields, so that what is left alone stays exact.

A field is named by its position in the value that filled the form, and is read against that value.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import MISSING

from app.console.excerpts import messages_in
from app.console.inputs import Fields, as_sent, lines_in
from app.domain.errors import Invalid
from app.domain.ids import digest_of
from app.domain.json_text import parse_json
from app.domain.limits import Limits
from app.domain.media.parts import BASE64, LABEL, SIGNATURES, is_medium, labelled, may_hold_media

ROLES = ("user", "assistant", "system", "tool")
_LONGEST_TEXT = 100_000
_MOST_FIELDS, _MOST_IN_TURNS = 60, 2000
_IMAGE = re.compile(
    rf"(?:data:[\w.+/-]{{1,60}};base64,)?(?:{'|'.join(SIGNATURES)}){BASE64}{{128,}}=*"
)

Shape = Literal["text", "turns", "texts", "list", "fields", "json"]


class Leaf(NamedTuple):
    name: str
    label: str
    kind: Literal["text", "scalar", "medium", "long"]
    text: str
    value: Any


class Item(NamedTuple):
    """A turn of a conversation, an item of a list or a field of an object."""

    name: str
    label: str
    leaves: list[Leaf]

    @property
    def speaker(self) -> Leaf | None:
        """A turn's role, if it is one of the usual ones."""
        return next((one for one in self.leaves if one.label == "role" and one.text in ROLES), None)


class ValueForm(NamedTuple):
    name: str
    shape: Shape
    items: list[Item]


def form_of(name: str, value: Any, *, as_json: bool) -> ValueForm:
    is_absent = value is MISSING or value is None
    if not as_json and (is_absent or not (isinstance(value, list | dict) or _is_picture(value))):
        return ValueForm(
            name, "text", [Item(name, "", [_leaf(name, "", "" if is_absent else value)])]
        )
    if not as_json:
        turns, parts = messages_in(value), _parts(value)
        items = [
            Item(f"{name}.{n}", label, [*_leaves(f"{name}.{n}", "", part)])
            for n, (label, part) in enumerate(_children(parts))
        ]
        if sum(len(i.leaves) + 1 for i in items) <= (_MOST_IN_TURNS if turns else _MOST_FIELDS):
            shape: Shape = "texts" if all(isinstance(part, str) for part in parts) else "list"
            return ValueForm(
                name, "turns" if turns else "fields" if type(parts) is dict else shape, items
            )
    return ValueForm(name, "json", [Item(name, "", [_leaf(name, "", _as_json(value))])])


def edited(name: str, value: Any, fields: Fields, limits: Limits, *, as_json: bool) -> Any:
    """Return the value as the form has it now. It is MISSING once it has been emptied."""
    shape = form_of(name, value, as_json=as_json).shape
    sent = zip(fields.getlist(f"{name}.new_label"), fields.getlist(f"{name}.new"), strict=False)
    added = [(label.strip(), text) for label, text in sent if text.strip()]
    if shape in ("text", "json"):
        before = _as_json(value) if shape == "json" else "" if value in (MISSING, None) else value
        if (after := _changed(name, before, fields, limits)) is not before:
            if isinstance(after, str) and not after.strip():
                value = MISSING
            else:
                value = parse_json(after, limits, name) if shape == "json" else after
        return _beside(name, value, added) if added else value
    parts = _changed(name, _parts(value), fields, limits)
    if shape == "fields":
        for label, text in added:
            if not label or label in parts:
                message = "Give each new field a name that no other has."
                raise Invalid.at(f"{name}.new_label", "invalid_request", message)
            parts[label] = text
        return parts if parts or not value else MISSING
    parts += [{"role": label, "content": t} if shape == "turns" else t for label, t in added]
    if not parts:
        return MISSING if value else value
    if _is_picture(value):
        return parts if parts[1:] else parts[0]
    return {"messages": parts} if isinstance(value, dict) else parts


def fields_of(model: Any) -> dict[str, bool]:
    """Name the fields that a new value needs to be like this one, and say which are lists."""
    if not isinstance(model, dict) or messages_in(model) or _is_picture(model):
        return {}
    return {name: isinstance(part, list) for name, part in [*model.items()][:_MOST_FIELDS]}


def shaped_like(model: Any, typed: Any, limits: Limits) -> Any:
    """Give what was typed for a new Case the numbers and lists that another Case has."""
    if isinstance(typed, dict) and isinstance(model, dict):
        lists = {name for name, is_list in fields_of(model).items() if is_list}
        return {
            name: [
                shaped_like(next(iter(model[name]), None), line, limits) for line in lines_in(text)
            ]
            if name in lists
            else shaped_like(model.get(name), text, limits)
            for name, text in typed.items()
        } or MISSING
    is_number = isinstance(model, int | float) and isinstance(typed, str)
    return _number_or_text(typed, limits) if is_number else typed


def outline(value: Any) -> str:
    """Write each text and number in a value on a line, after the way to it."""
    leaves = _leaves("", "", value)
    return "\n".join(
        f"{leaf.label}: {leaf.value}" if leaf.label else str(leaf.value) for leaf in leaves
    )


def with_image(value: Any, url: str, *, is_input: bool) -> Any:
    """Add an image to a value. In an input, it goes with what the user said last."""
    part = {"type": "image_url", "image_url": {"url": url}}
    if is_input and isinstance(value, str) and not _is_picture(value):
        value = [{"role": "user", "content": value}]
    if turns := messages_in(value):
        match turns[-1]:
            case {"role": "user", "content": str(said) | list(said)} as last:
                content = [{"type": "text", "text": said}] if isinstance(said, str) else said
                turns = [*turns[:-1], last | {"content": [*content, part]}]
            case _:
                turns = [*turns, {"role": "user", "content": [part]}]
        return {"messages": turns} if isinstance(value, dict) else turns
    if isinstance(value, dict) and not _is_picture(value):
        names = (f"image_{number}" for number in range(1, len(value) + 2))
        return value | {next(name for name in names if name not in value): url}
    if value in (MISSING, None):
        return url
    return [*value, url] if isinstance(value, list) else [value, url]


def _beside(name: str, value: Any, added: list[tuple[str, str]]) -> list[Any]:
    """More turns make a conversation of an input, and more texts make a list of anything else."""
    first = [] if value in (MISSING, None) else [("user", value)]
    return [{"role": r, "content": t} if name == "input" else t for r, t in first + added]


def _parts(value: Any) -> Any:
    return messages_in(value) or ([value] if _is_picture(value) else value)


def _children(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [*value.items()]
    return [(str(number), item) for number, item in enumerate(value, 1)]


def _is_picture(value: Any) -> bool:
    if isinstance(value, str):
        label = labelled(value, [])
        return label != value and bool(LABEL.fullmatch(label))
    return is_medium(value)


def _leaves(name: str, label: str, value: Any) -> Iterator[Leaf]:
    if _is_picture(value):
        yield Leaf(name, label, "medium", "", value)
    elif isinstance(value, list | dict):
        for position, (step, child) in enumerate(_children(value)):
            if (step, child) != ("type", "text"):
                yield from _leaves(f"{name}.{position}", f"{label} {step}".lstrip(), child)
    elif value is not None:
        yield _leaf(name, label, value)


def _leaf(name: str, label: str, value: Any) -> Leaf:
    if not isinstance(value, str):
        return Leaf(name, label, "scalar", json.dumps(value), value)
    has_image = may_hold_media(value)
    text = as_sent(_IMAGE.sub(lambda image: _label_of(image[0]), value) if has_image else value)
    return Leaf(name, label, "long" if len(text) > _LONGEST_TEXT else "text", text, value)


def _label_of(image: str) -> str:
    return f"[image {digest_of(image.rpartition(',')[2].encode())[:12]}]"


def _as_json(value: Any) -> str:
    return "" if value is MISSING else json.dumps(value, indent=2, ensure_ascii=False)


def _changed(name: str, value: Any, fields: Fields, limits: Limits) -> Any:
    if isinstance(value, list | dict):
        removed = set(fields.getlist("remove"))
        kept = [
            (step, _changed(f"{name}.{position}", child, fields, limits))
            for position, (step, child) in enumerate(_children(value))
            if f"{name}.{position}" not in removed
        ]
        return dict(kept) if isinstance(value, dict) else [child for _, child in kept]
    typed = fields.get(name)
    if typed is None or typed == _leaf(name, "", value).text:
        return value
    if isinstance(value, str):
        images = {_label_of(image): image for image in _IMAGE.findall(value)}
        return LABEL.sub(lambda label: images.get(label[0], label[0]), typed)
    return _number_or_text(typed, limits)


def _number_or_text(typed: str, limits: Limits) -> Any:
    # A number stays a number, and true or false stays that, unless words were typed over it.
    with suppress(Invalid):
        if isinstance(parsed := parse_json(typed, limits), int | float):
            return parsed
    return typed
