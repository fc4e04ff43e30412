"""How Cases cover the declared facets, and a Coverage Story's requirements."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from pydantic import Field

from app.domain.benchmarks.cases import CaseRevision
from app.domain.benchmarks.facets import FACET_KINDS, FacetFilter, FacetKind, dimension_value
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.coverage.ontology import Ontology
from app.domain.coverage.stories import Requirement, StoryVersion
from app.domain.groups import Flags, Indexes
from app.domain.model import Params, Ref, Slug, View
from app.domain.paging import Page

MAX_COMBINATIONS = 20_000
_COMBINATIONS_A_REPORT = 100_000

Outcome = Literal["met", "not_met", "unknown"]
_NO_CASES: Indexes = np.zeros(0, np.int32)


class CoverageQuery(Params):
    story: Ref | None = None
    """The Story to report on, by key or version id. The default is every Story in force."""
    limit: int = Field(100, ge=1, le=MAX_COMBINATIONS)
    """The most entries in each list of gaps or values. The counts beside them are never cut."""


class CurrentCoverageQuery(CoverageQuery):
    benchmark: Slug | None = None
    """Count the Cases of this Benchmark's next Version, and report on its Stories. The default is
    all the Project's Cases, and no Story."""


class Gap(View):
    facets: FacetFilter
    """The facets that lack Cases. Pass them as the `gap` of a Case Drafting."""
    cases: int
    to_add: int | None
    """How many new Cases would close the gap, or null if only removing others can."""


class RequirementReport(View):
    key: str
    outcome: Outcome
    reason: str | None = None
    """Why the outcome is unknown."""
    required: int
    """The number of Cases that each combination needs."""
    combinations: int = 0
    fewest: int | None = None
    """The number of Cases in the combination that has the fewest."""
    gap_count: int = 0
    gaps: list[Gap] = Field(default_factory=list)
    """The combinations that have too few Cases, emptiest first."""


class StoryReport(View):
    id: str
    key: str
    number: int
    outcome: Outcome
    requirements: list[RequirementReport]


class ValueCount(View):
    value: str
    cases: int


class FacetReport(View):
    kind: FacetKind
    declared_count: int
    declared: list[ValueCount]
    """The declared values, rarest first. A parent's count includes its descendants' Cases."""
    undeclared_count: int
    undeclared: list[ValueCount]
    """Values that Cases carry and nobody has declared, commonest first."""
    cases_without: int
    """The number of Cases that have no value of this kind."""


class Coverage(View):
    case_count: int
    ontology_digest: str
    """A digest of the facet declarations that were in force for this report."""
    stories: list[StoryReport]
    facets: list[FacetReport]


class CoverageReport(Coverage):
    snapshot_id: str


class CellCases(Page[CaseRevision]):
    total: int


class Axis(NamedTuple):
    kind: FacetKind
    dimension: str
    values: list[str]

    def name(self, value: str) -> str:
        return dimension_value(self.dimension, value) if self.dimension else value

    @property
    def key(self) -> str:
        """The axis as `for_each` names it."""
        return f"dimension:{self.dimension}" if self.dimension else self.kind

    def condition(self, values: Sequence[str]) -> tuple[FacetKind, list[str]]:
        return self.kind, [self.name(value) for value in values]


def axes_of(requirement: Requirement, ontology: Ontology) -> list[Axis]:
    """The values that each `for_each` runs over: those in `where`, or else all declared."""
    axes = []
    for axis in requirement.for_each:
        name, _, dimension = axis.partition(":")
        kind = cast(FacetKind, name)
        if dimension:
            named = requirement.where.dimensions.get(dimension)
            declared = [
                v.value for d in ontology.dimensions if d.key == dimension for v in d.values
            ]
        else:
            named, declared = getattr(requirement.where, f"{kind}s"), [*ontology.meanings[kind]]
        axes.append(Axis(kind, dimension, list(dict.fromkeys(named or declared))))
    return axes


def why_uncountable(requirement: Requirement, axes: Sequence[Axis]) -> str | None:
    """Say why a requirement cannot be counted. With no values it would be met by no Cases."""
    for name, axis in zip(requirement.for_each, axes, strict=True):
        if not axis.values:
            return f"No value of `{name}` is declared. Publish some, or list them in `where`."
    if (count := math.prod(len(axis.values) for axis in axes)) > MAX_COMBINATIONS:
        return (
            f"The limit is {MAX_COMBINATIONS:,} combinations, and this has {count:,}. "
            "List fewer values in `where`."
        )
    return None


class CoverageCounter:
    """Counts Cases by the facets that an ontology declares."""

    def __init__(self, case_index: CaseIndex, ontology: Ontology) -> None:
        self.ontology, self._room = ontology, _COMBINATIONS_A_REPORT
        carried = case_index.facets["dimension"]
        self._cases = case_index.facets.copy()
        self._cases["dimension"] = carried | {
            parent: _with_any(carried, family)
            for parent, family in ontology.families.items()
            if len(family) > 1
        }
        # Groups are recomputed, or one declared after the Snapshot would seem to have no Cases.
        self._cases["topic_group"] = {
            group.key: _with_any(case_index.facets["topic"], group.topics)
            for group in ontology.topic_groups
        }
        self.case_index = replace(case_index, facets=self._cases)

    def having(self, where: FacetFilter) -> Flags:
        return self.case_index.having(where.facet_conditions())

    def report(self, stories: Sequence[StoryVersion], limit: int) -> Coverage:
        return Coverage(
            case_count=len(self.case_index),
            ontology_digest=self.ontology.digest,
            stories=[self._story(story, limit) for story in stories],
            facets=[self._facet(kind, limit) for kind in FACET_KINDS],
        )

    def _count(self, kind: FacetKind, value: str) -> int:
        return len(self._cases[kind].get(value, _NO_CASES))

    def _facet(self, kind: FacetKind, limit: int) -> FacetReport:
        meanings, carried = self.ontology.meanings[kind], self.case_index.facets[kind]
        declared = sorted((self._count(kind, value), value) for value in meanings)
        undeclared = Counter({v: len(cases) for v, cases in carried.items() if v not in meanings})
        return FacetReport(
            kind=kind,
            declared_count=len(declared),
            declared=[ValueCount(value=v, cases=n) for n, v in declared[:limit]],
            undeclared_count=len(undeclared),
            undeclared=[ValueCount(value=v, cases=n) for v, n in undeclared.most_common(limit)],
            cases_without=int(np.count_nonzero(~self.case_index.having([(kind, [*carried])]))),
        )

    def _story(self, story: StoryVersion, limit: int) -> StoryReport:
        requirements = [self._requirement(requirement, limit) for requirement in story.requirements]
        found = {requirement.outcome for requirement in requirements}
        outcome = next(worst for worst in ("not_met", "unknown", "met") if worst in found)
        return StoryReport.of(story, outcome=outcome, requirements=requirements)

    def _requirement(self, requirement: Requirement, limit: int) -> RequirementReport:
        total = len(self.case_index)
        key, required = requirement.key, requirement.required(total)
        axes = axes_of(requirement, self.ontology)
        if reason := why_uncountable(requirement, axes) or self._reserve(axes):
            return RequirementReport(key=key, outcome="unknown", reason=reason, required=required)
        # The longest axis goes last, where a value costs its own Cases and not a pass over all.
        axes.sort(key=lambda axis: len(axis.values))
        matching = self.having(requirement.where)
        counts = sorted(self.combinations(matching, axes), key=lambda counted: counted[0])
        gaps = [counted for counted in counts if counted[0] < required]
        return RequirementReport(
            key=key,
            outcome="not_met" if gaps else "met",
            required=required,
            combinations=len(counts),
            fewest=counts[0][0],
            gap_count=len(gaps),
            gaps=[
                Gap(
                    facets=_narrowed(requirement.where, axes, values),
                    cases=cases,
                    to_add=requirement.to_add(cases, total),
                )
                for cases, values in gaps[:limit]
            ],
        )

    def _reserve(self, axes: Sequence[Axis]) -> str | None:
        if (count := math.prod(len(axis.values) for axis in axes)) > self._room:
            return (
                f"The limit is {_COMBINATIONS_A_REPORT:,} combinations a report. "
                "Ask for one `story`, or split this one."
            )
        self._room -= count
        return None

    def combinations(
        self, matching: Flags, axes: Sequence[Axis], chosen: tuple[str, ...] = ()
    ) -> Iterator[tuple[int, tuple[str, ...]]]:
        if not axes:
            yield int(np.count_nonzero(matching)), chosen
            return
        axis, *rest = axes
        for value in axis.values:
            cases = self._cases[axis.kind].get(axis.name(value), _NO_CASES)
            both = matching.take(cases)
            if rest:
                both, among = np.zeros_like(matching), both
                both[cases] = among
            yield from self.combinations(both, rest, (*chosen, value))


def _with_any(cases: dict[str, Indexes], values: Sequence[str]) -> Indexes:
    return np.unique(
        np.concatenate([_NO_CASES, *(cases.get(value, _NO_CASES) for value in values)])
    )


def _narrowed(where: FacetFilter, axes: Sequence[Axis], values: Sequence[str]) -> FacetFilter:
    for axis, value in zip(axes, values, strict=True):
        if axis.dimension:
            where = where.but(dimensions=where.dimensions | {axis.dimension: [value]})
        else:
            changes: dict[str, Any] = {f"{axis.kind}s": [value]}
            where = where.but(**changes)
    return where
