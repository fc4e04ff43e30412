"""The coverage of a Snapshot, and of the Cases as they are now."""

import asyncio

import numpy as np

from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.coverage.grids import CellQuery, CoverageGrid, GridQuery, lay_out
from app.domain.coverage.reports import (
    CellCases,
    Coverage,
    CoverageCounter,
    CoverageQuery,
    CoverageReport,
    CurrentCoverageQuery,
)
from app.domain.coverage.stories import StoryVersion
from app.domain.errors import Invalid, NotFound
from app.services.benchmarks.case_search import current_cases
from app.services.benchmarks.snapshots import case_index_of, get_snapshot
from app.services.coverage.ontology import current_ontology
from app.services.coverage.stories import get_story, stories_in_force
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import benchmarks


async def report_coverage(tx: Tx, snapshot_id: str, query: CoverageQuery) -> CoverageReport:
    snapshot = await get_snapshot(tx, snapshot_id)
    stories = await _stories(tx, snapshot.project, snapshot.benchmark, query.story)
    counter = await _counter(tx, snapshot.project, await case_index_of(tx, snapshot))
    coverage = await asyncio.to_thread(counter.report, stories, query.limit)
    return CoverageReport.of(coverage, snapshot_id=snapshot.id)


async def current_coverage(tx: Tx, project: str, query: CurrentCoverageQuery) -> Coverage:
    counter = await current_counter(tx, project, query.benchmark)
    stories = await _stories(tx, project, query.benchmark, query.story)
    return await asyncio.to_thread(counter.report, stories, query.limit)


async def coverage_grid(tx: Tx, project: str, query: GridQuery) -> CoverageGrid:
    counter, requirement = await current_counter(tx, project, query.benchmark), None
    if query.story:
        (story,) = await _stories(tx, project, query.benchmark, query.story)
        named = (each for each in story.requirements if query.requirement in (None, each.key))
        if (requirement := next(named, None)) is None:
            raise NotFound("requirement", query.requirement)
    return await asyncio.to_thread(lay_out, counter, query, requirement)


async def list_cell_cases(tx: Tx, project: str, query: CellQuery) -> CellCases:
    counter = await current_counter(tx, project, query.benchmark)
    positions = np.flatnonzero(counter.having(query.facets()))
    window, cursor = query.window(len(positions))
    ids = [counter.case_index.ids[positions[row]] for row in window]
    items = await assets.revisions(tx, CASES, ids)
    return CellCases(total=len(positions), items=items, next_cursor=cursor)


async def current_counter(tx: Tx, project: str, benchmark: str | None = None) -> CoverageCounter:
    if benchmark:
        await benchmarks.get(tx, project, benchmark)
    return await _counter(tx, project, await current_cases(tx, project, benchmark))


async def _counter(tx: Tx, project: str, case_index: CaseIndex) -> CoverageCounter:
    return await asyncio.to_thread(CoverageCounter, case_index, await current_ontology(tx, project))


async def _stories(
    tx: Tx, project: str, benchmark: str | None, ref: str | None
) -> list[StoryVersion]:
    if benchmark and ref:
        return [await get_story(tx, project, benchmark, ref)]
    if ref:
        raise Invalid.at("benchmark", "missing", "A Story belongs to a Benchmark. Name it too.")
    return await stories_in_force(tx, project, benchmark) if benchmark else []
