"""Run Groups."""

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.harnesses.run_groups import RunGroup, RunGroupQuery
from app.domain.paging import Page
from app.storage import notifications
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.runs.runs import FROM_GOAL
from app.storage.tables.harnesses import run_groups

_SELECT = sa.select(*(run_groups.c[name] for name in RunGroup.model_fields))


async def add(db: Db, group: RunGroup, positions: list[int] | None, worlds: dict[str, str]) -> None:
    await db.execute(run_groups.insert().values(dict(group, positions=positions, worlds=worlds)))


async def get(db: Db, group_id: str, *, lock: bool = False) -> RunGroup:
    """Whatever changes a Run Group or its Trials takes its lock first."""
    select = _SELECT.filter_by(id=group_id)
    if lock:
        select = select.with_for_update(key_share=True)
    if row := (await db.execute(select)).mappings().first():
        return RunGroup.of(row)
    raise NotFound("Run Group", group_id)


async def positions(db: Db, group_id: str) -> list[int] | None:
    """Read the positions of its chosen Cases, or None when it executes all."""
    found: list[int] | None = await db.scalar(
        sa.select(run_groups.c.positions).filter_by(id=group_id)
    )
    return found


async def worlds(db: Db, group_id: str) -> dict[str, str]:
    found: dict[str, str] = await db.scalar(sa.select(run_groups.c.worlds).filter_by(id=group_id))
    return found


async def save(db: Db, group: RunGroup) -> None:
    changes = {"state": group.state, "cause": group.cause, "spent": group.spent}
    await db.execute(run_groups.update().filter_by(id=group.id).values(changes))
    if group.state != "running":
        await notifications.notify(db, group.id)


async def page(db: Db, version_id: str, query: RunGroupQuery) -> Page[RunGroup]:
    select = _SELECT.filter_by(version_id=version_id)
    if query.from_goal is not None:
        select = select.where(FROM_GOAL.is_(query.from_goal))
    return await paginate(db, RunGroup.of, select, run_groups.c.id, query, newest_first=True)
