"""What the pages under Coverage share: whether they may be edited, and for which Benchmark."""

from typing import Any

from app.domain.access.projects import ArchiveQuery, Benchmark
from app.services.runtime import Tx
from app.storage.access import projects
from app.storage.benchmarks import benchmarks


async def may_edit(tx: Tx, project: str) -> bool:
    return tx.actor.can("editor", project) and not (await projects.get(tx, project)).archived


async def pick_benchmark(tx: Tx, project: str, key: str | None) -> dict[str, Any]:
    """Return a page's `benchmarks`, and as `benchmark` the one asked for, or else the first."""
    offered = (await benchmarks.page(tx, project, ArchiveQuery(limit=1000))).items
    chosen: Benchmark | None = next(iter(offered), None)
    if key:
        chosen = await benchmarks.get(tx, project, key)
    editable = await may_edit(tx, project) and not (chosen and chosen.archived)
    return {"benchmarks": offered, "benchmark": chosen, "editable": editable}
