"""Trials: one pass over a Version's Cases, open to results until it is completed."""

from datetime import datetime
from typing import Literal, Self

from app.domain.errors import Conflict
from app.domain.evaluation.evaluations import CHECK_RULES, Evaluation
from app.domain.model import View


class TrialCounts(View):
    expected: int
    """The number of Cases in the Version."""
    submitted: int
    """The number of Cases with a result, whether a response or a failure."""
    failed: int
    missing: int


class Measurements(View):
    """The latency, cost and tokens recorded with the results. An unrecorded figure is null."""

    latency_count: int
    latency_ms_mean: float | None
    latency_ms_p50: float | None
    latency_ms_p95: float | None
    cost_count: int
    cost: float | None
    tokens: int | None


class Trial(View):
    id: str
    project: str
    version_id: str
    run_id: str
    number: int
    corrects: str | None
    """The Trial whose responses this one corrects."""
    counted: bool
    """Whether this is one of the planned Trials that make up the Run's score."""
    state: Literal["open", "completed"]
    counts: TrialCounts
    revision: int
    """The result snapshot's revision. New results, judgments and corrections advance it."""
    evaluation: Evaluation | None
    """The Trial's evaluation, or null while the Trial is open."""
    measurements: Measurements | None
    """The Trial's latency, cost and tokens, or null until its evaluation is admitted."""
    author: str
    created_at: datetime
    completed_at: datetime | None

    @property
    def is_evaluated(self) -> bool:
        """Whether the Trial's evaluation has ended, successfully or not."""
        return self.evaluation is not None and self.evaluation.ended

    def require_open(self) -> None:
        if self.state != "open":
            detail = (
                f"Trial {self.id} is completed, so its results are frozen. "
                "Submit a new Trial that `corrects` it, or a new Run."
            )
            raise Conflict("trial_completed", detail)

    def require_evaluation(self) -> Evaluation:
        if self.evaluation is None:
            raise Conflict("trial_open", f"Trial {self.id} is still open. Complete it first.")
        return self.evaluation

    def receive(self, results: int, failures: int) -> Self:
        counts = TrialCounts(
            expected=self.counts.expected,
            submitted=self.counts.submitted + results,
            failed=self.counts.failed + failures,
            missing=self.counts.missing - results,
        )
        return self.but(counts=counts, revision=self.revision + 1) if results else self

    def complete(self, now: datetime) -> Self:
        evaluation = Evaluation(check_rules=CHECK_RULES)
        return self.but(state="completed", completed_at=now, evaluation=evaluation)

    def incomplete(self, first_missing: str) -> Conflict:
        detail = (
            f"{self.counts.missing:,} of {self.counts.expected:,} Cases have no result "
            f"(first: {first_missing}). Submit them, or complete with allow_partial."
        )
        return Conflict("trial_incomplete", detail)
