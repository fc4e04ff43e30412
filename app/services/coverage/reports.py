"""The coverage of a Snapshot."""

import asyncio

from app.domain.coverage.reports import CoverageCounter, CoverageQuery, CoverageReport
from app.services.benchmarks.snapshots import case_index_of, get_snapshot
from app.services.coverage.ontology import current_ontology
from app.services.coverage.stories import get_story, stories_in_force
from app.services.runtime import Tx


async def report_coverage(tx: Tx, snapshot_id: str, query: CoverageQuery) -> CoverageReport:
    snapshot = await get_snapshot(tx, snapshot_id)
    project, benchmark = snapshot.project, snapshot.benchmark
    if query.story:
        stories = [await get_story(tx, project, benchmark, query.story)]
    else:
        stories = await stories_in_force(tx, project, benchmark)
    case_index, ontology = await case_index_of(tx, snapshot), await current_ontology(tx, project)
    return await asyncio.to_thread(
        lambda: CoverageCounter(case_index, ontology, query.limit).report(snapshot.id, stories)
    )
