"""How values are written on a page. Each function here is a filter in the templates."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from app.domain.media.parts import labelled, text_of_parts
from app.domain.plurals import counted

UNKNOWN = "\N{EM DASH}"
MINUS = "\N{MINUS SIGN}"
_SUBJECT_PAGES = {
    "trial": "trials",
    "rungroup": "run-groups",
    "goal": "goals",
    "ctb": "contributions",
}
_SUBJECT_LISTS = {"dfg": "/case-drafts", "webhook": "/settings/webhooks"}


def number(value: int) -> str:
    return f"{value:,}"


def percent(value: float | None) -> str:
    """Write a share so that only exactly 0 reads 0%, and only exactly 1 reads 100%."""
    if value is None:
        return UNKNOWN
    if 0 < value < 0.0005:
        return "<0.1%"
    if -0.0005 < value < 0:
        return f">{MINUS}0.1%" if value < -1e-12 else "0%"
    if 0.9995 <= value < 1 - 1e-9:
        return ">99.9%"
    return f"{value * 100:.1f}".removesuffix(".0").replace("-", MINUS) + "%"


def points(value: float | None) -> str:
    """Write a difference of two scores in percentage points."""
    if value is None:
        return UNKNOWN
    if abs(value) <= 1e-12:
        return "0"
    # Among 100,000 Cases, a few that moved would otherwise read as no change.
    size = f"{abs(value) * 100:.1f}" if abs(value) >= 0.0005 else _rounded(abs(value) * 100, 1)
    return (MINUS if value < 0 else "+") + size


def graded(value: float) -> str:
    """Write a judgment's value so that only exactly 0 reads 0, and only exactly 1 reads 1."""
    written = _rounded(value, 4)
    return ">0.9999" if float(written) == 1 and value < 1 - 1e-9 else written


def _rounded(value: float, digits: int) -> str:
    """Round to this many significant digits, and never with an exponent."""
    return format(Decimal(f"{value:.{digits}g}"), "f")


def moment(value: datetime) -> str:
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON. Media give way to their labels."""
    return text_or_json(labelled(value, []))


def text_or_json(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, indent=2, ensure_ascii=False, default=to_jsonable_python)


def with_labels(value: Any) -> Any:
    return labelled(value, [])


def gist(value: Any) -> str:
    """Write a value on one line, without the punctuation of JSON."""

    def plain(part: Any) -> str:
        if isinstance(part, dict):
            return " · ".join(f"{name}: {plain(inner)}" for name, inner in part.items())
        if isinstance(part, list):
            return text_of_parts(part) or ", ".join(map(plain, part))
        return part if isinstance(part, str) else json.dumps(part)

    return plain(labelled(value, []))


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def p_value(value: float | None) -> str:
    return UNKNOWN if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    return f"{milliseconds:.0f} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:,.2f} s"


def amount(cost: float | None) -> str:
    return UNKNOWN if cost is None else f"{cost:,.2f}" if cost >= 1 else _rounded(cost, 3)


def page_of(link: str) -> str:
    """Return the page that shows what a link in one of the API's answers leads to."""
    return link.replace("/v1/benchmark-versions/", "/console/versions/", 1)


def page_of_subject(subject: str, project: str) -> str:
    """Return the page of what a job worked on. A webhook may be gone, so it leads to their list."""
    prefix = subject.partition("_")[0]
    if prefix in _SUBJECT_PAGES:
        return f"/console/{_SUBJECT_PAGES[prefix]}/{subject}"
    return f"/console/projects/{project}{_SUBJECT_LISTS.get(prefix, '')}"


FILTERS: list[Callable[..., str]] = [
    *(number, counted, percent, points, graded, p_value, duration, amount),
    *(moment, words, as_text, text_or_json, clip, page_of, page_of_subject),
    *(with_labels, gist),
]
