"""What the pages under Coverage share: the Benchmark, and the way to a new Case."""

from typing import Any

from app.console.editing import may_edit
from app.console.rendering import url
from app.domain.access.projects import ArchiveQuery, Benchmark
from app.domain.benchmarks.facets import TOPIC_GROUPS, dimension_value
from app.domain.coverage.grids import FacetQuery
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import benchmarks


async def pick_benchmark(tx: Tx, project: str, key: str | None) -> dict[str, Any]:
    """Return a page's `benchmarks`, and as `benchmark` the one asked for, or else the first."""
    offered = (await benchmarks.page(tx, project, ArchiveQuery(limit=1000))).items
    chosen: Benchmark | None = next(iter(offered), None)
    if key:
        chosen = await benchmarks.get(tx, project, key)
    editable = await may_edit(tx, project, chosen.key if chosen else None)
    return {"benchmarks": offered, "benchmark": chosen, "editable": editable}


async def case_form_for(tx: Tx, project: str, cell: FacetQuery) -> str:
    """Link to the form of a new Case, with the facets that put it in this cell."""
    topics = cell.topic[:1]
    for key in cell.topic_group[:1]:
        if group := await assets.find(tx, project, TOPIC_GROUPS, key, "approved"):
            shared = [topic for topic in cell.topic if topic in group.topics]
            topics = shared[:1] or topics + group.topics[:1]
    dimensions = cell.facets().dimensions.items()
    return url(
        f"/console/projects/{project}/cases/new",
        topic=topics,
        scenario=cell.scenario[:1],
        pattern=cell.pattern[:1],
        dimension=[dimension_value(key, values[0]) for key, values in dimensions],
    )
