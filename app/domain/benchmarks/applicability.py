"""Where each Rubric applies, resolved once, when a Version is frozen."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from app.domain.benchmarks.facets import AppliesTo
from app.domain.benchmarks.pair_index import Pairs
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.standards import Policy, Rubric
from app.domain.groups import Flags, Indexes
from app.domain.limits import Limits


class Applicability:
    def __init__(self, case_index: CaseIndex, policies: Sequence[Policy]) -> None:
        self._case_index = case_index
        self._policies = {policy.key: policy for policy in policies}
        self._having = lru_cache(maxsize=128)(case_index.having)
        self._under = lru_cache(maxsize=128)(self._under_policy)

    def cases_of(self, rubric: Rubric) -> Indexes:
        """The positions of the Cases where the Rubric and its Policy both apply."""
        return self.cases_in(rubric.applies_to, rubric.policy)

    def cases_in(self, scope: AppliesTo | None, policy: str | None) -> Indexes:
        matching = self._matching(scope)
        return matching[self._under(policy)[matching]] if policy else matching

    def _under_policy(self, key: str) -> Flags:
        under = np.zeros(len(self._case_index), np.bool_)
        under[self._matching(self._policies[key].applies_to)] = True
        return under

    def _matching(self, scope: AppliesTo | None) -> Indexes:
        having = self._having(scope.facet_conditions() if scope else ())
        if scope is None or scope.cases is None:
            return np.flatnonzero(having)
        # Keys are looked up, not masked, since every Case may have Rubrics of its own.
        by_key = self._case_index.by_key
        named = {by_key[key] for key in scope.cases if key in by_key}
        return np.array(sorted(position for position in named if having[position]), np.int64)


def resolve_pairs(
    case_index: CaseIndex, policies: Sequence[Policy], rubrics: Sequence[Rubric], limits: Limits
) -> Pairs:
    applicability = Applicability(case_index, policies)
    found: list[Indexes] = []
    total = 0
    for rubric in rubrics:
        found.append(applicability.cases_of(rubric))
        total += len(found[-1])
        limits.enforce("version_pairs", total, "Case-Rubric pairs in a Version", "rubrics")
    cases = np.concatenate([np.empty(0, np.int64), *found])
    owners = np.repeat(np.arange(len(rubrics)), [len(positions) for positions in found])
    order = np.argsort(cases, kind="stable")
    return Pairs(cases[order].astype(np.int32), owners[order].astype(np.int32))
