"""Managers' corrections, and the identical results that they carry over to."""

import re
from collections.abc import Hashable
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict
from pydantic_core import from_json, to_json

from app.domain.benchmarks.standards import Rubric
from app.domain.checks.models import LimitCheck, needs_trajectory
from app.domain.evaluation.outcomes import FAIL, PASS
from app.domain.model import Model, Text, View

_PLAIN_PATH = re.compile(r"(reference|content|metadata|key)[\w.\[\]]*")
# These characters count as letters or symbols, but are invisible.
_FILLERS = "\u115f\u1160\u2800\u3164\uffa0"


def _not_blank(reason: str) -> str:
    if not any(c.isprintable() and not c.isspace() and c not in _FILLERS for c in reason):
        raise ValueError("say why the judgment is wrong; this is blank")
    return reason


class NewCorrection(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"outcome": "pass", "reason": "A month is 30 days here."}]}
    )

    outcome: Literal["pass", "fail"]
    reason: Annotated[Text, AfterValidator(_not_blank)]


class CorrectionOrigin(View):
    correction_id: str
    trial_id: str


class Correction(View):
    id: str
    outcome: Literal["pass", "fail"]
    reason: str
    author: str
    created_at: datetime
    carried_from: CorrectionOrigin | None = None
    """The original correction, if this one was carried over from an identical result in another
    Trial. The author, the time and the reason are the original's."""


class StoredCorrection(NamedTuple):
    id: str
    trial_id: str
    position: int
    case_id: str
    case_key: str
    rubric_id: str
    outcome: Literal["pass", "fail"]

    @property
    def code(self) -> int:
        return PASS if self.outcome == "pass" else FAIL


class ResultDigest(NamedTuple):
    """All that a Rubric can read of a result that has a response."""

    response: bytes
    trajectory: bytes | None
    latency_ms: float | None
    tokens: int | None
    cost: float | None

    def read_by(self, rubric: Rubric) -> Hashable:
        """Return what the Rubric reads. Results are identical for it when this is equal."""
        if isinstance(rubric.check, LimitCheck):
            recorded = getattr(self, rubric.check.metric)
        elif rubric.check and needs_trajectory(rubric.check):
            recorded = self.trajectory
        else:
            with_trajectory = rubric.uses_trajectory and not rubric.check
            return self.response, self.trajectory if with_trajectory else None
        # Otherwise one correction would decide every result that lacks the record.
        return (self.response, None) if recorded is None else recorded


class PairCorrections(NamedTuple):
    """The corrections that carry over to one Case-Rubric pair of a Version."""

    rubric: Rubric
    by_reading: dict[Hashable, StoredCorrection]
    """The newest correction for each distinct result."""

    def correction_of(self, result: ResultDigest | None) -> StoredCorrection | None:
        return self.by_reading.get(result.read_by(self.rubric)) if result else None


def asks_the_same(corrected: bytes, case: bytes, rubric: Rubric) -> bool:
    """Whether two revisions of a Case differ only in facets that the Rubric cannot read."""
    path = getattr(rubric.check, "value_from", None)
    if path and not _PLAIN_PATH.fullmatch(path):
        return False
    one, other = (
        to_json({name: value for name, value in from_json(document).items() if name != "facets"})
        for document in (corrected, case)
    )
    return one == other
