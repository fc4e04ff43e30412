"""Bringing a database's schema up to this release's."""

import asyncpg
import sqlalchemy as sa

from app.bundled import bundled

MIGRATIONS = bundled("migrations")


class SchemaError(Exception):
    pass


async def is_current(url: str) -> bool:
    """Whether the schema is this release's. It refuses one that a later release has made."""
    # Revisions are numbered in their file names, which spares a start the import of Alembic.
    known = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))
    connection = await asyncpg.connect(url, timeout=10)
    try:
        revision = await connection.fetchval("SELECT version_num FROM alembic_version")
    except asyncpg.UndefinedTableError:
        return False
    finally:
        await connection.close()
    if revision is not None and revision not in known:
        raise SchemaError(
            f"The database has schema {revision}, which is newer than this release's {known[-1]}. "
            "Upgrade Trialbook, or restore a backup that this release made."
        )
    return bool(revision == known[-1])


async def migrate(url: str) -> None:
    if await is_current(url):
        return
    from alembic import command
    from alembic.config import Config
    from sqlalchemy.ext.asyncio import create_async_engine

    def upgrade(connection: sa.Connection) -> None:
        # Processes that start together take turns, and the later ones find nothing to do.
        connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtextextended('migrate', 0))"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")

    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url)
    )
    try:
        async with engine.begin() as connection:
            await connection.run_sync(upgrade)
    finally:
        await engine.dispose()
