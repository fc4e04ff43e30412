"""The number of Cases for each combination of facet values, laid out in rows and columns."""

import math
from collections.abc import Sequence
from itertools import islice, product

import numpy as np
from pydantic import Field

from app.domain.benchmarks.case_search import by_dimension
from app.domain.benchmarks.facets import FACET_KINDS, FacetFilter
from app.domain.coverage.reports import Axis, CoverageCounter, axes_of, why_uncountable
from app.domain.coverage.stories import AxisName, Requirement
from app.domain.errors import Invalid
from app.domain.model import Name, Params, Ref, Slug, View
from app.domain.paging import Paging

# A requirement has at most 20,000 combinations, so its shortest axis always fits.
MAX_COLUMNS = 150


class GridQuery(Paging):
    limit: int = Field(50, ge=1, le=200)
    """The most rows to return."""
    benchmark: Slug | None = None
    """Count the Cases of this Benchmark's next Version. The default is all the Project's."""
    rows: AxisName | None = None
    """The facet of the rows: `dimension:KEY`, `topic`, `topic_group`, `scenario` or `pattern`.
    Without it, the first two of `axes` are the rows and the columns."""
    columns: AxisName | None = None
    """The facet of the columns. Without it there is one column."""
    story: Ref | None = None
    """Lay out a requirement of this Story of the `benchmark`, in place of `rows` and `columns`."""
    requirement: Slug | None = None
    """The key of that requirement. The default is the Story's first."""


class FacetQuery(Params):
    """Facet values in a query. A Case must match each facet, and one value of it is enough."""

    dimension: list[str] = Field(default_factory=list)
    """A Dimension's value, as in `language=de`. It includes the narrower values."""
    topic: list[Name] = Field(default_factory=list)
    topic_group: list[Name] = Field(default_factory=list)
    scenario: list[Name] = Field(default_factory=list)
    pattern: list[Name] = Field(default_factory=list)

    def facets(self) -> FacetFilter:
        return FacetFilter.model_construct(
            dimensions=by_dimension(self.dimension),
            topics=self.topic,
            topic_groups=self.topic_group,
            scenarios=self.scenario,
            patterns=self.pattern,
        )


class CellQuery(FacetQuery, Paging):
    benchmark: Slug | None = None
    """List the Cases of this Benchmark's next Version. The default is all the Project's."""


class GridValue(View):
    value: str
    declared: bool


class GridCell(View):
    cases: int
    to_add: int | None
    """How many new Cases the requirement still needs here, or null if only removing others can
    meet it. Without a requirement, an empty cell needs one."""


class GridRow(View):
    values: list[GridValue]
    """The row's value of each of `row_axes`."""
    cases: int
    """The row's Cases, including those that fall in no column."""
    cells: list[GridCell]


class CoverageGrid(View):
    case_count: int
    axes: list[str]
    """The facets that are declared or that Cases carry, any of which can be rows or columns."""
    requirement: Requirement | None
    required: int
    """The number of Cases that each cell needs."""
    row_axes: list[str]
    row_count: int
    column_axis: str | None
    column_count: int
    columns: list[GridValue]
    """The first 150 values of `column_axis`."""
    cases_outside: int
    """The Cases that count but fall in no cell, because they lack one of the facets."""
    items: list[GridRow]
    next_cursor: str | None


def known_axes(counter: CoverageCounter) -> dict[str, Axis]:
    """Name every facet that has values: the declared ones first, then those only Cases carry."""
    axes: dict[str, Axis] = {}
    for kind in FACET_KINDS:
        for named in counter.ontology.meanings[kind] | counter.case_index.facets[kind]:
            dimension, _, value = named.partition("=") if kind == "dimension" else ("", "", named)
            axis = Axis(kind, dimension, [])
            axes.setdefault(axis.key, axis).values.append(value)
    # Topics are the most telling rows, and tend to have the most values.
    return dict(sorted(axes.items(), key=lambda item: item[0] != "topic"))


def lay_out(
    counter: CoverageCounter, query: GridQuery, requirement: Requirement | None
) -> CoverageGrid:
    known, total = known_axes(counter), len(counter.case_index)
    axes = _required_axes(counter, requirement) if requirement else _chosen_axes(known, query)
    row_axes, column = (axes[:-1], axes[-1]) if len(axes) > 1 else (axes, None)
    shown = [column._replace(values=column.values[:MAX_COLUMNS])] if column else []
    aim = requirement or Requirement(key="any")
    counted = counter.having(aim.where)
    inside = counter.case_index.having([axis.condition(axis.values) for axis in axes])

    def value_of(axis: Axis, value: str) -> GridValue:
        declared = counter.ontology.meanings[axis.kind]
        return GridValue(value=value, declared=axis.name(value) in declared)

    def row(values: Sequence[str]) -> GridRow:
        own = [*zip(row_axes, values, strict=True)]
        matching = counted & counter.case_index.having([axis.condition([v]) for axis, v in own])
        return GridRow(
            values=[value_of(axis, value) for axis, value in own],
            cases=int(np.count_nonzero(matching)),
            cells=[
                GridCell(
                    cases=cases, to_add=(lacking := aim.to_add(cases, total)) and max(lacking, 0)
                )
                for cases, _ in counter.combinations(matching, shown)
            ],
        )

    row_count = math.prod(len(axis.values) for axis in row_axes)
    window, cursor = query.window(row_count)
    rows = islice(product(*(axis.values for axis in row_axes)), window.start, window.stop)
    return CoverageGrid(
        case_count=total,
        axes=[*known],
        requirement=requirement,
        required=aim.required(total),
        row_axes=[axis.key for axis in row_axes],
        row_count=row_count,
        column_axis=column.key if column else None,
        column_count=len(column.values) if column else 1,
        columns=[value_of(axis, value) for axis in shown for value in axis.values],
        cases_outside=int(np.count_nonzero(counted & ~inside)),
        items=[row(values) for values in rows],
        next_cursor=cursor,
    )


def _required_axes(counter: CoverageCounter, requirement: Requirement) -> list[Axis]:
    axes = axes_of(requirement, counter.ontology)
    if reason := why_uncountable(requirement, axes):
        raise Invalid.at("requirement", "uncountable_requirement", reason)
    return sorted(axes, key=lambda axis: -len(axis.values))


def _chosen_axes(known: dict[str, Axis], query: GridQuery) -> list[Axis]:
    chosen = {name: key for name in ("rows", "columns") if (key := getattr(query, name))}
    for name, key in chosen.items():
        if key not in known:
            message = f"No value of {key!r} is declared, and no Case has one."
            raise Invalid.at(name, "unknown_key", message)
    usual = [key for key in known if key != query.columns][: 1 if query.columns else 2]
    keys = [*chosen.values()] if query.rows else [*usual, *chosen.values()]
    return [known[key] for key in dict.fromkeys(keys)]
