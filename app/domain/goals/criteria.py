"""What a Goal asks for, and whether some Cases' outcomes meet it."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from app.domain.groups import Flags, Floats
from app.domain.model import Model, Quantity, Slug, View
from app.domain.plurals import counted
from app.domain.scores.scoring import EPSILON

Measure = Literal["score", "gate_failures", "cost", "latency_ms", "latency_ms_p95"]
Standing = Literal["met", "unmet", "undecided", "unmeasured"]

# With fewer Cases, even a perfect score has a 95% interval that reaches below 0.84.
MIN_CASES = 20
_NAMES = {
    "score": "Score",
    "gate_failures": "Gate failures",
    "cost": "Cost",
    "latency_ms": "Mean latency",
    "latency_ms_p95": "95th-percentile latency",
}


class Criterion(Model):
    measure: Measure = "score"
    """What to measure. `cost` and `latency_ms` are means, and `gate_failures` counts Cases."""
    policy: Slug | None = None
    """Score only the Rubrics under this Policy."""
    rubric: Slug | None = None
    at_least: Quantity | None = None
    """The lowest acceptable score, from 0 to 1. Only the measure `score` takes it."""
    at_most: Quantity | None = None
    """The highest acceptable value. Every measure but `score` takes it."""

    @model_validator(mode="after")
    def _has_its_limit(self) -> Self:
        if self.measure == "score":
            if self.at_least is None or self.at_least > 1 or self.at_most is not None:
                raise ValueError("a score takes `at_least`, from 0 to 1: write 90% as 0.9")
        elif self.at_most is None or self.at_least is not None:
            raise ValueError(f"`{self.measure}` takes `at_most`")
        if self.policy and self.rubric:
            raise ValueError("name a `policy` or a `rubric`, not both")
        if self.is_usage and (self.policy or self.rubric):
            raise ValueError(f"`{self.measure}` belongs to a whole Case, not a Policy or a Rubric")
        return self

    @property
    def is_usage(self) -> bool:
        return self.measure not in ("score", "gate_failures")

    @property
    def limit(self) -> float:
        return self.at_least or self.at_most or 0

    @property
    def text(self) -> str:
        return f"{self.measure}{self._bound} {self.limit:g}"

    @property
    def heading(self) -> str:
        """The Criterion in words for a reader, without its limit."""
        return _NAMES[self.measure] + self._bound

    @property
    def _bound(self) -> str:
        part = f" of {self.policy or self.rubric}" if self.policy or self.rubric else ""
        return f"{part} at {'least' if self.measure == 'score' else 'most'}"

    def total(self, values: Floats) -> float:
        if self.measure == "latency_ms_p95":
            return float(np.quantile(values, 0.95))
        return float(values.sum() if self.measure == "gate_failures" else values.mean())

    def gap(self, value: float, margin: float = 0) -> float:
        """How far the value falls short, on a scale that is alike for every measure."""
        if self.measure == "score":
            short = min(self.limit + margin, 1) - value
        elif self.is_usage:
            short = (value - self.limit) / max(value, EPSILON)
        else:
            short = (value - self.limit) / (value + 1)
        return short if short > EPSILON else 0


class CaseValues(NamedTuple):
    """One Criterion's value in each Case, under the worst and the best unknown outcomes.

    NaN marks a Case that it does not apply to or, for cost and latency, one with no record.
    """

    worst: Floats
    best: Floats


class Measurement(View):
    criterion: Criterion
    text: str
    """The Criterion in words."""
    constraint: bool
    cases: int
    """The number of Cases that were measured."""
    value: float | None
    """The value if every unknown outcome went badly, or null if it is unmeasured."""
    best_value: float | None
    """The value if every unknown outcome went well."""
    standing: Standing
    """Whether the Criterion is met. It is `undecided` if that depends on unknown outcomes."""

    @property
    def shortage(self) -> str | None:
        """Why its Cases are too few to decide a claim, if they are."""
        # One failed gate is decisive, however few the Cases.
        gate_failed = self.standing == "unmet" and self.criterion.measure == "gate_failures"
        if self.cases >= MIN_CASES or gate_failed or self.value is None:
            return None
        few = counted(self.cases, "Case is", "Cases are")
        return f"{few} too few for a claim, which takes {MIN_CASES}."


def measure(
    criterion: Criterion, readings: CaseValues, among: Flags, *, constraint: bool
) -> Measurement:
    recorded = among & ~np.isnan(readings.worst)
    worst = best = None
    standing: Standing = "unmeasured"
    if recorded.any() and not (criterion.is_usage and (among & ~recorded).any()):
        worst, best = (criterion.total(values[recorded]) for values in readings)
        standing = "unmet" if criterion.gap(best) else "met"
        if standing == "met" and criterion.gap(worst):
            standing = "undecided"
    return Measurement(
        criterion=criterion,
        text=criterion.text,
        constraint=constraint,
        cases=int(recorded.sum()),
        value=worst,
        best_value=best,
        standing=standing,
    )
