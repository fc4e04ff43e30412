"""Bringing a database's schema up to this release's."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from app.bundled import bundled
from app.domain.errors import DatabaseFull, DatabaseReadOnly
from app.storage.engine import create_engine
from app.storage.outages import DRIVER_ERRORS, outage_of, sqlstate
from app.storage.urls import UrlError

MIGRATIONS = bundled("migrations")

_UNUSABLE = "Cannot use the database (TRIALBOOK_DATABASE_URL):"
_UNREACHABLE = "Check that PostgreSQL is running, and the URL's host, port and `sslmode`."
_ADVICE = {
    "28000": "Check the URL's user, and that pg_hba.conf admits it from this machine.",
    "28P01": "Check the URL's user and password.",
    "3D000": "Create it, with the URL's user as its owner.",
    "42501": "Make the URL's user the owner of the database and its tables.",
}


class MigrationError(Exception):
    """The database cannot be used. The message tells the operator why."""


async def migrate(url: str) -> None:
    """Upgrade the schema. One that is current is only read, so the database may be read-only.

    Raises DatabaseReadOnly or DatabaseFull if an upgrade has to wait, and else MigrationError.
    """
    async with lone_transaction(url) as db:
        await db.run_sync(_upgrade)


@asynccontextmanager
async def lone_transaction(url: str) -> AsyncIterator[AsyncConnection]:
    """Open a transaction outside any pool, whose errors are explained to the operator."""
    try:
        engine = create_engine(url, 1, 1)
        try:
            async with engine.execution_options(isolation_level="READ COMMITTED").begin() as db:
                yield db
        finally:
            await engine.dispose()
    except ssl.SSLCertVerificationError as error:
        raise MigrationError(
            f"{_UNUSABLE} its certificate was refused: {error.verify_message.rstrip('.')}. "
            "`sslrootcert` "
            "names the authority to trust, and `channel_binding=require` also checks the host name."
        ) from None
    except TimeoutError:
        raise MigrationError(f"{_UNUSABLE} it did not answer within `connect_timeout`.") from None
    except (UrlError, *DRIVER_ERRORS) as error:
        if isinstance(outage := outage_of(error, connected=True), DatabaseFull | DatabaseReadOnly):
            raise outage from error
        said = str(getattr(error, "orig", error)).rstrip(".")
        advice = _UNREACHABLE if isinstance(error, OSError) else _ADVICE.get(sqlstate(error), "")
        raise MigrationError(f"{_UNUSABLE} {said}. {advice}".rstrip()) from None


def _upgrade(connection: sa.Connection) -> None:
    if is_current(connection):
        return
    from alembic import command
    from alembic.config import Config

    # Processes that start together take turns, and the later ones find nothing to do.
    connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtextextended('migrate', 0))"))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def is_current(connection: sa.Connection) -> bool:
    """Tell whether the schema is this release's, and refuse one that a later release has made."""
    # Revisions are numbered in their file names, which spares a start the import of Alembic.
    known = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in known:
        raise MigrationError(
            f"The database has schema {revision}, which is newer than this release's {known[-1]}. "
            "Upgrade Trialbook, or restore a backup that this release made."
        )
    return bool(revision == known[-1])
