"""Run Groups."""

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.harnesses.run_groups import RunGroup, RunGroupQuery
from app.domain.paging import Page
from app.storage import notifications
from app.storage.database import Db
from app.storage.runs.runs import FROM_GOAL
from app.storage.tables.harnesses import run_groups

_COLUMNS = ", ".join(RunGroup.model_fields)


async def add(db: Db, group: RunGroup, positions: list[int] | None, worlds: dict[str, str]) -> None:
    await db.execute(run_groups.insert().values(dict(group, positions=positions, worlds=worlds)))


async def get(db: Db, group_id: str, locking: str = "") -> RunGroup:
    if row := await db.row(f"SELECT {_COLUMNS} FROM run_groups WHERE id = $1 {locking}", group_id):
        return RunGroup.of(row)
    raise NotFound("Run Group", group_id)


async def lock(db: Db, group_id: str) -> RunGroup:
    """Whatever changes a Run Group or its Trials takes this first."""
    return await get(db, group_id, "FOR NO KEY UPDATE")


async def positions(db: Db, group_id: str) -> list[int] | None:
    """Of its chosen Cases, or None when it executes all."""
    found: list[int] | None = await db.value(
        "SELECT positions FROM run_groups WHERE id = $1", group_id
    )
    return found


async def worlds(db: Db, group_id: str) -> dict[str, str]:
    found: dict[str, str] = await db.value("SELECT worlds FROM run_groups WHERE id = $1", group_id)
    return found


async def save(db: Db, group: RunGroup) -> None:
    await db.execute(
        "UPDATE run_groups SET state = $2, cause = $3, spent = $4 WHERE id = $1",
        *(group.id, group.state, group.cause, group.spent),
    )
    if group.state != "running":
        await notifications.notify(db, group.id)


async def page(db: Db, version_id: str, query: RunGroupQuery) -> Page[RunGroup]:
    columns = (run_groups.c[name] for name in RunGroup.model_fields)
    select = sa.select(*columns).filter_by(version_id=version_id)
    if query.from_goal is not None:
        select = select.where(FROM_GOAL.is_(query.from_goal))
    return await db.page(RunGroup, select, run_groups.c.id, query, newest_first=True)
