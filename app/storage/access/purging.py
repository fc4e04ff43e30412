"""Removing every row of a Project, from whatever tables there are."""

import asyncio

import asyncpg
import sqlalchemy as sa

from app.domain.errors import NotFound, Unavailable
from app.storage import assets
from app.storage.database import Db
from app.storage.tables import all_tables
from app.storage.tables.runs import trials

_ATTEMPTS = 50


async def purge(db: Db, project: str) -> None:
    await db.execute("SET LOCAL trialbook.purging = 'on'")
    # Writers take these locks in other orders. The purge lets go and tries again well before
    # PostgreSQL would look for a deadlock, and fail one of them.
    await db.execute("SET LOCAL lock_timeout = '200ms'")
    for _ in range(_ATTEMPTS):
        try:
            async with db.connection.transaction():
                await _shut_out_writers(db, project)
                await _delete(db, project)
                return
        except asyncpg.LockNotAvailableError:
            await asyncio.sleep(0.1)
    detail = "The Project is being written to without pause. Archive it, then purge it again."
    raise Unavailable("project_busy", detail)


async def _shut_out_writers(db: Db, project: str) -> None:
    """Bulk tables have no foreign keys, but whoever writes to one holds one of these."""
    await assets.lock(db, project)
    lock_trials = "SELECT FROM trials WHERE project = $1 FOR UPDATE"
    await db.execute(lock_trials, project)
    if not await db.value("SELECT true FROM projects WHERE key = $1 FOR UPDATE", project):
        raise NotFound("Project", project)
    # Again, for Trials that were created meanwhile.
    await db.execute(lock_trials, project)
    await db.execute("DELETE FROM jobs WHERE project = $1", project)


async def _delete(db: Db, project: str) -> None:
    tables = all_tables().sorted_tables[::-1]
    its_trials = sa.select(trials.c.id).filter_by(project=project)
    for table in tables:
        if "trial_id" in table.c and "project" not in table.c:
            await db.execute(table.delete().where(table.c.trial_id.in_(its_trials)))
    for table in tables:
        if "project" in table.c:
            await db.execute(table.delete().filter_by(project=project))
    # The key that created the Project belongs to none, but shares its transaction's time.
    await db.execute(
        """DELETE FROM idempotency_keys
           WHERE project = '' AND created_at = (SELECT created_at FROM projects WHERE key = $1)""",
        project,
    )
    await db.execute("DELETE FROM projects WHERE key = $1", project)
