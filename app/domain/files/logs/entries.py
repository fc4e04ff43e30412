"""What every tool's log is read into."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from app.domain.errors import Invalid
from app.domain.json_text import parse_json
from app.domain.limits import Limits

Document = dict[str, Any]
Records = Iterable[tuple[str, Document]]
"""A log's records, each with its place in the file."""

SOURCE_DIGEST = "source_digest"
"""The metadata by which a later log's sample is known to be the same as a Case."""

MAX_JSON_BYTES = 100 * 2**20
"""The largest JSON text, whether it is a whole log or one sample."""
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
"""What reading raises where a record is not shaped as its tool writes it."""

_LARGEST_SCORE = 1e300
_SECRET = re.compile(
    r"(api|secret|private|access)[-_ ]?key$|(api|access|auth|bearer|refresh)[-_ ]?token$"
    r"|client[-_ ]?secret$|^authorization$",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    place: str
    candidate: str
    """The name that the log gives its candidate, or an empty string."""
    trial: int
    case: Document
    result: Document
    """A result as in a request, without its Case and its scores."""
    scores: Mapping[str, Document]
    """The `value` and any `reason` that the tool recorded, by the key of a Rubric."""


class Figure(NamedTuple):
    """An aggregate that the tool recorded."""

    candidate: str
    name: str
    value: float
    measure: str | None
    """What answers to it here: a Rubric's key, SCORE, PASS_RATE, or nothing."""
    method: str = ""
    """A sentence on how the tool's way to this figure may differ from Trialbook's."""


SCORE, PASS_RATE = "the score", "the pass rate"


@dataclass
class Log:
    """A log that can be read once. `rubrics`, `figures` and `notes` are whole after that."""

    tool: str
    format: str
    task: str = ""
    ran_at: datetime | None = None
    aggregation: str = "mean"
    entries: Iterator[Entry] = field(default_factory=lambda: iter(()))
    rubrics: dict[str, Document] = field(default_factory=dict)
    """The fields of each score's Rubric, where they are not the defaults."""
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def parse_log_json(text: bytes | str, limits: Limits, place: str) -> Any:
    """Parse like `parse_json`, but read the NaN that Python's tools write as null."""
    if len(text) <= limits.json_values:
        # Most of a record is never kept, and what is kept is checked when it is submitted.
        with suppress(ValueError):
            return from_json(text, allow_inf_nan=False, cache_strings="keys")
    try:
        return parse_json(text, limits, place)
    except Invalid as invalid:
        if invalid.code != "invalid_json":
            raise
        try:
            finite = to_json(from_json(text), inf_nan_mode="null")
        except ValueError:
            raise invalid from None
        return parse_json(finite, limits, place)


def slug(text: str, longest: int = 80) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text)[:longest].strip("-_.")


@lru_cache(maxsize=1024)
def rubric_key(name: str) -> str:
    """Make a key of a score's name. Names that differ keep different keys."""
    key = slug(name)
    return key if key and key == name else f"{key or 'score'}-{short_digest(name)[:6]}"


def short_digest(*parts: Any) -> str:
    return sha256(to_json(parts)).hexdigest()[:16]


def moment(text: Any) -> datetime | None:
    """Read a date. One with no time zone is taken as UTC."""
    try:
        found = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return found.replace(tzinfo=found.tzinfo or UTC) if 1900 < found.year < 9000 else None


def score_of(value: float, reason: Any) -> Document:
    # The range of the score's Rubric must hold it, and is rounded up.
    if not abs(value) < _LARGEST_SCORE:
        raise ValueError(f"a score must be smaller than {_LARGEST_SCORE}")
    has_reason = isinstance(reason, str) and reason
    return {"value": float(value)} | ({"reason": reason[:100_000]} if has_reason else {})


def without_secrets(fields: Mapping[str, Any]) -> Document:
    """Leave out the fields that are named as credentials, at any depth."""
    return {name: _cleaned(value) for name, value in fields.items() if not _SECRET.search(name)}


def _cleaned(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_cleaned, value))
    return without_secrets(value) if isinstance(value, dict) else value


def present(**fields: Any) -> Document:
    """Keep the fields that have a value. Zero and false are values."""
    return {name: value for name, value in fields.items() if value or value == 0}


def result_of(entry: Entry, reported: Container[str] | None) -> Document:
    """Build the result to submit. Scores for Rubrics that are not `reported` become metadata."""
    result = {"case_key": entry.case["key"]} | entry.result
    scores = {k: score for k, score in entry.scores.items() if reported is None or k in reported}
    if others := {k: score["value"] for k, score in entry.scores.items() if k not in scores}:
        result["metadata"] = result.get("metadata", {}) | {"scores": others}
    return result | present(scores=scores)
