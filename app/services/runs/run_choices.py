"""Runs to choose from, without the cost of scoring them."""

from functools import partial

from app.domain.benchmarks.versions import Version
from app.domain.paging import Page
from app.domain.runs.runs import Run, RunQuery
from app.services.benchmarks.versions import get_version
from app.services.runs.columns import cached_view
from app.services.runtime import Tx
from app.storage.runs import runs

_NEWEST = RunQuery(limit=40, from_goal=False)


async def newest_runs(tx: Tx, version: Version) -> Page[Run]:
    """List the newest Runs, except Goals', which are many and cover only some of the Cases."""
    key = ("newest runs", version.id, await runs.count(tx, version.id))
    load = partial(runs.page, tx, version.id, _NEWEST)
    return await cached_view(tx, key, load, lambda page: 5 * len(page.model_dump_json()))


async def has_goal_runs(tx: Tx, version_id: str) -> bool:
    await get_version(tx, version_id)
    return bool((await runs.page(tx, version_id, RunQuery(limit=1, from_goal=True))).items)
