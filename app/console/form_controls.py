"""The controls of a rule's form. Each writes a value as a form's text, and reads it back."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from app.console.inputs import Fields, as_sent, lines_in
from app.domain.errors import Invalid
from app.domain.json_text import parse_json
from app.domain.limits import Limits

Widget = Literal[
    "name", "exact", "prose", "code", "json", "number", "range", "tick", "choice", "lines", "pairs",
    "texts", "ticks",
]  # fmt: skip
Document = dict[str, Any]
"""This is content as it is stored: JSON, without the fields that have their default values."""

_PAIR = re.compile(r'("(?:[^"\\]|\\.)*" *|[^=]+)=\s*(.*)')


@dataclass(frozen=True)
class Control:
    widget: Widget
    options: Mapping[str, Any] = field(default_factory=dict)
    """A choice's values, by what the form sends for each."""

    def write(self, value: Any) -> list[str]:
        if value is None:
            return []
        match self.widget:
            case "tick":
                return ["true"] if value else []
            case "choice":
                return [text for text, option in self.options.items() if option == value]
            case "number":
                return [_number_text(value)]
            case "range":
                return [*map(_number_text, value)]
            case "json":
                return [json_text(value, indent=2)]
            case "lines":
                return ["\n".join(value)]
            case "pairs":
                return ["\n".join(f"{_bare_name(k)} = {_bare_value(v)}" for k, v in value.items())]
            case "texts" | "ticks":
                return list(value)
        return [value]

    def read(self, texts: Sequence[str], limits: Limits, location: str) -> Any:
        """Return None for a control that was left empty. The model refuses what does not fit."""
        # A pattern may be no more than a space.
        if not (texts := [text for text in texts if text.strip() or self.widget == "exact"]):
            return None
        match self.widget:
            case "tick":
                return True
            case "choice":
                return self.options.get(texts[-1], texts[-1])
            case "number":
                return number_in(texts[-1])
            case "range":
                return [*map(number_in, texts)]
            case "json":
                return parse_json(texts[-1], limits, location)
            case "lines":
                return lines_in(texts[-1])
            case "pairs":
                return dict(_pair_in(line, limits, location) for line in lines_in(texts[-1]))
            case "texts":
                return texts
            case "ticks":
                return [*dict.fromkeys(texts)]
        return texts[-1].strip() if self.widget == "name" else texts[-1]


def written(
    controls: Mapping[str, Control], document: Document, prefix: str = ""
) -> list[tuple[str, str]]:
    """Return the entries of a form that shows this document."""
    return [
        (prefix + name, text)
        for name, control in controls.items()
        for text in control.write(document.get(name))
    ]


def read(
    controls: Mapping[str, Control],
    fields: Fields,
    before: Document,
    limits: Limits,
    prefix: str = "",
) -> Document:
    """Read a form. An untouched control keeps its value, which a browser may not carry exactly."""
    document = {}
    for name, control in controls.items():
        sent = [text for text in fields.getlist(prefix + name) if text]
        if sent == [as_sent(text) for text in control.write(before.get(name)) if text]:
            value = before.get(name)
        else:
            value = control.read(sent, limits, prefix + name)
        if value is not None:
            document[name] = value
    return document


def json_text(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def survives(text: str) -> bool:
    """Tell whether a text area gives this text back as it is."""
    return as_sent(text) == text


def number_in(text: str) -> int | float | str:
    """Return the text itself if it is no number, so that the model says so."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return number if math.isfinite(number := float(text)) else text
    return text


def _number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def _bare_name(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else json_text(name)


def _bare_value(value: Any) -> str:
    """Leave out the quotation marks of a text that cannot be taken for anything else."""
    is_plain = isinstance(value, str) and re.fullmatch(r"[^\W\d]([\w .,-]*[\w.])?", value)
    return value if is_plain and value not in ("true", "false", "null") else json_text(value)


def _pair_in(line: str, limits: Limits, location: str) -> tuple[str, Any]:
    if not (pair := _PAIR.fullmatch(line)):
        message = f"Write {line[:100]!r} as a name and its value, as in `city = Oslo`."
        raise Invalid.at(location, "invalid_request", message)
    name = parse_json(pair[1], limits, location) if pair[1].startswith('"') else pair[1].strip()
    try:
        return name, parse_json(pair[2], limits, location)
    except Invalid:
        if pair[2].startswith(('"', "[", "{")):
            raise
        return name, pair[2]
