"""A Trial as the judge saw it, and as the labellers may see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.domain.benchmarks.grading import level_value
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import Rubric
from app.domain.evaluation.outcomes import (
    EXECUTION_FAILED,
    FAIL,
    PASS,
    PENDING,
    ResultSnapshot,
    Verdicts,
)
from app.domain.experts.agreement import Votes
from app.domain.groups import Flags, Floats, Indexes


@dataclass(frozen=True)
class LabelledTrial:
    original: ResultSnapshot
    """The judgments, without corrections."""
    unlabelled: ResultSnapshot
    """The same, with every pair that is to be labelled pending."""
    worst: ResultSnapshot
    """The labels, read in the least favourable way that they allow."""
    best: ResultSnapshot

    @classmethod
    def of(
        cls,
        pair_index: PairIndex,
        original: ResultSnapshot,
        audited: Flags,
        votes: Votes,
        scales: Mapping[int, Rubric],
    ) -> Self:
        """`audited` and `scales`, the labelled Rubrics that have levels, go by Rubric index."""
        to_label = pairs_to_label(pair_index, original, audited)
        unlabelled = ResultSnapshot(
            np.where(to_label, np.uint8(PENDING), original.outcomes),
            None if original.values is None else np.where(to_label, np.nan, original.values),
        )
        # A tie or an unsure label stays unknown, though a tie may have a mean value.
        said = to_label[votes.pairs] & ((votes.passes != votes.fails) | ~np.isnan(votes.values))
        pairs, passes, fails, values = (column[said] for column in votes)
        rubrics = pair_index.pairs.rubrics[pairs]
        worst = _with_levels(Verdicts(pairs, passes > fails, values), rubrics, scales, PASS)
        best = _with_levels(Verdicts(pairs, passes >= fails, values), rubrics, scales, FAIL)
        return cls(original, unlabelled, unlabelled.changed(worst), unlabelled.changed(best))


def pairs_to_label(pair_index: PairIndex, original: ResultSnapshot, audited: Flags) -> Flags:
    """Flag the pairs that have an audited Rubric and a response."""
    answered: Flags = original.outcomes < EXECUTION_FAILED
    return audited[pair_index.pairs.rubrics] & answered


def _with_levels(
    verdicts: Verdicts, rubrics: Indexes, scales: Mapping[int, Rubric], outcome: int
) -> Verdicts:
    """On a scale, a bare pass may be the least level that passes, and a bare fail the greatest."""
    values: Floats = verdicts.values.copy()
    bare = np.isnan(values) & (verdicts.passed == (outcome == PASS))
    for index, rubric in scales.items():
        levels = len(rubric.scale or ())
        possible = [level_value(level + 1, levels) for level in range(levels)]
        fitting = [v for v in possible if rubric.grading.decide(v)[0] == (outcome == PASS)]
        nearest = min if rubric.grading.rewards == (outcome == PASS) else max
        values[bare & (rubrics == index)] = nearest(fitting)
    return verdicts._replace(values=values)
