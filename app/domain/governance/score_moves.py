"""Splitting a change of score between two Versions among its causes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from app.domain.groups import Flags, Floats, Indexes
from app.domain.model import View
from app.domain.scores.columns import ColumnHead
from app.domain.scores.scoring import Scores
from app.domain.scores.summaries import Summary

_EXAMPLES = 5


class Share(View):
    causes: list[str]
    """What changed. Causes that affect the same Cases cannot be told apart, so share an entry."""
    delta: float
    cases: int
    examples: list[str]
    """The keys of the Cases that contribute most."""
    rubrics: list[str]
    """The keys of the changed Rubrics that reach most of these Cases."""


class ScoredColumn(ColumnHead):
    summary: Summary


class ScoreMove(View):
    baseline: ScoredColumn
    candidate: ScoredColumn
    delta: float | None
    """The change of score, or null if either Run has no score."""
    shares: list[Share]
    """The change split by cause, largest first. The shares' deltas add up to `delta`."""


class ChangedPairs(NamedTuple):
    """The Case-Rubric pairs, of either Version, whose Rubric or its scope was changed."""

    cases: Indexes
    """Positions in the new Version."""
    rubrics: Indexes
    """Positions in `keys`."""
    keys: list[str]

    def rubrics_of(self, cases: Indexes) -> list[str]:
        counts = np.bincount(self.rubrics[np.isin(self.cases, cases)])
        return [self.keys[r] for r in np.argsort(-counts, kind="stable")[:_EXAMPLES] if counts[r]]


class Movement:
    """Two Runs' scores, where `earlier` gives each new Case's old position, or -1."""

    def __init__(self, old: Scores, new: Scores, earlier: Indexes) -> None:
        self._old, self._new, self._earlier = old, new, earlier
        self._paired = new.scored & (earlier >= 0) & old.scored[earlier]
        self._change = np.where(self._paired, new.low - old.low[earlier], 0)
        self.moved: Indexes = np.flatnonzero(np.round(self._change, 12))

    def shares(
        self,
        touched: Mapping[str, Flags],
        changed: ChangedPairs,
        old_keys: list[str],
        new_keys: list[str],
    ) -> list[Share]:
        shares = self._of_population(old_keys, new_keys)
        shares += self._of_paired(touched, changed, new_keys)
        return sorted((share for share in shares if share.cases), key=lambda s: -abs(s.delta))

    def _of_population(self, old_keys: list[str], new_keys: list[str]) -> list[Share]:
        """Attribute change to Cases scored on one side only, by distance from the paired mean."""
        old, new, earlier, paired = self._old, self._new, self._earlier, self._paired
        kept, were_paired = np.zeros((2, len(old_keys)), np.bool_)
        kept[earlier[earlier >= 0]] = were_paired[earlier[paired]] = True
        old_mean = old.low[were_paired if paired.any() else old.scored].mean()
        new_mean = new.low[paired].mean() if paired.any() else old_mean
        leaving = (old_mean - old.low) / old.scored.sum()
        entering = (new.low - new_mean) / new.scored.sum()
        populations = {
            "case_removed": (old.scored & ~kept, leaving, old_keys),
            "no_longer_scored": (old.scored & kept & ~were_paired, leaving, old_keys),
            "case_added": (new.scored & (earlier < 0), entering, new_keys),
            "newly_scored": (new.scored & (earlier >= 0) & ~paired, entering, new_keys),
        }
        return [
            _share([cause], np.flatnonzero(cases), effects, keys)
            for cause, (cases, effects, keys) in populations.items()
        ]

    def _of_paired(
        self, touched: Mapping[str, Flags], changed: ChangedPairs, keys: list[str]
    ) -> list[Share]:
        effects = self._change / max(self._paired.sum(), 1)
        mixes = np.zeros(len(self.moved), np.int64)
        for bit, cases in enumerate(touched.values()):
            mixes[cases[self.moved]] |= 1 << bit
        shares = []
        for mix in np.unique(mixes):
            causes = [cause for bit, cause in enumerate(touched) if mix >> bit & 1] or ["judgment"]
            reached = self.moved[mixes == mix]
            share = _share(causes, reached, effects, keys)
            shares.append(share.but(rubrics=changed.rubrics_of(reached)))
        return shares


def _share(causes: list[str], cases: Indexes, effects: Floats, keys: list[str]) -> Share:
    heaviest = cases[np.argsort(-np.abs(effects[cases]), kind="stable")[:_EXAMPLES]]
    delta = float(effects[cases].sum())
    examples = [keys[c] for c in heaviest]
    return Share(causes=causes, delta=delta, cases=len(cases), examples=examples, rubrics=[])
