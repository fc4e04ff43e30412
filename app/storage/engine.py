"""SQLAlchemy's engine, set up to work with PostgreSQL itself and through a connection pooler."""

import itertools
import time
from typing import Any

import asyncpg
import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from app.storage.urls import parse_url

_WAIT_SECONDS = 10
# Gateways drop a connection that has been idle for some minutes, and tell neither end.
_CONNECTION_SECONDS = 300
# A session can stay read-only after its database is writable again, or has moved to another host.
_READ_ONLY_CONNECTION_SECONDS = 2


def dump_json(value: object) -> str:
    return to_json(value).decode()


async def is_pooled(connection: "asyncpg.Connection[Any]") -> bool:
    """Tell whether a pooler stands between. It announces a process id of its own making."""
    return bool(await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid())


def create_engine(url: str, size: int, idle: int) -> AsyncEngine:
    """Make an engine whose statements each commit by themselves, unless a level is chosen.

    It opens up to `size` connections, and keeps `idle` of them.
    """
    arguments, pooled = parse_url(url)
    numbers = itertools.count()

    def name_statement() -> str:
        # An unnamed statement is sent again with each use, so any server connection can run it.
        return "" if pooled else f"trialbook_{next(numbers)}"

    engine = create_async_engine(
        "postgresql+asyncpg://",
        connect_args=arguments
        | {"prepared_statement_name_func": name_statement, "prepared_statement_cache_size": 500},
        isolation_level="AUTOCOMMIT",
        json_serializer=dump_json,
        hide_parameters=True,
        pool_size=min(size, idle),
        max_overflow=max(size - idle, 0),
        pool_timeout=_WAIT_SECONDS,
        pool_recycle=_CONNECTION_SECONDS,
        pool_use_lifo=True,
    )

    # It is inserted first, because the dialect's own listener already prepares statements.
    @sa.event.listens_for(engine.sync_engine, "connect", insert=True)
    def inspect_server(connection: Any, entry: ConnectionPoolEntry) -> None:
        nonlocal pooled
        pooled = pooled or connection.run_async(is_pooled)
        if connection.run_async(lambda c: c.fetchval("SHOW transaction_read_only")) == "on":
            entry.info["expires"] = time.monotonic() + _READ_ONLY_CONNECTION_SECONDS

    # Unlike `pool_pre_ping`, this costs no round trip.
    @sa.event.listens_for(engine.sync_engine, "checkout")
    def replace_if_stale(connection: Any, entry: ConnectionPoolEntry, _proxy: object) -> None:
        expired = "expires" in entry.info and entry.info["expires"] < time.monotonic()
        if expired or connection.driver_connection.is_closed():
            raise sa.exc.DisconnectionError

    return engine
