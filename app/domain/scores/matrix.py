"""The Results matrix: rows of a Version against columns of results."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self
from urllib.parse import urlencode

import numpy as np
from pydantic import Field

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Invalid
from app.domain.evaluation.outcomes import FAIL, OUTCOMES, PASS, Outcome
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
    """Keep the Cases that have one of these outcomes."""
    gained: bool = False
    """Keep the Cases that score higher than in the first column."""
    regressed: bool = False
    """Keep the Cases that score lower than in the first column."""
    flaky: bool = False
    """Keep the Cases that pass in some of a Run's Trials and fail in others."""
    focus: Ref | None = None
    """The id of the column that `outcome`, `gained`, `regressed`, `flaky` and the sort look at. By
    default the filters take any column, and the sort takes the last."""
    wrong_in: Ref | None = None
    """Keep the Cases that fail in the column with this id. An unknown outcome is no failure."""
    right_in: Ref | None = None
    """Keep the Cases that pass in the column with this id."""


class MatrixQuery(Paging, MatrixFilter):
    runs: list[Ref] = Field(default_factory=list)
    """The columns, in order: ids of Runs, or of single Trials. The default is the newest
    representative Runs."""
    group_by: GroupBy = "case"
    sort: Sort = "key"
    """The rows' order. `delta` is the change from the first column. Unscored rows come last."""

    @property
    def filter(self) -> dict[str, Json]:
        return self.model_dump(include=set(MatrixFilter.model_fields), exclude_defaults=True)

    def with_columns(self, runs: list[str]) -> Self:
        """The same view of these columns, without the filters and the sort that need others."""
        changes: dict[str, Json] = {"runs": runs, "cursor": None}
        # Each of these would mean something else without its column, or without the other half.
        if self.focus not in (None, *runs):
            changes["focus"] = None
        # The baseline never differs from itself, which would read as no regressions.
        if (self.gained or self.regressed) and self.focus in runs[:1]:
            changes["focus"] = None
        if not {self.wrong_in, self.right_in} <= {None, *runs}:
            changes |= {"wrong_in": None, "right_in": None}
        if len(set(runs)) < 2:
            changes |= {"gained": False, "regressed": False}
            if self.sort.endswith("delta"):
                changes["sort"] = "key"
        return self.but(**changes)


class MatrixColumn(ColumnHead):
    summary: Summary
    """The column's summary over the Cases that the filter keeps."""
    overall: Summary
    """The column's summary over the whole Version."""


class MatrixRow(View):
    key: str
    case_id: str | None
    link: str
    """The path of the Case's results in these columns or, for a group, of its Cases' matrix."""
    cells: list[Summary]
    """The row's summary in each column, in the order of the columns."""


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
    """The number of representative Runs that did not fit in the default columns."""
    row_count: int
    items: list[MatrixRow]
    next_cursor: str | None


class ScoredColumn(NamedTuple):
    column: Column
    overall: Summary
    cases: Scores
    """The scores by Case, over the Rubrics that the filter keeps."""
    units: Scores
    """The scores by Case, Policy or Rubric, as the rows are grouped."""


class Scored(NamedTuple):
    """What a matrix is made from."""

    units: Units
    columns: Sequence[ScoredColumn]
    moves: Sequence[Floats]
    """Each focused column's change by Case from the first, if a filter needs it."""


class Neighbours(NamedTuple):
    """Where a Case stands among the rows of a matrix."""

    listed: bool
    """Whether the filter keeps the Case."""
    place: int
    """The number of rows before the Case."""
    total: int
    previous_id: str | None
    next_id: str | None
    cursor: str | None
    """The cursor of the page that holds the Case's row."""


def _arrange(
    pair_index: PairIndex, query: MatrixQuery, scored: Scored
) -> tuple[Flags, Rows, Floats]:
    """The Cases that the filter keeps, their rows, and what the rows are sorted by."""
    units, columns, moves = scored
    focused = [_named(columns, query.focus, "focus")] if query.focus else columns
    population = _population(pair_index, query, units, columns, focused, moves)
    rows = rows_of(pair_index, units, query.group_by, population)
    return population, rows, _ranks(query, rows, columns, focused)


def _named(columns: Sequence[ScoredColumn], column_id: str, field: str) -> ScoredColumn:
    if found := next((c for c in columns if c.column.id == column_id), None):
        return found
    raise Invalid.at(field, "unknown_column", f"`{field}` must be the id of one of the columns.")


def find_neighbours(
    pair_index: PairIndex, query: MatrixQuery, scored: Scored, position: int, place: int | None
) -> Neighbours:
    """Find a Case's neighbours. `place` is its row before a correction moved or hid it."""
    population, rows, ranks = _arrange(pair_index, query, scored)
    order = np.argsort(ranks, kind="stable")
    order = order[(rows.units.sizes[order] > 0) | (order == position)]
    others = order[order != position]
    place = min(int(np.argmax(order == position)) if place is None else place, len(others))
    listed = bool(population[position])
    start = min(place, max(len(others) + listed - 1, 0)) // query.limit * query.limit
    return Neighbours(
        listed=listed,
        place=place,
        total=len(others) + listed,
        previous_id=pair_index.case_index.ids[others[place - 1]] if place else None,
        next_id=pair_index.case_index.ids[others[place]] if place < len(others) else None,
        cursor=_cursor_after(query, ranks, others[start - 1]) if start else None,
    )


def build_matrix(pair_index: PairIndex, query: MatrixQuery, scored: Scored, omitted: int) -> Matrix:
    columns = scored.columns
    population, rows, ranks = _arrange(pair_index, query, scored)
    shown = np.flatnonzero(rows.units.sizes)
    page, cursor = _page(query, shown, ranks)
    page_units = rows.units.take(page)
    cells = [summarize(column.units, page_units, rows.totals[page]) for column in columns]

    filter_, matrix = query.filter, f"/v1/benchmark-versions/{pair_index.version.id}/matrix"
    runs_query = urlencode({"runs": [column.column.id for column in columns]}, True)

    def row(index: int, cells: list[Summary]) -> MatrixRow:
        key = rows.keys[index]
        if query.group_by == "case":
            case_id, link = (
                pair_index.case_index.ids[index],
                case_link(pair_index, index, runs_query),
            )
            return MatrixRow(key=key, case_id=case_id, link=link, cells=cells)
        link = f"{matrix}?{runs_query}&{urlencode(narrowed(filter_, query.group_by, key), True)}"
        return MatrixRow(key=key, case_id=None, link=link, cells=cells)

    return Matrix(
        version_id=pair_index.version.id,
        group_by=query.group_by,
        filter=filter_,
        population=Population.marked(population),
        columns=[matrix_column(column, population if filter_ else None) for column in columns],
        omitted_runs=omitted,
        row_count=len(shown),
        items=[row(index, rest) for index, *rest in zip(page.tolist(), *cells, strict=True)],
        next_cursor=cursor,
    )


def case_link(pair_index: PairIndex, position: int, runs_query: str) -> str:
    case_id = pair_index.case_index.ids[position]
    return f"/v1/benchmark-versions/{pair_index.version.id}/cases/{case_id}?{runs_query}"


def matrix_column(column: ScoredColumn, population: Flags | None = None) -> MatrixColumn:
    """A column's head, with its summary over a filtered population or else over the whole."""
    overall = column.overall
    summary = overall if population is None else summarize(column.cases, one_row(population))[0]
    return MatrixColumn(**dict(column.column.head()), summary=summary, overall=overall)


def _population(
    pair_index: PairIndex,
    query: MatrixQuery,
    units: Units,
    columns: Sequence[ScoredColumn],
    focused: Sequence[ScoredColumn],
    moves: Sequence[Floats],
) -> Flags:
    population = query.cases(pair_index)

    def keep(matches: list[Flags]) -> None:
        np.logical_and(population, np.any(matches, axis=0), out=population)

    if query.policy or query.rubric:
        keep([units.reach(len(population))])
    if query.outcome:
        wanted = np.array([outcome in query.outcome for outcome in OUTCOMES])
        keep([wanted[column.cases.outcome] for column in focused])
    if query.flaky:
        keep([column.cases.flaky for column in focused])
    for name, outcome in (("wrong_in", FAIL), ("right_in", PASS)):
        if column_id := getattr(query, name):
            keep([_named(columns, column_id, name).cases.outcome == outcome])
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
    return page, _cursor_after(query, ranks, page[-1])


def _cursor_after(query: MatrixQuery, ranks: Floats, row: int) -> str:
    return cursor_at([query.group_by, query.sort, float(ranks[row]), int(row)])
