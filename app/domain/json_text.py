"""Users' JSON text, read so that every value accepted can be stored and read back."""

import math
from typing import Any

from pydantic_core import from_json

from app.domain.errors import Invalid, locate
from app.domain.limits import Limits

# A request has this many levels around a user's value: {"cases": [{"content": {"input": …}}]}.
_ENVELOPE = 4
_SLICE_BYTES = 2**16

# These hints explain the parser's messages for common mistakes.
_HINTS = {
    "hex escape": "A lone surrogate is not text; send the whole character.",
    "expected value": "JSON has no NaN, Infinity, None or single quotes.",
    "number out of range": "An integer may have 4,300 digits. Send a longer one as a string.",
    "invalid unicode": "JSON must be UTF-8.",
}


def parse_json(text: bytes | str, limits: Limits, location: str = "body") -> Any:
    return parse_and_count(text, limits, location)[0]


def parse_and_count(text: bytes | str, limits: Limits, location: str = "body") -> tuple[Any, int]:
    """The value, and how many values it holds."""
    if len(text) > 2 * limits.json_values:
        _require_few_values(text.encode() if isinstance(text, str) else text, limits, location)
    try:
        value = from_json(text, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(limits, location) from None
        hint = next((hint for words, hint in _HINTS.items() if words in str(error)), "")
        message = f"This is not valid JSON: {error}. {hint}".strip()
        if location.startswith("line "):
            message = message.replace("at line 1 column", "at column")
        raise Invalid.at(location, "invalid_json", message) from None
    return value, _inspect(value, limits, location)


def _require_few_values(text: bytes, limits: Limits, location: str) -> None:
    """Count values before parsing, since a megabyte of `{},` takes 25 MB once parsed."""

    def marks(text: bytes) -> int:
        return len(text) - len(text.translate(None, b",:[{"))

    if marks(text) > limits.json_values:
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        count, in_string = 0, 0
        for start in range(0, len(text), _SLICE_BYTES):
            pieces = text[start : start + _SLICE_BYTES].split(b'"')
            count += marks(b"".join(pieces[in_string::2]))
            in_string = (in_string + len(pieces) - 1) % 2
        limits.enforce("json_values", count, "values and keys in one JSON text", location)


def _inspect(value: Any, limits: Limits, location: str) -> int:
    level, count = [value], 1
    for _ in range(limits.nesting + _ENVELOPE + 1):
        below: list[Any] = []
        for item in level:
            if (kind := type(item)) is str:
                continue
            if kind is dict:
                below.extend(item.values())
            elif kind is list:
                below.extend(item)
            elif kind is float and math.isinf(item):
                message = "This number is too large for a 64-bit float. Send it as a string."
                path = _path_to(item, value) or []
                place = locate(path if location == "body" else [location, *path]) or location
                raise Invalid.at(place, "number_out_of_range", message)
        if not below:
            return count
        level, count = below, count + len(below)
    raise _too_deep(limits, location)


def _path_to(target: float, value: Any) -> list[str | int] | None:
    if value is target:
        return []
    if type(value) in (dict, list):
        for step, child in value.items() if type(value) is dict else enumerate(value):
            if (below := _path_to(target, child)) is not None:
                return [step, *below]
    return None


def _too_deep(limits: Limits, location: str) -> Invalid:
    message = f"The limit is {limits.nesting} levels of nesting (TRIALBOOK_LIMITS__NESTING)."
    return Invalid.at(location, "limit_exceeded", message)
