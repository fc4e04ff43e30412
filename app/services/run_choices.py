"""Runs to choose from, without the cost of scoring them."""

from app.domain.paging import Page
from app.domain.runs import Run, RunQuery
from app.domain.versions import Version
from app.services.runtime import Tx
from app.storage import runs

_NEWEST = RunQuery(limit=40)


async def newest_runs(tx: Tx, version: Version) -> Page[Run]:
    tx.actor.require("viewer", version.project, ("Benchmark Version", version.id))
    return await runs.page(tx, version.id, _NEWEST)
