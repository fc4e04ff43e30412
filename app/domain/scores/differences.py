"""The paired difference between two sets of Scores."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from app.domain.groups import Flags, Floats, Groups, Indexes
from app.domain.model import View
from app.domain.scores.scoring import Scores, changes
from app.domain.scores.significance import p_value, p_values, slack
from app.domain.scores.slices import one_row
from app.domain.scores.summaries import Z95

ALPHA = 0.05
# Scores that differ by less are equal: the rest is rounding.
EPSILON = 1e-9
_Z_POWER_80 = 0.8416212335729143

Finding = Literal["better", "worse", "no_clear_change", "inconclusive"]


class Change(View):
    """From the baseline to the candidate, over the Cases that are scored in both."""

    paired: int
    unpaired: int
    """Cases that apply, but are unknown on one side or on both."""
    baseline_score: float | None
    candidate_score: float | None
    delta: float | None
    interval: tuple[float, float] | None
    """The 95% interval of `delta`."""
    p_value: float | None
    """Two-sided: McNemar's exact test for scores of 0 and 1, else a sign-flip test."""
    gains: int
    regressions: int
    detectable_delta: float | None
    """The smallest true change that this many Cases would show, four times out of five."""


class Difference(Change):
    bounds: tuple[float, float] | None
    """The change over every Case that applies, if the unknown outcomes fell worst, and best."""
    verdict: Finding
    """At the 5% level. It is `inconclusive` when the unknown outcomes could alter it."""


@dataclass(frozen=True)
class Changes:
    """The fields of a Change for many rows at once. Few of the rows are ever listed."""

    paired: Indexes
    unpaired: Indexes
    baseline_score: Floats
    candidate_score: Floats
    delta: Floats
    interval: Floats
    p_value: Floats
    gains: Indexes
    regressions: Indexes
    detectable_delta: Floats

    @classmethod
    def between(cls, baseline: Scores, candidate: Scores, rows: Groups) -> Self:
        members = rows.members
        change = changes(baseline, candidate)[members]
        both = ~np.isnan(change)
        change, paired = np.where(both, change, 0), rows.sum(both)
        n, total = np.maximum(paired, 1), rows.sum(change)
        delta = np.round(total / n, 12) + 0.0
        # Bonett and Price add one imagined gain and one regression, so that a small or unanimous
        # sample never claims certainty. Here each is as large as the largest change seen.
        reach = rows.reduce(np.maximum, np.abs(change))
        squares = rows.sum(change**2) + 2 * np.where(reach > 0, reach, 1) ** 2
        centre = total / (n + 2)
        error = np.sqrt((squares / (n + 2) - centre**2) / (n + 2))
        limit = np.maximum(reach, 1)
        low = np.clip(centre - Z95 * error, -limit, delta)
        return cls(
            paired=paired,
            unpaired=rows.sum(candidate.applicable[members]) - paired,
            baseline_score=rows.sum(baseline.low[members] * both) / n + 0.0,
            candidate_score=rows.sum(candidate.low[members] * both) / n + 0.0,
            delta=delta,
            interval=np.column_stack([low, np.clip(centre + Z95 * error, delta, limit)]),
            p_value=p_values(change, rows),
            gains=rows.sum(change > 0),
            regressions=rows.sum(change < 0),
            detectable_delta=(Z95 + _Z_POWER_80) * error,
        )

    def row(self, index: int) -> dict[str, Any]:
        fields = {name: column[index].tolist() for name, column in vars(self).items()}
        if fields["paired"]:
            return fields
        return {name: None if type(value) is not int else value for name, value in fields.items()}


@dataclass(frozen=True)
class Extremes:
    """Each Case's change if the unknown outcomes of both sides fell worst, and best."""

    worst: Floats
    best: Floats

    @classmethod
    def between(cls, baseline: Scores, candidate: Scores, cases: Flags) -> Self:
        kept = cases & candidate.applicable
        worst, best = candidate.low - baseline.high, candidate.high - baseline.low
        return cls(np.round(worst[kept], 12), np.round(best[kept], 12))

    @property
    def bounds(self) -> tuple[float, float] | None:
        return (float(self.worst.mean()), float(self.best.mean())) if len(self.worst) else None

    def reversed(self) -> "Extremes":
        return Extremes(-self.best, -self.worst)

    def regressed(self, tolerance: float = 0, alpha: float = ALPHA) -> bool | None:
        """Whether the score fell past the tolerance, and past noise. None if the unknowns decide.

        Lowering one Case's change can only lower the mean and the one-sided p-value, so whatever
        holds at both extremes holds everywhere between them. A t-test has no such property.
        """

        def fell(change: Floats, level: float) -> bool:
            return bool(change.sum() < -(tolerance + EPSILON) * len(change)) and (
                p_value(change) <= level
            )

        if np.array_equal(self.worst, self.best):
            return fell(self.worst, alpha)
        if fell(self.best, alpha - slack(alpha)):
            return True
        return None if fell(self.worst, alpha + slack(alpha)) else False


def compare(baseline: Scores, candidate: Scores, cases: Flags) -> Difference:
    """Pair two sets of Scores of the same units, over those that `cases` marks."""
    change = Changes.between(baseline, candidate, one_row(cases)).row(0)
    extremes = Extremes.between(baseline, candidate, cases)
    worse, better = extremes.regressed(), extremes.reversed().regressed()
    verdict: Finding = "no_clear_change"
    if worse or better:
        verdict = "worse" if worse else "better"
    elif None in (worse, better) or not change["paired"]:
        verdict = "inconclusive"
    return Difference.of(change, bounds=extremes.bounds, verdict=verdict)
