"""Parts of a Version: some of its Cases, some of its Rubrics, and the rows that group them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from app.domain.benchmarks.facets import FacetKind
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Invalid
from app.domain.groups import Flags, Groups, Indexes
from app.domain.model import Json, Params

GroupBy = Literal["case", "policy", "rubric", "dimension", "topic", "topic_group", "scenario"]
FACETS: tuple[GroupBy, ...] = ("dimension", "topic", "topic_group", "scenario")
Grain = Literal["case", "policy", "rubric"]


class Scope(NamedTuple):
    """Which pairs are scored, and how much of a Case is scored as one unit."""

    grain: Grain = "case"
    policies: tuple[str, ...] = ()
    rubrics: tuple[str, ...] = ()


class Slice(Params):
    """A Case must match every field that is given, and one value in each list is enough."""

    case: list[str] = Field(default_factory=list)
    """Keep the Cases with these keys."""
    dimension: list[str] = Field(default_factory=list)
    """Dimension values, as `language=de`. Each Dimension that is named must match."""
    topic: list[str] = Field(default_factory=list)
    topic_group: list[str] = Field(default_factory=list)
    scenario: list[str] = Field(default_factory=list)
    policy: list[str] = Field(default_factory=list)
    """Score only the Rubrics under these Policies."""
    rubric: list[str] = Field(default_factory=list)
    """Score only these Rubrics."""

    @property
    def slice_filter(self) -> dict[str, Json]:
        return {name: values for name in Slice.model_fields if (values := getattr(self, name))}

    def scope(self, pair_index: PairIndex, group_by: GroupBy = "case") -> Scope:
        _require_known("policy", self.policy, pair_index.rubric_table.policy_by_key)
        _require_known("rubric", self.rubric, pair_index.rubric_table.rubric_by_key)
        grain: Grain = group_by if group_by in ("policy", "rubric") else "case"
        return Scope(grain, tuple(self.policy), tuple(self.rubric))

    def cases(self, pair_index: PairIndex) -> Flags:
        case_index = pair_index.case_index
        by_dimension = defaultdict(list)
        for value in self.dimension:
            by_dimension[value.partition("=")[0]].append(value)
        conditions: list[tuple[FacetKind, list[str]]] = [
            *(("dimension", values) for values in by_dimension.values()),
            ("topic", self.topic),
            ("topic_group", self.topic_group),
            ("scenario", self.scenario),
        ]
        for kind, values in conditions:
            _require_known(kind, values, case_index.facets[kind])
        matches = case_index.having((kind, values) for kind, values in conditions if values)
        if self.case:
            _require_known("case", self.case, case_index.by_key)
            matches &= np.isin(
                np.arange(len(case_index)), [case_index.by_key[key] for key in self.case]
            )
        return matches


def narrowed(filter_: dict[str, Json], group_by: GroupBy, key: str) -> dict[str, Json]:
    """The filter that lists the Cases behind one row."""
    dimension = key.partition("=")[0] + "="
    others = [value for value in filter_.get("dimension", ()) if not value.startswith(dimension)]
    return filter_ | {group_by: [*others, key] if group_by == "dimension" else [key]}


def _require_known(field: str, values: Iterable[str], known: Mapping[str, Any]) -> None:
    # A mistyped filter would otherwise look like a slice with nothing wrong in it.
    for value in values:
        if value not in known:
            example = f" It has {next(iter(known))!r}, for one." if known else ""
            message = f"This Version has no {field.replace('_', ' ')} {value!r}.{example}"
            raise Invalid.at(field, "unknown_filter_value", message)


@dataclass(frozen=True)
class Units:
    """The groups of pairs that are each scored as one. At Case grain, unit and position agree."""

    pairs: Groups
    cases: Indexes
    """The position of each unit's Case."""
    owners: Groups
    """Each Policy's or Rubric's units."""

    def reach(self, cases: int) -> Flags:
        """Mark the Cases, out of `cases` in all, that have a pair in the Scope."""
        return np.bincount(self.cases[self.pairs.sizes > 0], minlength=cases) > 0

    @property
    def weight(self) -> int:
        return 8 * len(self.pairs.members) + 32 * len(self.cases) + 1000


def units_of(pair_index: PairIndex, scope: Scope) -> Units:
    rubric_table, (cases, rubrics) = pair_index.rubric_table, pair_index.pairs
    kept = np.ones(len(rubric_table.rubric_keys), np.bool_)
    if scope.policies:
        kept &= np.isin(
            rubric_table.policies, [rubric_table.policy_by_key[key] for key in scope.policies]
        )
    if scope.rubrics:
        kept &= np.isin(
            np.arange(len(kept)), [rubric_table.rubric_by_key[key] for key in scope.rubrics]
        )
    by_case = pair_index.by_case if kept.all() else pair_index.by_case.keeping(kept[rubrics])
    if scope.grain == "case":
        positions = np.arange(len(by_case))
        return Units(by_case, positions, Groups(positions, np.arange(len(by_case) + 1)))
    owner = rubrics if scope.grain == "rubric" else rubric_table.policies[rubrics]
    pairs = by_case.members[np.argsort(owner[by_case.members], kind="stable")]
    starts = np.flatnonzero(np.diff(owner[pairs], prepend=-1) | np.diff(cases[pairs], prepend=-1))
    count = len(kept) if scope.grain == "rubric" else len(rubric_table.policy_keys)
    owners = Groups.sized(
        np.arange(len(starts)), np.bincount(owner[pairs[starts]], minlength=count)
    )
    return Units(Groups(pairs, np.append(starts, len(pairs))), cases[pairs[starts]], owners)


class Rows(NamedTuple):
    keys: list[str]
    units: Groups
    totals: Indexes
    """The number of Cases that each row is counted over, including those not applicable."""


def rows_of(pair_index: PairIndex, units: Units, group_by: GroupBy, population: Flags) -> Rows:
    """Every row of a grouping, in key order, each with its units among the population."""
    if group_by in ("case", "policy", "rubric"):
        rubric_table = pair_index.rubric_table
        keys = {"case": pair_index.case_index.keys, "policy": rubric_table.policy_keys}.get(
            group_by, rubric_table.rubric_keys
        )
        groups = units.owners
    else:
        facets = pair_index.case_index.facets[group_by]
        keys, groups = list(facets), Groups.listing(list(facets.values()))
    if not population.all():
        groups = groups.keeping(population[units.cases])
    whole = group_by in ("policy", "rubric")
    return Rows(keys, groups, np.full(len(groups), population.sum()) if whole else groups.sizes)


def one_row(population: Flags) -> Groups:
    return Groups.listing([np.flatnonzero(population)])
