"""The score that the labellers would give to a set of units, such as Cases."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.domain.audits.audits import AuditDifference, AuditEstimate
from app.domain.audits.labelled_trials import LabelledTrial
from app.domain.audits.ppi import Fit, Population
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.groups import Flags, Floats, Groups, Indexes
from app.domain.scores.scoring import EPSILON, score


@dataclass(frozen=True)
class UnitScores:
    """What is known of each unit's score."""

    judged: Floats
    """The judge's score, or NaN where it is unknown."""
    predicted: Floats
    floor: Floats
    """The lowest score that any labels could give. Without a pair to label, it is the checks'."""
    ceiling: Floats
    low: Floats
    """The score by the labels, if every unknown one went badly."""
    high: Floats
    settled: Flags
    """Whether the labels and the checks leave nothing unknown."""

    @classmethod
    def of(
        cls, pair_index: PairIndex, units: Groups, labelled: LabelledTrial, sample: Indexes
    ) -> Self:
        """Only the labels of the units in `sample` are read, since chosen ones are biased."""
        judged = score(pair_index, units, [labelled.original])
        possible = score(pair_index, units, [labelled.unlabelled])
        worst = score(pair_index, units.take(sample), [labelled.worst])
        best = score(pair_index, units.take(sample), [labelled.best])
        low, high, settled = possible.low.copy(), possible.high.copy(), possible.scored
        low[sample], high[sample] = worst.low, best.high
        settled[sample] = worst.scored & (best.high - worst.low < EPSILON)
        return cls(
            judged=np.where(judged.scored, judged.low, np.nan),
            predicted=(judged.low + judged.high) / 2,
            floor=possible.low,
            ceiling=possible.high,
            low=low,
            high=high,
            settled=settled,
        )

    def less(self, baseline: Self) -> Self:
        return type(self)(
            judged=self.judged - baseline.judged,
            predicted=self.predicted - baseline.predicted,
            floor=self.floor - baseline.ceiling,
            ceiling=self.ceiling - baseline.floor,
            low=self.low - baseline.high,
            high=self.high - baseline.low,
            settled=self.settled & baseline.settled,
        )


def estimate(
    scores: UnitScores, counted: Flags, drawable: Flags, sample: Indexes, width: float
) -> AuditEstimate:
    """Estimate the mean of the `counted` units, from a `sample` of those that are `drawable`.

    The other units need no labels, or have no response. They count at their bounds.
    """
    judged = scores.judged[counted & ~np.isnan(scores.judged)]
    labelled, rest = sample[scores.settled[sample]], counted & ~drawable
    found = AuditEstimate(
        judge_score=float(judged.mean()) if len(judged) else None,
        estimate=None,
        interval=None,
        weight=None,
        sampled=len(sample),
        labelled=len(labelled),
        more_labels=None,
    )
    if not (total := int(counted.sum())):
        return found
    population = Population(
        *(a[drawable] for a in (scores.predicted, scores.floor, scores.ceiling))
    )
    size, places = len(population.predicted), np.cumsum(drawable) - 1

    def fit(units: Indexes, labels: Floats) -> Fit:
        return Fit.to(population, places[units], labels[units])

    # Unknown labels may be the hard ones, so each end of the interval takes them at their worst.
    low, high = float(scores.low[rest].sum()), float(scores.high[rest].sum())
    room = width * total - (high - low)
    low += size * fit(sample, scores.low).interval[0] if len(sample) else population.floor.sum()
    high += size * fit(sample, scores.high).interval[1] if len(sample) else population.ceiling.sum()
    low, high = float(low) / total, float(high) / total
    found = found.but(interval=(low, high))
    central = fit(labelled, scores.low) if len(labelled) else None
    if central:
        known = scores.low[rest & scores.settled]
        point = float(size * central.estimate + known.sum()) / (size + len(known))
        found = found.but(estimate=min(max(point, low), high), weight=central.weight)
    if high - low <= width:
        return found.but(more_labels=0)
    if room < 0:
        return found
    needed = (central or Fit.before_labels(population)).size_for(room / size)
    return found.but(more_labels=max(needed, len(sample)) - len(labelled))


def difference(found: AuditEstimate, baseline_trial_id: str) -> AuditDifference:
    low, high = found.interval or (0, 0)
    return AuditDifference.of(
        found,
        baseline_trial_id=baseline_trial_id,
        verdict="better" if low > EPSILON else "worse" if high < -EPSILON else "inconclusive",
    )
