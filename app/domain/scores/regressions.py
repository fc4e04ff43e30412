"""The one rule for better and worse. A verdict holds whatever the unknown outcomes are.

The gate, the comparison, the arena, the dashboard and Goals all get their verdicts here.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np

from app.domain.scores.differences import ChangeArrays
from app.domain.scores.scoring import EPSILON

ALPHA = 0.05
MARGIN = 0.05

Finding = Literal["better", "worse", "no_clear_change", "inconclusive"]


class RegressionStatus(Enum):
    """The reason for a decision on whether a candidate regressed."""

    INCOMPARABLE = auto()
    MOSTLY_UNSEEN = auto()
    REAL_DROP = auto()
    MOSTLY_UNPAIRED = auto()
    UNPROVEN_DROP = auto()
    POSSIBLE_DROP = auto()
    NO_REAL_DROP = auto()

    @property
    def regressed(self) -> bool | None:
        """Whether the candidate regressed, or None if that is inconclusive."""
        return {RegressionStatus.REAL_DROP: True, RegressionStatus.NO_REAL_DROP: False}.get(self)


@dataclass(frozen=True)
class Rule:
    tolerance: float = 0
    alpha: float = ALPHA
    margin: float = MARGIN
    """How far past the tolerance a drop can be put down to noise."""
    least_paired: float = 0.5
    """Nothing passes with a smaller share of the Cases paired."""

    def for_threshold(self, tolerance: float) -> "Rule":
        """Derive a threshold's rule. Its level is fixed, so adding one loosens no other."""
        return Rule(tolerance, self._shared(5), self.margin, least_paired=0)

    def for_policies(self, changes: ChangeArrays) -> "Rule":
        """Derive the Policies' rule, which has no margin and splits `alpha` equally."""
        return Rule(self.tolerance, self._shared(changes.tested), np.inf, least_paired=0)

    def _shared(self, tests: int) -> float:
        # An alpha of 1 says that nothing is noise, in any part.
        return self.alpha if self.alpha == 1 else self.alpha / max(tests, 1)

    def status(self, changes: ChangeArrays, row: int = 0) -> RegressionStatus:
        paired, seen = changes.paired[row], changes.compared[row]
        fewest = max(self.least_paired * (paired + changes.unpaired[row]), 1)
        drop, limit = changes.drop, self.tolerance + self.margin + EPSILON
        if not changes.comparable[row]:
            return RegressionStatus.INCOMPARABLE
        if changes.unseen[row] and seen < fewest:
            return RegressionStatus.MOSTLY_UNSEEN
        if drop.is_real(self.alpha, self.tolerance)[row]:
            return RegressionStatus.REAL_DROP
        if paired < fewest:
            return RegressionStatus.MOSTLY_UNPAIRED
        if drop.least[row] > limit:
            return RegressionStatus.UNPROVEN_DROP
        if drop.most[row] > limit or drop.may_be_real(self.alpha, self.tolerance)[row]:
            return RegressionStatus.POSSIBLE_DROP
        return RegressionStatus.NO_REAL_DROP

    def finding(self, changes: ChangeArrays, row: int = 0) -> Finding:
        status = self.status(changes, row)
        if status is RegressionStatus.REAL_DROP:
            return "worse"
        if status in (RegressionStatus.INCOMPARABLE, RegressionStatus.MOSTLY_UNSEEN):
            return "inconclusive"
        if changes.gain.is_real(self.alpha)[row]:
            return "better"
        settled = (
            status is RegressionStatus.NO_REAL_DROP
            and not changes.gain.may_be_real(self.alpha)[row]
        )
        return "no_clear_change" if settled else "inconclusive"

    def suspects(self, changes: ChangeArrays) -> list[int]:
        """List the rows with a significant drop, then those that may have one, largest first."""
        real = changes.drop.is_real(self.alpha, self.tolerance)
        rows = np.flatnonzero(
            changes.comparable & changes.drop.may_be_real(self.alpha, self.tolerance)
        )
        return [int(row) for row in rows[np.lexsort((changes.worst[rows], ~real[rows]))]]
