"""How far scores moved between two paired Runs, and how surely, for many rows at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from app.domain.groups import Flags, Floats, Groups, Indexes
from app.domain.model import View
from app.domain.scores.pairing import Pairing
from app.domain.scores.scoring import EPSILON
from app.domain.scores.summaries import Z95

_Z_POWER_80 = 0.8416212335729143


class Change(View):
    """The change from the baseline to the candidate, over the Cases scored in both."""

    paired: int
    unpaired: int
    """The number of Cases that apply, but whose outcome is unknown on either side."""
    baseline_score: float | None
    candidate_score: float | None
    delta: float | None
    interval: tuple[float, float] | None
    """The 95% interval of `delta`."""
    p_value: float | None
    """The two-sided p-value, from permuting the Trials within each Case."""
    gains: int
    regressions: int
    detectable_delta: float | None
    """The smallest true change that this many Cases would detect with 80% power."""


class Move(NamedTuple):
    """Each row's move in one direction, at the two extremes of the unknown outcomes."""

    least: Floats
    least_p: Floats
    most: Floats
    most_p: Floats

    def is_real(self, alpha: float, tolerance: float = 0) -> Flags:
        """Whether each move is significant and past the tolerance, whatever is unknown."""
        return (self.least > tolerance + EPSILON) & (self.least_p <= alpha * (1 + EPSILON))

    def may_be_real(self, alpha: float, tolerance: float = 0) -> Flags:
        return (self.most > tolerance + EPSILON) & (self.most_p <= alpha * (1 + EPSILON))


@dataclass(frozen=True)
class ChangeArrays:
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
    comparable: Flags
    unseen: Indexes
    """The unpaired Cases that the baseline never saw. The rest of the fields leave them out."""
    worst: Floats
    """The change if the unknown outcomes went worst."""
    worst_p: Floats
    worst_slack: Floats
    best: Floats
    best_p: Floats
    best_slack: Floats

    @classmethod
    def between(cls, pairing: Pairing, rows: Groups) -> Self:
        members, observed = rows.members, pairing.observed
        change, both = observed.change[members], observed.counted[members]
        paired = rows.sum(both)
        n, total, delta = np.maximum(paired, 1), rows.sum(change), observed.deltas(rows)
        # Bonett and Price add one pseudo-gain and one pseudo-regression, so that a small or
        # unanimous sample never claims certainty. Here each is as large as the largest change seen.
        reach = rows.reduce(np.maximum, np.abs(change))
        squares = rows.sum(change**2) + 2 * np.where(reach > 0, reach, 1) ** 2
        centre = total / (n + 2)
        error = np.sqrt((squares / (n + 2) - centre**2) / (n + 2))
        limit = np.maximum(reach, 1)
        low = np.clip(centre - Z95 * error, -limit, delta)

        p_value = observed.p_values(rows).p
        open_rows = np.flatnonzero(rows.sum(pairing.unknown[members]))
        worst, best = (np.array([delta, p_value, np.zeros(len(rows))]) for _ in range(2))
        if len(open_rows):
            some = rows.take(open_rows)
            for end, imputation in ((worst, pairing.worst), (best, pairing.best)):
                tested = imputation.p_values(some)
                end[:, open_rows] = imputation.deltas(some), tested.p, tested.slack
        return cls(
            paired,
            rows.sum(pairing.candidate.applicable[members]) - paired,
            rows.sum(pairing.baseline.low[members] * both) / n + 0.0,
            rows.sum(pairing.candidate.low[members] * both) / n + 0.0,
            delta,
            np.column_stack([low, np.clip(centre + Z95 * error, delta, limit)]),
            p_value,
            rows.sum(change > 0),
            rows.sum(change < 0),
            (Z95 + _Z_POWER_80) * error,
            np.full(len(rows), pairing.incomparable is None),
            rows.sum(pairing.unseen[members]),
            *worst,
            *best,
        )

    @classmethod
    def joining(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @cached_property
    def compared(self) -> Indexes:
        return self.paired + self.unpaired - self.unseen

    @property
    def tested(self) -> int:
        """How many rows have a Case to compare."""
        return int(np.count_nonzero(self.compared))

    @cached_property
    def drop(self) -> Move:
        sure, possible = self.best_p + self.best_slack, self.worst_p - self.worst_slack
        return Move(-self.best, np.minimum(sure, 1), -self.worst, possible)

    @cached_property
    def gain(self) -> Move:
        sure, possible = self.worst_p + self.worst_slack, self.best_p - self.best_slack
        return Move(self.worst, np.minimum(sure, 1), self.best, possible)

    @property
    def sure_p(self) -> Floats:
        """The p-value of each row's move, with the unknown outcomes falling against that move."""
        drop, gain = self.drop, self.gain
        moved = [self.comparable & (move.least > EPSILON) for move in (drop, gain)]
        return np.select(moved, [drop.least_p, gain.least_p], 1)

    def row(self, index: int) -> dict[str, Any]:
        found = {name: getattr(self, name)[index].tolist() for name in Change.model_fields}
        if found["paired"]:
            return found
        return {name: None if type(value) is not int else value for name, value in found.items()}
