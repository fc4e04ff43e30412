"""The Results matrix: rows of a Version against columns of results."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self
from urllib.parse import urlencode

import numpy as np
from pydantic import Field

from app.domain.benchmarks.layout import Layout
from app.domain.errors import Invalid
from app.domain.evaluation.outcomes import OUTCOMES, Outcome
from app.domain.groups import Flags, Floats, Indexes
from app.domain.model import Json, Ref, View
from app.domain.paging import Paging, bad_cursor, cursor_at
from app.domain.scores.columns import Column, ColumnHead
from app.domain.scores.scoring import Scores
from app.domain.scores.slices import GroupBy, Rows, Slice, Units, narrowed, one_row, rows_of
from app.domain.scores.summaries import Summary, mean_scores, summarize

Sort = Literal["key", "-key", "score", "-score", "delta", "-delta"]


class MatrixFilter(Slice):
    outcome: list[Outcome] = Field(default_factory=list)
    """Cases with one of these outcomes."""
    gained: bool = False
    """Cases that score higher than in the first column."""
    regressed: bool = False
    """Cases that score lower than in the first column."""
    flaky: bool = False
    """Cases that pass in some of a Run's Trials and fail in others."""
    focus: Ref | None = None
    """The column that these filters and the sort look at. By default the filters take any
    column, and the sort takes the last."""


class MatrixQuery(Paging, MatrixFilter):
    runs: list[Ref] = Field(default_factory=list)
    """The columns, in order: ids of Runs, or of single Trials. The default is the newest
    representative Runs."""
    group_by: GroupBy = "case"
    sort: Sort = "key"
    """`delta` is the change from the first column. Rows with no score come last."""

    @property
    def filter(self) -> dict[str, Json]:
        return self.model_dump(include=set(MatrixFilter.model_fields), exclude_defaults=True)


class MatrixColumn(ColumnHead):
    summary: Summary
    """Over the filtered population."""
    overall: Summary
    """Over the whole Version."""


class MatrixRow(View):
    key: str
    case_id: str | None
    link: str
    """The Case's results in these columns or, for a group, the matrix of its Cases."""
    cells: list[Summary]
    """In the order of the columns."""


class Population(View):
    total: int
    filtered: int

    @classmethod
    def marked(cls, cases: Flags) -> Self:
        return cls(total=len(cases), filtered=int(np.count_nonzero(cases)))


class Matrix(View):
    version_id: str
    group_by: GroupBy
    filter: dict[str, Json]
    population: Population
    columns: list[MatrixColumn]
    omitted_runs: int
    """Representative Runs that the default columns had no room for."""
    row_count: int
    items: list[MatrixRow]
    next_cursor: str | None


class ScoredColumn(NamedTuple):
    column: Column
    overall: Summary
    cases: Scores
    """By Case, over the Rubrics that the filter keeps."""
    units: Scores
    """At the grain of the rows."""


def build_matrix(
    layout: Layout,
    query: MatrixQuery,
    units: Units,
    columns: Sequence[ScoredColumn],
    moves: Sequence[Floats],
    omitted: int,
) -> Matrix:
    """`moves` has each focused column's change by Case from the first, if a filter needs it."""
    focused = [c for c in columns if query.focus in (None, c.column.id)]
    if query.focus and not focused:
        raise Invalid.at("focus", "unknown_column", "`focus` must be the id of one of the columns.")
    population = _population(layout, query, units, columns, focused, moves)
    rows = rows_of(layout, units, query.group_by, population)
    shown = np.flatnonzero(rows.units.sizes)
    page, cursor = _page(query, shown, _ranks(query, rows, columns, focused))
    page_units = rows.units.take(page)
    cells = [summarize(column.units, page_units, rows.totals[page]) for column in columns]

    filter_, matrix = query.filter, f"/v1/benchmark-versions/{layout.version.id}/matrix"
    runs_query = urlencode({"runs": [column.column.id for column in columns]}, True)

    def row(index: int, cells: list[Summary]) -> MatrixRow:
        key = rows.keys[index]
        if query.group_by == "case":
            case_id, link = layout.roster.ids[index], case_link(layout, index, runs_query)
            return MatrixRow(key=key, case_id=case_id, link=link, cells=cells)
        link = f"{matrix}?{runs_query}&{urlencode(narrowed(filter_, query.group_by, key), True)}"
        return MatrixRow(key=key, case_id=None, link=link, cells=cells)

    return Matrix(
        version_id=layout.version.id,
        group_by=query.group_by,
        filter=filter_,
        population=Population.marked(population),
        columns=[matrix_column(column, population if filter_ else None) for column in columns],
        omitted_runs=omitted,
        row_count=len(shown),
        items=[row(index, rest) for index, *rest in zip(page.tolist(), *cells, strict=True)],
        next_cursor=cursor,
    )


def case_link(layout: Layout, position: int, runs_query: str) -> str:
    case_id = layout.roster.ids[position]
    return f"/v1/benchmark-versions/{layout.version.id}/cases/{case_id}?{runs_query}"


def matrix_column(column: ScoredColumn, population: Flags | None = None) -> MatrixColumn:
    """A column's head, with its summary over a filtered population or else over the whole."""
    overall = column.overall
    summary = overall if population is None else summarize(column.cases, one_row(population))[0]
    return MatrixColumn(**dict(column.column.head()), summary=summary, overall=overall)


def _population(
    layout: Layout,
    query: MatrixQuery,
    units: Units,
    columns: Sequence[ScoredColumn],
    focused: Sequence[ScoredColumn],
    moves: Sequence[Floats],
) -> Flags:
    population = query.cases(layout)

    def keep(matches: list[Flags]) -> None:
        np.logical_and(population, np.any(matches, axis=0), out=population)

    if query.policy or query.rubric:
        keep([units.reach(len(population))])
    if query.outcome:
        wanted = np.array([outcome in query.outcome for outcome in OUTCOMES])
        keep([wanted[column.cases.outcome] for column in focused])
    if query.flaky:
        keep([column.cases.flaky for column in focused])
    for name, sign in (("gained", 1), ("regressed", -1)):
        if getattr(query, name):
            _require_two(columns, name)
            keep([sign * move > 0 for move in moves])
    return population


def _require_two(columns: Sequence[ScoredColumn], field: str) -> None:
    if len(columns) < 2:
        message = "This compares with the first column, so it needs two. Name them in `runs`."
        raise Invalid.at(field, "needs_two_columns", message)


def _ranks(
    query: MatrixQuery, rows: Rows, columns: Sequence[ScoredColumn], focused: Sequence[ScoredColumn]
) -> Floats:
    by = query.sort.lstrip("-")
    if by == "delta":
        _require_two(columns, "sort")
    if by == "key" or not focused:
        ranks = np.arange(len(rows.keys), dtype=np.float64)
    else:
        ranks = mean_scores(focused[-1].units, rows.units)
        if by == "delta":
            ranks -= mean_scores(columns[0].units, rows.units)
    return np.nan_to_num(-ranks if query.sort.startswith("-") else ranks, nan=1e300)


def _page(query: MatrixQuery, shown: Indexes, ranks: Floats) -> tuple[Indexes, str | None]:
    # The cursor is a place in the order, not an offset, so rows that change move no others.
    match query.after(list):
        case None:
            pass
        case [query.group_by, query.sort, float(rank), int(row)]:
            shown = shown[(ranks[shown] > rank) | ((ranks[shown] == rank) & (shown > row))]
        case _:
            raise bad_cursor()
    page = shown[np.argsort(ranks[shown], kind="stable")[: query.limit]]
    if len(page) == len(shown):
        return page, None
    return page, cursor_at([query.group_by, query.sort, float(ranks[page[-1]]), int(page[-1])])
