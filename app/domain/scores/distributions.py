"""How the values of a graded Rubric are spread over a Run's results."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field

from app.domain.benchmarks.grading import PASS_AT, level_value
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import MAX_LEVELS, Rubric
from app.domain.evaluation.outcomes import FAIL, OUTCOMES, PASS, Outcomes, ResultSnapshot
from app.domain.groups import Floats, Indexes
from app.domain.model import Ref, View
from app.domain.paging import Page, Paging, cursor_at
from app.domain.scores.classifications import ResultCounts
from app.domain.scores.columns import Column
from app.domain.scores.scoring import EPSILON, as_planned, values_of

_BINS = 10


class DistributionQuery(Paging):
    limit: int = Field(12, ge=1, le=100)
    """The most distributions to return."""
    rubric: Ref | None = None
    """The key of one graded Rubric. The default is each of them."""


class ValueQuery(Paging):
    bin: int | None = Field(None, ge=0, lt=MAX_LEVELS)
    """Only the results in the bin at this place in `bins`, counted from 0."""


class Bin(View):
    low: float
    high: float
    """A bin holds the values from `low` to just below `high`. The last one holds 1 too."""
    level: str | None
    """The description of the bin's level, if the Rubric has a scale."""
    passed: int
    failed: int


class Distribution(View):
    rubric: str
    pass_at: float
    rewards: bool
    """Whether the Rubric passes from `pass_at` up. With negative points, it passes below it."""
    counts: ResultCounts
    mean: float | None
    """The mean value of the judged results, or null if there are none."""
    bins: list[Bin]
    """The judged results, by tenths or by the levels of a scale. An unknown value is in no bin."""

    @property
    def pass_mark(self) -> float:
        """Where `pass_at` lies among bins of equal width, from 0 to 1."""
        if self.bins[0].level is None:
            return self.pass_at
        count = len(self.bins)
        return sum(level_value(n + 1, count) < self.pass_at - EPSILON for n in range(count)) / count


class GradedResult(View):
    case_id: str
    key: str
    trial_id: str
    value: float
    passed: bool


@dataclass(frozen=True)
class RubricValues:
    """One Rubric's results, with a row for each Case and a column for each planned Trial."""

    rubric: Rubric
    positions: Indexes
    outcomes: Outcomes
    values: Floats

    @classmethod
    def of(
        cls, pair_index: PairIndex, rubric: Rubric, trials: Sequence[ResultSnapshot], planned: int
    ) -> Self:
        index = pair_index.rubric_table.rubric_by_key[rubric.key]
        pairs = np.flatnonzero(pair_index.pairs.rubrics == index)
        trials = as_planned(pair_index, trials, planned)
        return cls(
            rubric,
            pair_index.pairs.cases[pairs],
            np.column_stack([trial.outcomes[pairs] for trial in trials]),
            np.column_stack([values_of(pair_index, pairs, [trial], "mean") for trial in trials]),
        )

    @property
    def _edges(self) -> list[float]:
        if scale := self.rubric.scale:
            # A correction can lie between two levels, and then counts with the nearer one.
            return [0, *((n + 0.5) / (len(scale) - 1) for n in range(len(scale) - 1)), 1]
        return [n / _BINS for n in range(_BINS + 1)]

    def _places(self) -> Indexes:
        return np.searchsorted(self._edges[1:-1], self.values + EPSILON, side="right")

    def distribution(self) -> Distribution:
        edges, places, judged = self._edges, self._places(), self.outcomes <= FAIL
        passed, failed = (
            np.bincount(places[self.outcomes == code], minlength=len(edges)).tolist()
            for code in (PASS, FAIL)
        )
        states = np.bincount(self.outcomes.ravel(), minlength=len(OUTCOMES)).tolist()
        counts = dict(zip(OUTCOMES, states, strict=True))
        scale = self.rubric.scale
        return Distribution(
            rubric=self.rubric.key,
            pass_at=self.rubric.pass_at or PASS_AT,
            rewards=self.rubric.grading.rewards,
            counts=ResultCounts.of(counts, total=judged.size, judged=int(judged.sum())),
            mean=float(self.values[judged].mean()) if judged.any() else None,
            bins=[
                Bin(
                    low=float(low),
                    high=float(high),
                    level=scale[n] if scale else None,
                    passed=passed[n],
                    failed=failed[n],
                )
                for n, (low, high) in enumerate(pairwise(edges))
            ],
        )

    def page(self, pair_index: PairIndex, column: Column, query: ValueQuery) -> Page[GradedResult]:
        wanted = self.outcomes <= FAIL
        if query.bin is not None:
            wanted &= self._places() == query.bin
        # The cursor is a place among all the results, which later judgments do not move.
        places = np.flatnonzero(wanted)
        places = places[places >= (query.after(int) or 0)]
        case_index, items = pair_index.case_index, []
        for place in places[: query.limit].tolist():
            row, trial = divmod(place, wanted.shape[1])
            items.append(
                GradedResult(
                    case_id=case_index.ids[self.positions[row]],
                    key=case_index.keys[self.positions[row]],
                    trial_id=column.trials[trial].id,
                    value=float(self.values[row, trial]),
                    passed=bool(self.outcomes[row, trial] == PASS),
                )
            )
        more = len(places) > query.limit
        return Page(items=items, next_cursor=cursor_at(int(places[query.limit])) if more else None)


def keys_with_degrees(pair_index: PairIndex) -> list[str]:
    """List the Rubrics that apply somewhere and whose values can lie between 0 and 1."""
    table = pair_index.rubric_table
    all_or_nothing = table.having_check("label") | table.having_check("exact_match")
    kept = np.flatnonzero(table.graded & pair_index.applied & ~all_or_nothing)
    return [table.rubric_keys[index] for index in kept.tolist()]
