"""An audit's sample, and the estimates that it gives for a Trial and for its Rubrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.domain.audits.audits import AuditEstimate, RubricEstimate
from app.domain.audits.estimates import UnitScores, estimate
from app.domain.audits.labelled_trials import LabelledTrial, pairs_to_label
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Invalid
from app.domain.evaluation.outcomes import ResultSnapshot
from app.domain.groups import Flags, Groups, Indexes


def audited_rubrics(pair_index: PairIndex, checks: Sequence[str]) -> Flags:
    """Flag the Rubrics that a model or the candidate itself decides, or else all of them."""
    table = pair_index.rubric_table
    audited = np.array([source != "check" for source in table.sources], np.bool_)
    for row, key in enumerate(checks):
        if key not in table.rubric_by_key:
            message = f"{pair_index.version.name} has no Rubric {key!r}."
            raise Invalid.at(f"checks[{row}]", "unknown_rubric", message)
        audited[table.rubric_by_key[key]] = True
    audited &= pair_index.applied
    return audited if audited.any() else pair_index.applied


def drawable_cases(pair_index: PairIndex, original: ResultSnapshot, audited: Flags) -> Flags:
    """Flag the Cases that have something to label."""
    to_label = pairs_to_label(pair_index, original, audited)
    return pair_index.by_case.reduce(np.logical_or, to_label, False)


@dataclass(frozen=True)
class Sample:
    pair_index: PairIndex
    audited: Flags
    drawable: Flags
    positions: Indexes

    @cached_property
    def pairs(self) -> Indexes:
        """The pairs to label."""
        pairs = self.pair_index.by_case.take(self.positions).members
        return pairs[self.audited[self.pair_index.pairs.rubrics[pairs]]]

    def case_scores(self, labelled: LabelledTrial) -> UnitScores:
        return UnitScores.of(self.pair_index, self.pair_index.by_case, labelled, self.positions)

    def estimate(self, scores: UnitScores, width: float) -> AuditEstimate:
        applicable = self.pair_index.by_case.sizes > 0
        return estimate(scores, applicable, self.drawable, self.positions, width)

    def estimate_rubric(self, labelled: LabelledTrial, rubric: int, width: float) -> RubricEstimate:
        """The sampled Cases that a Rubric applies to are a random sample of its own Cases."""
        pairs = np.flatnonzero(self.pair_index.pairs.rubrics == rubric)
        cases, all_of_them = self.pair_index.pairs.cases[pairs], np.ones(len(pairs), np.bool_)
        sample = np.flatnonzero(np.isin(cases, self.positions))
        scores = UnitScores.of(self.pair_index, Groups.sized(pairs, all_of_them), labelled, sample)
        found = estimate(scores, all_of_them, self.drawable[cases], sample, width)
        return RubricEstimate.of(found, rubric=self.pair_index.rubric_table.rubric_keys[rubric])
