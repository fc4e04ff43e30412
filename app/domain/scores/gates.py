"""What the CI gate is asked, and what it answers."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from app.domain.model import Json, Model, Params, Ref, View
from app.domain.runs.names import Baseline
from app.domain.scores.assessments import Difference
from app.domain.scores.comparisons import DifferingCondition, Listing
from app.domain.scores.matrix import MatrixColumn
from app.domain.scores.regressions import ALPHA, MARGIN
from app.domain.scores.rubric_moves import RubricMove
from app.domain.scores.slices import Slice

Verdict = Literal["passed", "failed", "inconclusive"]
Kind = Literal["scored", "gate_rubrics", "min_score", "min_audited_score", "regression", "policies"]


class Threshold(Slice):
    """A minimum score or a regression test for part of the Version, such as one Policy."""

    model_config = ConfigDict(strict=True)

    min_score: float | None = Field(None, le=1)
    tolerance: float | None = Field(None, ge=0, le=1)
    """Test this part too for a regression from the baseline, accepting a drop of this much."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min_score is None and self.tolerance is None:
            raise ValueError("give `min_score`, `tolerance` or both")
        return self


class GateRequest(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"min_score": 0.8, "thresholds": [{"policy": ["accuracy"], "min_score": 0.9}]}
            ]
        }
    )

    min_score: float | None = Field(None, le=1)
    min_audited_score: float | None = Field(None, le=1)
    """The least that the low end of an audit's interval may be. The gate reads the first audit of
    the Run's first Trial that was drawn without a seed, and that of any other Trial."""
    baseline: Ref | None = None
    """What the candidate must not regress from: the id of a Run or of a single Trial, or else a
    candidate's `name` or `name@revision`, which means its newest completed Run."""
    tolerance: float = Field(0, ge=0, le=1)
    """The largest drop in score that is accepted even when it is significant."""
    alpha: float = Field(ALPHA, gt=0, le=1)
    """The significance level for a drop in score. With 1, every drop counts."""
    margin: float = Field(MARGIN, ge=0, le=1)
    """A drop of more than this beyond the tolerance never passes. If it is not significant, the
    gate is inconclusive."""
    thresholds: list[Threshold] = Field(default_factory=list, max_length=100)

    @model_validator(mode="after")
    def _has_baseline(self) -> Self:
        tolerates = self.tolerance or any(t.tolerance is not None for t in self.thresholds)
        if tolerates and self.baseline is None:
            raise ValueError("`tolerance` is a drop from a baseline, so give `baseline` too")
        return self


class GateQuery(Params):
    format: Literal["json", "junit", "markdown"] = "json"


class GateCondition(View):
    kind: Kind
    name: str
    filter: dict[str, Json]
    """The part of the Version that the condition covers. It is empty for the whole."""
    verdict: Verdict
    reason: str
    cases: list[str]
    """The keys of the first Cases to look at, if the condition has not passed."""


class Drop(View):
    key: str
    baseline_score: float
    candidate_score: float


class CaseDrop(Drop):
    rubrics: list[RubricMove]
    """The three Rubrics, at most, that did most to lower the Case's score."""


class Particulars(View):
    """Details that the total score can hide. They are given whatever the verdict."""

    fallen_rubrics: Listing[Drop]
    """The Rubrics that score lower than in the baseline, significantly or not, largest first."""
    fallen_cases: Listing[CaseDrop]
    unseen_cases: Listing[str]
    """Keys of the Cases that the baseline never saw, which no regression test counts."""


class Gate(View):
    verdict: Verdict
    reasons: list[str]
    """The reasons of the conditions that did not pass, or of all of them if all passed."""
    conditions: list[GateCondition]
    version_id: str
    version_name: str
    candidate: MatrixColumn
    baseline: MatrixColumn | None
    """The Run that the candidate was compared with."""
    baseline_source: Baseline | None
    """The Run that the request named as its baseline. `baseline` may be its re-evaluation."""
    difference: Difference | None
    """The change from the baseline, over the whole Version."""
    particulars: Particulars | None
    shared_corrections: int
    """The number of the two Runs' judgments that take a correction made on an identical result
    elsewhere. They make the scores here differ from the Runs' own."""
    differing_conditions: list[DifferingCondition]
