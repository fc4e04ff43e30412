"""Guards against losing a gate Rubric to a typo in its scope, or to an editor's change."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from app.domain.benchmarks.facets import AppliesTo, FacetKind, TopicGroup
from app.domain.benchmarks.near_misses import Spellings
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.standards import Policy, Rubric

_ScopeKind = FacetKind | Literal["case"]

_NOUNS: dict[_ScopeKind, str] = {
    "dimension": "Dimension value",
    "topic": "Topic",
    "topic_group": "Topic Group",
    "scenario": "Scenario",
    "pattern": "Pattern",
    "case": "Case",
}
# These kinds are plain names, which are easily listed under the wrong field of a scope.
_CONFUSABLE: tuple[FacetKind, ...] = ("topic", "topic_group", "scenario")
_MAX_NAMED = 10


class NearMiss(NamedTuple):
    owner: Literal["policies", "rubrics"]
    key: str
    message: str


def near_misses(
    case_index: CaseIndex,
    policies: Sequence[Policy],
    rubrics: Sequence[Rubric],
    groups: Sequence[TopicGroup],
) -> Iterator[NearMiss]:
    """Find likely typos in the scopes of gate Rubrics and of their Policies."""
    scopes = _Scopes(case_index, groups)
    gates = {rubric.policy: rubric.key for rubric in rubrics if rubric.gate}
    for policy in policies:
        if policy.key in gates and policy.applies_to:
            subject = f"Policy {policy.key!r}, which is over the gate Rubric {gates[policy.key]!r},"
            for fault in scopes.faults(policy.applies_to):
                yield NearMiss("policies", policy.key, f"{subject} {fault}")
    for rubric in rubrics:
        if rubric.gate and rubric.applies_to:
            for fault in scopes.faults(rubric.applies_to):
                yield NearMiss("rubrics", rubric.key, f"The gate Rubric {rubric.key!r} {fault}")


def misspellings(
    case_index: CaseIndex, scope: AppliesTo, groups: Sequence[TopicGroup]
) -> Iterator[str]:
    """Find likely typos in any one scope. Each is a sentence that lacks its subject."""
    return _Scopes(case_index, groups).faults(scope)


class _Scopes:
    def __init__(self, case_index: CaseIndex, groups: Sequence[TopicGroup]) -> None:
        self._case_index, self._groups = case_index, {group.key: group for group in groups}
        self._spellings = {kind: Spellings(values) for kind, values in case_index.facets.items()}
        self._keys = Spellings(case_index.keys)
        # Many Rubrics share a condition, and each costs a pass over the Cases.
        self._known: dict[tuple[FacetKind, tuple[str, ...]], list[str]] = {}

    def faults(self, scope: AppliesTo) -> Iterator[str]:
        for condition in scope.facet_conditions():
            if condition not in self._known:
                self._known[condition] = [*self._facet_faults(*condition)]
            yield from self._known[condition]
        named = set(scope.cases or ())
        for key in sorted(key for key in named if key not in self._case_index.by_key):
            if meant := next((near for near in self._keys.near(key) if near not in named), None):
                yield _fault(f"Case {key!r}", "case", meant)

    def _facet_faults(self, kind: FacetKind, values: Sequence[str]) -> Iterator[str]:
        covered = self._case_index.having([(kind, values)])
        named = [(kind, value, f"{_NOUNS[kind]} {value!r}") for value in values]
        for key in sorted(self._groups.keys() & values) if kind == "topic_group" else ():
            for topic in self._groups[key].topics:
                named.append(("topic", topic, f"Topic {topic!r} (in Topic Group {key!r})"))
        for own_kind, value, written in named:
            for near_kind, near in self._candidates(own_kind, value):
                if not np.all(covered[self._case_index.facets[near_kind][near]]):
                    yield _fault(written, near_kind, near)
                    break

    def _candidates(self, kind: FacetKind, value: str) -> list[tuple[FacetKind, str]]:
        if value in self._case_index.facets[kind]:
            # Both are in use, so only a second spelling counts: `contact` is not `contract`.
            return [(kind, other) for other in self._spellings[kind].alike(value) if other != value]
        found = [(kind, near) for near in self._spellings[kind].near(value)]
        # The name of an existing Topic Group is no typo, even if the group has no Cases here.
        if kind in _CONFUSABLE and not (kind == "topic_group" and value in self._groups):
            found += [(k, near) for k in _CONFUSABLE for near in self._spellings[k].alike(value)]
        return found


def _fault(written: str, kind: _ScopeKind, meant: str) -> str:
    missed = "the Case" if kind == "case" else f"the Cases with {_NOUNS[kind]}"
    return (
        f"applies to {written}, and so misses {missed} {meant!r}. "
        "Correct the scope or the Cases, so that they agree."
    )


def lost_gates(before: Collection[str], rubrics: Sequence[Rubric]) -> dict[str, str]:
    """Say, by key, what became of each former gate that is not a gate in `rubrics`."""
    is_gate = {rubric.key: rubric.gate for rubric in rubrics}
    return {
        key: "is no longer a gate" if key in is_gate else "is left out"
        for key in before
        if not is_gate.get(key)
    }


def manager_required_message(version_name: str, losses: Mapping[str, str]) -> str:
    named = [f"{key!r} {losses[key]}" for key in sorted(losses)[:_MAX_NAMED]]
    rest = f"; and {len(losses) - len(named):,} more" if len(losses) > len(named) else ""
    return (
        f"Dropping a gate Rubric of {version_name} takes the manager role: "
        f"{'; '.join(named)}{rest}. Keep every gate, or have a manager make this Version."
    )
