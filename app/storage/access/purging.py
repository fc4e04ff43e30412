"""Removing every row of a Project, from whatever tables there are."""

import asyncio

import sqlalchemy as sa

from app.domain.errors import NotFound, Unavailable
from app.storage import assets
from app.storage.database import Db
from app.storage.outages import LOCK_NOT_AVAILABLE, sqlstate
from app.storage.schema import metadata
from app.storage.tables.access import idempotency_keys, projects
from app.storage.tables.runs import trials
from app.storage.tables.work import jobs

_ATTEMPTS = 50


async def purge(db: Db, project: str) -> None:
    await db.execute(sa.text("SET LOCAL trialbook.purging = 'on'"))
    # Writers take these locks in other orders. The purge lets go and tries again well before
    # PostgreSQL would look for a deadlock, and fail one of them.
    await db.execute(sa.text("SET LOCAL lock_timeout = '200ms'"))
    # Each deleted row is looked up in the tables that refer to it. One fresh plan serves them all.
    await db.execute(sa.text("SET LOCAL plan_cache_mode = auto"))
    await db.execute(sa.text("DISCARD PLANS"))
    for _ in range(_ATTEMPTS):
        try:
            async with db.connection.begin_nested():
                await _lock_out_writers(db, project)
                await _delete(db, project)
                return
        except sa.exc.DBAPIError as error:
            if sqlstate(error) != LOCK_NOT_AVAILABLE:
                raise
            await asyncio.sleep(0.1)
    detail = "The Project is being written to without pause. Archive it, then purge it again."
    raise Unavailable("project_busy", detail)


async def _lock_out_writers(db: Db, project: str) -> None:
    """Bulk tables have no foreign keys, but whoever writes to one holds one of these locks."""
    await assets.lock(db, project)
    lock_trials = sa.select(trials.c.id).filter_by(project=project).with_for_update()
    await db.execute(lock_trials)
    if not await db.scalar(sa.select(projects.c.key).filter_by(key=project).with_for_update()):
        raise NotFound("Project", project)
    # More Trials may have been created meanwhile.
    await db.execute(lock_trials)
    await db.execute(jobs.delete().filter_by(project=project))


async def _delete(db: Db, project: str) -> None:
    tables = metadata.sorted_tables[::-1]
    its_trials = sa.select(trials.c.id).filter_by(project=project)
    for table in tables:
        if "trial_id" in table.c and "project" not in table.c:
            await db.execute(table.delete().where(table.c.trial_id.in_(its_trials)))
    for table in tables:
        if "project" in table.c:
            await db.execute(table.delete().filter_by(project=project))
    # The key that created the Project belongs to none, but shares its transaction's time.
    created_at = sa.select(projects.c.created_at).filter_by(key=project).scalar_subquery()
    await db.execute(idempotency_keys.delete().filter_by(project="", created_at=created_at))
    await db.execute(projects.delete().filter_by(key=project))
