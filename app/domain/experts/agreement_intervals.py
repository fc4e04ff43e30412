"""Intervals and tests for shares of labelled pairs, with the Case as the independent unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from app.domain.groups import Flags, Floats, Groups, Indexes
from app.domain.model import View
from app.domain.scores.scoring import EPSILON
from app.domain.scores.significance import Observations, p_values
from app.domain.scores.summaries import Z95


class Measure(View):
    value: float | None
    """The figure over the pairs that have a verdict, or null if they cannot give it."""
    interval: tuple[float, float] | None
    """Its 95% interval, which allows for the pairs of one Case being alike."""
    bounds: tuple[float, float] | None
    """The figure if every unknown verdict went badly, and if every one went well."""


class Range(NamedTuple):
    """The least and the most that each pair can count. They differ where a verdict is unknown."""

    low: Floats
    high: Floats

    @property
    def known(self) -> Floats:
        return np.where(self.low == self.high, self.low, np.nan)


@dataclass(frozen=True)
class Average:
    """A mean over pairs, in which each class of them weighs the same. NaN is left out."""

    cases: Indexes
    """Each pair's Case, numbered from 0."""
    classes: Sequence[Flags]
    floor: float = 0
    """The least that a pair can count. The most is 1."""

    def measure(self, counts: Range) -> Measure:
        low, high = self.mean(counts.low), self.mean(counts.high)
        return Measure(
            value=self.mean(counts.known),
            interval=self.interval(counts.known),
            bounds=None if low is None or high is None else (low, high),
        )

    def mean(self, values: Floats) -> float | None:
        known = [values[members & ~np.isnan(values)] for members in self.classes]
        return float(np.mean([part.mean() for part in known])) if all(map(len, known)) else None

    def interval(self, values: Floats) -> tuple[float, float] | None:
        """Use Agresti and Coull's interval, with a variance that is clustered by Case.

        Its z² pseudo-observations are whole Cases, which the classes share, so that a small or
        unanimous sample never claims certainty.
        """
        if (mean := self.mean(values)) is None:
            return None
        count, pseudo = int(self.cases.max()) + 1, Z95**2 / len(self.classes)
        centres, residuals, pseudo_variance = [], np.zeros(count), 0.0
        for members in self.classes:
            known = members & ~np.isnan(values)
            sizes = np.bincount(self.cases[known], minlength=count)
            totals = np.bincount(self.cases[known], values[known], count)
            # This is Kish's effective number of Cases, which is lower where their sizes differ.
            n = known.sum() ** 2 / (sizes**2).sum()
            centre = (n * values[known].mean() + pseudo * (self.floor + 1) / 2) / (n + pseudo)
            centres.append(centre)
            residuals += (totals - centre * sizes) / known.sum() * n / (n + pseudo)
            squares = (1 - centre) ** 2 + (self.floor - centre) ** 2
            pseudo_variance += pseudo / 2 * squares / (n + pseudo) ** 2
        middle = float(np.mean(centres))
        half = Z95 * sqrt((residuals**2).sum() + pseudo_variance) / len(self.classes)
        return max(min(middle - half, mean), self.floor), min(max(middle + half, mean), 1)

    def p_value_of_gain(self, changes: Floats) -> float:
        """Give the two-sided p-value of a mean change above 0, from flipping whole Cases' signs."""
        if (self.mean(changes) or 0) <= EPSILON:
            return 1
        weights = np.sum([members / members.sum() for members in self.classes], axis=0)
        by_case = np.bincount(self.cases, changes * weights).astype(np.float64)
        observed = Observations.single(by_case / np.abs(by_case).max())
        every_case = Groups.listing([np.arange(len(by_case))])
        return float(p_values(observed, every_case, np.ones(1), graded=True).p[0])
