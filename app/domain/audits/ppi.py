"""Prediction-powered inference of a finite population's mean, with a tuned weight.

This is PPI++ (Angelopoulos, Duchi and Zrnic, arXiv 2311.01453). The labelled units are a simple
random sample, drawn without replacement, and every unit has a prediction.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from app.domain.groups import Floats, Indexes
from app.domain.scores.scoring import EPSILON
from app.domain.scores.summaries import Z95

# This many imagined labels stand at each end of what is possible, after Agresti and Coull. Without
# them, a sample that shows no disagreement would claim that there is none.
_PSEUDO_LABELS = 1.25


class Population(NamedTuple):
    predicted: Floats
    floor: Floats
    """The lowest value that each unit's label could have."""
    ceiling: Floats


@dataclass(frozen=True)
class Fit:
    """The weighted predictions, and the residuals that the labels leave of them."""

    population_size: int
    sample_size: int
    weight: float
    estimate: float
    residual_mean: float
    residual_variance: float
    extremes: tuple[float, float]
    """The lowest and the highest residual that any unit could have."""
    limits: tuple[float, float]
    """The mean if every unlabelled unit were at its floor, and at its ceiling."""

    @classmethod
    def to(cls, population: Population, sample: Indexes, labels: Floats) -> Self:
        predicted, floor, ceiling = population
        weight = _tuned_weight(predicted, sample, labels)
        weighted = weight * predicted
        residuals = labels - weighted[sample]
        low, high = (
            float(ends.sum() + (labels - ends[sample]).sum()) / len(predicted)
            for ends in (floor, ceiling)
        )
        return cls(
            population_size=len(predicted),
            sample_size=len(sample),
            weight=weight,
            estimate=min(max(float(weighted.mean() + residuals.mean()), low), high),
            residual_mean=float(residuals.mean()),
            residual_variance=float(residuals.var()),
            extremes=(float((floor - weighted).min()), float((ceiling - weighted).max())),
            limits=(low, high),
        )

    @classmethod
    def before_labels(cls, population: Population) -> Self:
        """Plan a sample as if the predictions told nothing, and the labels varied all they can."""
        low, high = float(population.floor.min()), float(population.ceiling.max())
        middle, variance = (low + high) / 2, ((high - low) / 2) ** 2
        ends = low, high
        return cls(len(population.predicted), 0, 0, middle, middle, variance, ends, ends)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the population's mean."""
        shift, half = self._shift_and_half_width(self.sample_size)
        low, high = self.estimate + min(shift - half, 0), self.estimate + max(shift + half, 0)
        return max(low, self.limits[0]), min(high, self.limits[1])

    def size_for(self, width: float) -> int:
        """The least larger sample that would give this width, if its residuals were like these."""

        def is_enough(size: int) -> bool:
            return 2 * self._shift_and_half_width(size)[1] <= width

        return bisect_left(range(self.population_size), True, self.sample_size + 1, key=is_enough)

    def _shift_and_half_width(self, size: int) -> tuple[float, float]:
        padded, unlabelled = size + 2 * _PSEUDO_LABELS, 1 - size / self.population_size
        gaps = [extreme - self.residual_mean for extreme in self.extremes]
        shift = _PSEUDO_LABELS * sum(gaps) / padded
        squares = size * self.residual_variance + _PSEUDO_LABELS * sum(gap**2 for gap in gaps)
        # The mean and the weight each take a degree of freedom.
        variance = max(squares - padded * shift**2, 0) / (padded - 2)
        # Half a unit corrects for continuity, which matters when few units are left unlabelled.
        half = Z95 * math.sqrt(unlabelled * variance / padded) + 0.5 / self.population_size
        return unlabelled * shift, half


def _tuned_weight(predicted: Floats, sample: Indexes, labels: Floats) -> float:
    """Find the weight that leaves the least variance. It is 0 for predictions that tell nothing."""
    if (variance := float(predicted.var())) < EPSILON:
        return 0.0
    centred = predicted[sample] - predicted[sample].mean()
    weight = float(np.mean(centred * (labels - labels.mean()))) / variance
    # Rounding leaves a trace of covariance where there is none.
    return min(weight, 1.0) if weight > EPSILON else 0.0
