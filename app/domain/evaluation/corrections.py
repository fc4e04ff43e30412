"""A manager's corrections, and the other results that they hold for."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, ConfigDict

from app.domain.benchmarks.standards import Rubric
from app.domain.checks.models import LimitCheck, needs_trajectory
from app.domain.evaluation.outcomes import FAIL, PASS, Outcomes
from app.domain.model import Model, Text, View


def _says_something(reason: str) -> str:
    if not any(character.isprintable() and not character.isspace() for character in reason):
        raise ValueError("is blank; say why the judgment is wrong")
    return reason


class NewCorrection(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"outcome": "pass", "reason": "A month is 30 days here."}]}
    )

    outcome: Literal["pass", "fail"]
    reason: Annotated[Text, AfterValidator(_says_something)]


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
    """Set when it was made on an identical result in another Trial. The author, the time and the
    reason are those of that correction."""


class StoredCorrection(NamedTuple):
    id: str
    trial_id: str
    pair: int
    position: int
    case_id: str
    rubric_id: str
    outcome: Literal["pass", "fail"]
    created_at: datetime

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
        """Two results are identical for a Rubric when this is equal."""
        if isinstance(rubric.check, LimitCheck):
            recorded = getattr(self, rubric.check.metric)
        elif rubric.check and needs_trajectory(rubric.check):
            recorded = self.trajectory
        else:
            with_trajectory = rubric.uses_trajectory and not rubric.check
            return self.response, self.trajectory if with_trajectory else None
        # Otherwise one correction would decide every result that lacks the record.
        return (self.response, None) if recorded is None else recorded


# By Trial and position.
Digests = Mapping[tuple[str, int], ResultDigest]


def newest_by_reading(
    corrections: Sequence[StoredCorrection], digests: Digests, rubrics: Mapping[str, Rubric]
) -> dict[tuple[str, str], dict[Hashable, StoredCorrection]]:
    """For each Case and Rubric, by id, the newest correction of each distinct result."""
    newest: dict[tuple[str, str], dict[Hashable, StoredCorrection]] = defaultdict(dict)
    for each in sorted(corrections, key=lambda each: (each.created_at, each.id)):
        reading = digests[each.trial_id, each.position].read_by(rubrics[each.rubric_id])
        newest[each.case_id, each.rubric_id][reading] = each
    return newest


def shared_between(
    sides: Sequence[Mapping[str, Outcomes]],
    corrections: Sequence[StoredCorrection],
    digests: Digests,
    rubrics: Mapping[str, Rubric],
) -> list[dict[str, Outcomes]]:
    """Two Runs' outcomes by Trial, with the newest correction of each result that both gave."""
    shared = [dict(side) for side in sides]
    for by_reading in newest_by_reading(corrections, digests, rubrics).values():
        for reading, correction in by_reading.items():
            rubric, position = rubrics[correction.rubric_id], correction.position
            identical = [
                (number, trial_id)
                for number, side in enumerate(sides)
                for trial_id in side
                if (found := digests.get((trial_id, position))) and found.read_by(rubric) == reading
            ]
            for number, trial_id in identical if identical[0][0] != identical[-1][0] else ():
                if shared[number][trial_id] is sides[number][trial_id]:
                    shared[number][trial_id] = np.array(sides[number][trial_id])
                shared[number][trial_id][correction.pair] = correction.code
    return shared
