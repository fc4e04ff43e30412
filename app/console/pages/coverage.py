"""The gaps in a Project's current Cases as a grid, and what can be done about one cell."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter
from pydantic import Field

from app.api.deps import ReadTx
from app.console.coverage_frame import case_form_for, pick_benchmark
from app.console.coverage_wording import by_axis
from app.console.deps import fields_as, require
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.coverage.grids import CellQuery, CoverageGrid, GridQuery, GridValue
from app.domain.coverage.reports import Coverage, CurrentCoverageQuery
from app.services.coverage import reports

router = APIRouter(route_class=PageRoute)
COVERAGE = "/console/projects/{project}/coverage"


class Cell(CellQuery):
    limit: int = Field(25, ge=1, le=100)


@router.get(COVERAGE, dependencies=[require("viewer")])
async def show_gaps(
    tx: ReadTx, project: str, query: Annotated[GridQuery, fields_as(GridQuery)]
) -> Screen:
    frame = await pick_benchmark(tx, project, query.benchmark)
    query = query.but(benchmark=frame["benchmark"] and frame["benchmark"].key)
    asked = CurrentCoverageQuery(benchmark=query.benchmark, limit=1)
    coverage = await reports.current_coverage(tx, project, asked)
    if not (query.story or query.rows or query.columns):
        query = _first_unmet(coverage, query)
    grid = await reports.coverage_grid(tx, project, query)
    columns = [grid.column_axis] if grid.column_axis else []
    return Screen(
        "coverage/gaps.html",
        coverage=coverage,
        grid=grid,
        query=query,
        cell_query=_shared_query(grid, query.benchmark),
        row_queries=[_query_for(grid.row_axes, row.values) for row in grid.items],
        column_queries=[_query_for(columns, [value]) for value in grid.columns] or [""],
        **frame,
    )


@router.get(f"{COVERAGE}/cell", dependencies=[require("viewer")])
async def show_cell(tx: ReadTx, project: str, query: Annotated[Cell, fields_as(Cell)]) -> Screen:
    frame = await pick_benchmark(tx, project, query.benchmark)
    cases = await reports.list_cell_cases(tx, project, query)
    case_form = await case_form_for(tx, project, query)
    return Screen("coverage/cell.html", cases=cases, query=query, case_form=case_form, **frame)


def _first_unmet(coverage: Coverage, query: GridQuery) -> GridQuery:
    for story in coverage.stories:
        for requirement in story.requirements:
            if requirement.outcome == "not_met":
                return query.but(story=story.key, requirement=requirement.key)
    return query


def _parameter(axis: str, value: str) -> tuple[str, str]:
    kind, _, dimension = axis.partition(":")
    return kind, f"{dimension}={value}" if dimension else value


def _shared_query(grid: CoverageGrid, benchmark: str | None) -> str:
    """Encode what every cell's link holds. Each row and column is encoded once too."""
    where = by_axis(grid.requirement.where) if grid.requirement else {}
    fixed = [axis for axis in where if axis not in (*grid.row_axes, grid.column_axis)]
    conditions = [_parameter(axis, value) for axis in fixed for value in where[axis]]
    return urlencode([("benchmark", benchmark or ""), *conditions])


def _query_for(axes: list[str], values: list[GridValue]) -> str:
    own = zip(axes, values, strict=True)
    return "".join(f"&{urlencode([_parameter(axis, each.value)])}" for axis, each in own)
