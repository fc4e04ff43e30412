"""Telling the database's trouble, which passes, from a bug of ours, which must be seen."""

import asyncpg
import sqlalchemy as sa

from app.domain.errors import DatabaseFull, DatabaseReadOnly, Unavailable

# SQLAlchemy wraps most of the driver's errors, but not those of a socket, of COPY or of LISTEN.
DRIVER_ERRORS = (
    sa.exc.DBAPIError,
    sa.exc.TimeoutError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
)

# These SQLSTATEs are listed in PostgreSQL's appendix "Error Codes". Two characters are a class.
FOREIGN_KEY_VIOLATION = "23503"
LOCK_NOT_AVAILABLE = "55P03"
_READ_ONLY_TRANSACTION = "25006"
_DISK_FULL = "53100"
_TRANSIENT = (
    "08",  # The connection failed.
    "25P03",  # The transaction was idle for too long.
    "40",  # It lost a deadlock, or a conflict with a standby's recovery.
    "53",  # The server ran out of memory or connections.
    "57",  # The server is stopping or starting, or cancelled the statement.
    LOCK_NOT_AVAILABLE,
)


def sqlstate(error: BaseException) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


def unavailable() -> Unavailable:
    detail = "The database is busy or out of reach. Send the request again shortly."
    return Unavailable("unavailable", detail)


def outage_of(error: Exception, *, connected: bool, may_write: bool = True) -> Unavailable | None:
    """Name the outage behind one of `DRIVER_ERRORS`, or return None if it is a bug."""
    state = sqlstate(error)
    if state == _DISK_FULL:
        return DatabaseFull()
    if state == _READ_ONLY_TRANSACTION and may_write:
        return DatabaseReadOnly()
    return unavailable() if not connected or state.startswith(_TRANSIENT) else None
