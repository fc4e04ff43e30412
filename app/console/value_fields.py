"""Any JSON value as a form of plain fields, one for each text or number in it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from pydantic_core import from_json

from app.console.inputs import Fields
from app.console.wording import as_text


class Leaf(NamedTuple):
    label: str
    text: str


def leaves(value: Any, label: str = "") -> Iterator[Leaf]:
    """List the texts and numbers in a value, each labelled with the way to it."""
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from leaves(child, f"{label} · {step}" if label else str(step))
    else:
        yield Leaf(label, "" if value is None else as_text(value))


def outline(value: Any) -> str:
    return "\n".join(f"{label}: {text}" if label else text for label, text in leaves(value))


def unless_untouched(typed: str, original: str | None) -> str | None:
    """Return what a text area holds, or the original if only the browser has changed it."""
    shown = (original or "").replace("\r\n", "\n").replace("\r", "\n")
    return original if typed == shown.replace("\0", "\N{SYMBOL FOR NULL}") else typed or None


def edited(value: Any, fields: Fields) -> Any:
    """Rebuild a value from fields that are named by each leaf's place in `leaves`."""
    places = map(str, count())

    def rebuild(part: Any) -> Any:
        if isinstance(part, dict):
            return {name: rebuild(child) for name, child in part.items()}
        if isinstance(part, list):
            return [rebuild(child) for child in part]
        ((_, shown),) = leaves(part)
        typed = fields.get(next(places), shown)
        return part if unless_untouched(typed, shown) == shown else _like(part, typed)

    return rebuild(value)


def _like(original: Any, typed: str) -> Any:
    """A number stays a number, and true or false stays one of those, if the text allows it."""
    if isinstance(original, int | float):
        with suppress(ValueError):
            parsed = from_json(typed, allow_inf_nan=False)
            if isinstance(parsed, int | float) and abs(parsed) != float("inf"):
                return parsed
    return typed
