"""A Run's results as lines of a file: one for each Trial and Case."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic_core import from_json, to_json

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.corrections import Correction
from app.domain.evaluation.judgments import Ruling, judgments_of
from app.domain.evaluation.outcomes import OUTCOMES, ResultSnapshot
from app.domain.files.formulas import is_formula
from app.domain.json_lines import as_lines
from app.domain.model import Params
from app.domain.runs.results import StoredResult
from app.domain.runs.trials import Trial
from app.domain.scores.scoring import score

T = TypeVar("T")
Format = Literal["jsonl", "csv"]

_HEAD = ("version_id", "run_id", "trial_id", "trial_number", "counted", "revision")
_CASE = ("case_id", "key", "outcome", "score")
_ANSWER = ("response", "failure", "latency_ms", "tokens", "cost")
_JUDGED = ("failed_rubrics", "judgments")
_OWN = ("scores", "metadata")
# Without the byte order mark, Excel does not read the file as UTF-8.
CSV_HEADER = f"{','.join([*_HEAD, *_CASE, *_ANSWER, *_JUDGED, *_OWN])}\r\n".encode("utf-8-sig")


class ExportQuery(Params):
    format: Format = "jsonl"
    """The file's format. JSONL is exact. CSV is for spreadsheets, and omits trajectories and
    contexts."""


@dataclass(frozen=True)
class ExportBatch:
    """What is recorded of consecutive Cases in one Trial."""

    pair_index: PairIndex
    trial: Trial
    snapshot: ResultSnapshot
    positions: range
    results: Mapping[int, StoredResult]
    rulings: Mapping[int, Ruling]
    corrections: Mapping[int, list[Correction]]

    def render(self, format_: Format) -> bytes:
        return self._jsonl() if format_ == "jsonl" else self._csv()

    def _head(self) -> dict[str, Any]:
        trial = self.trial
        about = trial.version_id, trial.run_id, trial.id, trial.number, trial.counted
        return dict(zip(_HEAD, (*about, trial.revision), strict=True))

    def _rows(
        self, write: Callable[[dict[str, Any]], T]
    ) -> Iterator[tuple[dict[str, Any], StoredResult | None, list[T]]]:
        pair_index = self.pair_index
        pairs = pair_index.pairs_of(self.positions)
        judgments = judgments_of(
            pair_index, self.snapshot, pairs, self.rulings, self.corrections, write
        )
        units = pair_index.by_case.take(np.array(self.positions))
        scores, offsets = score(pair_index, units, [self.snapshot]), units.offsets.tolist()
        columns = scores.outcome.tolist(), scores.low.tolist(), scores.scored.tolist()
        for index, (code, value, scored) in enumerate(zip(*columns, strict=True)):
            position = self.positions[index]
            fields = {
                "case_id": pair_index.case_index.ids[position],
                "key": pair_index.case_index.keys[position],
                "outcome": OUTCOMES[code],
                "score": value if scored else None,
            }
            yield fields, self.results.get(position), judgments[offsets[index] : offsets[index + 1]]

    def _jsonl(self) -> bytes:
        head = to_json(self._head())[:-1]
        return as_lines(
            b'%s,%s,%s"judgments":[%s]}'
            % (
                head,
                to_json(fields)[1:-1],
                result.as_json()[1:-1] + b"," if result else b"",
                b",".join(judgments),
            )
            for fields, result, judgments in self._rows(to_json)
        )

    def _csv(self) -> bytes:
        text, head = io.StringIO(), self._head().values()
        csv.writer(text).writerows(
            map(
                _escape_formula,
                (*head, *fields.values(), *_answer(result), *_judged(judgments), *_own(result)),
            )
            for fields, result, judgments in self._rows(dict)
        )
        return text.getvalue().encode()


def _answer(result: StoredResult | None) -> Iterable[object]:
    if result is None:
        return [None] * len(_ANSWER)
    response = result.response and (
        from_json(result.response) if result.response[:1] == b'"' else result.response.decode()
    )
    failure = result.failure and from_json(result.failure)["message"]
    return response, failure, result.latency_ms, result.tokens, result.cost


def _own(result: StoredResult | None) -> Iterable[object]:
    parts = (result.scores, result.metadata) if result else (None, None)
    return (part and part.decode() for part in parts)


def _judged(judgments: list[dict[str, Any]]) -> tuple[str, str]:
    failed = " ".join(each["rubric"] for each in judgments if each["outcome"] == "fail")
    return failed, to_json(judgments).decode()


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and is_formula(cell):
        return "'" + cell
    return cell
