"""Python values as the JSON of a result."""

import json
import math
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from trialbook.cases import Result
from trialbook.client.errors import TrialbookError
from trialbook.client.http import Document
from trialbook.client.mending import without_field
from trialbook.client.text import encodable

_AS_GIVEN = ("trajectory", "context", "cost", "metadata", "latency_ms")
# The second name of each is the one in OpenAI's chat protocol.
_USAGE = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "total_tokens": "total_tokens",
}
_LONGEST_MESSAGE = 20_000
_PACKAGE = Path(__file__).parent


def _plain(value: Any) -> Any:
    """Convert a value that has one obvious form in JSON. Sets and bytes have none."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
)


def to_json(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def case_key(given: Any) -> Any:
    """Rows are often numbered, and a benchmark file reads such a key as text too."""
    return str(given) if isinstance(given, Integral) and not isinstance(given, bool) else given


def result_fields(answer: object) -> Document:
    """The fields of a response, or of a Result."""
    if not isinstance(answer, Result):
        return {"response": answer}
    found = {name: value for name in _AS_GIVEN if (value := getattr(answer, name)) is not None}
    if answer.usage is not None:
        found["usage"] = _usage(answer.usage)
    if answer.scores:
        found["scores"] = {key: score_of(score) for key, score in answer.scores.items()}
    return found | {"response": answer.response}


def _usage(given: Any) -> Any:
    def read(name: str) -> Any:
        return given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)

    counts = {name: read(other if read(name) is None else name) for name, other in _USAGE.items()}
    return {name: count for name, count in counts.items() if count is not None} or given


def score_of(given: Any) -> Document:
    """A score with its reason. One that is no finite number is unknown."""
    value, reason = given, None
    if isinstance(given, tuple) and len(given) == 2:
        value, reason = given
    elif isinstance(given, Mapping) and "value" in given:
        value, reason = given["value"], given.get("reason")
    value = value.tolist() if hasattr(value, "tolist") else value
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    if not (is_number or value is None):
        value, reason = None, f"A score is a finite number or a boolean, not {value!r:.200}."
    return {"value": value, "reason": None if reason is None else shortened(str(reason))}


def encode_result(result: Document, on_mended: Callable[[str], None]) -> tuple[bytes, Document]:
    """Return the JSON, and the result that it holds, which lacks whatever JSON cannot hold."""
    try:
        return to_json(result), result
    except Exception:
        for name, value in result.items():
            try:
                to_json(value)
            except Exception as error:
                why = f"{type(error).__name__}: {error}."
                on_mended(f"{name}: {why}")
                return encode_result(without_field(result, name, why), on_mended)
        raise


def describe_error(error: BaseException) -> str:
    """Give the error first, since lists show only how a message begins, and then its traceback."""
    frames = error.__traceback__
    while frames and is_own(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    headline = "".join(traceback.format_exception_only(error)).strip()
    if frames is None and error.__cause__ is None:
        return headline
    return f"{headline}\n\n{''.join(traceback.format_exception(type(error), error, frames))}"


def is_own(filename: str) -> bool:
    return Path(filename).is_relative_to(_PACKAGE)


def shortened(text: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return encodable(text if len(text) <= 2 * half else f"{text[:half]}\n…\n{text[-half:]}")


def checked_json(value: object, where: str) -> bytes:
    try:
        return to_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise TrialbookError(f"{where} cannot be JSON: {error}.") from None


def mappings(name: str, items: Iterable[object]) -> Iterator[Mapping[str, Any]]:
    """A data frame, or one mapping by itself, would be iterated as the names of its fields."""
    for item in items:
        if not isinstance(item, Mapping):
            advice = ' Pass `frame.to_dict("records")`.' if hasattr(items, "columns") else ""
            raise TrialbookError(f"`{name}` is a list of dicts, but holds {item!r:.100}.{advice}")
        yield item


def plain_metadata(metadata: Mapping[str, Any] | None) -> Document:
    plain: Document = json.loads(checked_json(metadata or {}, "metadata"))
    return plain
