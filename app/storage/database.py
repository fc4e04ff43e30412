"""Connections and transactions.

SQLAlchemy describes the tables and composes queries that vary. Statements run on asyncpg itself,
which costs a fraction of the time on the paths that take one result a request.
"""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeAlias, TypeVar

import asyncpg
import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg

from app.domain.errors import Conflict, Unavailable
from app.domain.model import Model
from app.domain.paging import Page, Paging, cursor_at

M = TypeVar("M", bound=Model)
Row: TypeAlias = asyncpg.Record
Query: TypeAlias = str | sa.ClauseElement

_DIALECT = PGDialect_asyncpg()  # type: ignore[no-untyped-call]
_WAIT_SECONDS = 10
# Those who may wait for each connection. More would only wait in vain, each holding its request.
_QUEUE_A_CONNECTION = 50
_SESSION = {
    # A process that is paused must not keep its locks for ever.
    "idle_in_transaction_session_timeout": "60s",
    # A plan that was made while a table was empty is still in use after a bulk load.
    "enable_seqscan": "off",
    "jit": "off",
}

# What a database that is down, restarting or full raises. The request may be sent again.
OUTAGES = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.IdleInTransactionSessionTimeoutError,
)


def _compiled(query: Query, args: tuple[Any, ...]) -> tuple[Any, ...]:
    if isinstance(query, str):
        return query, *args
    compiled: Any = query.compile(dialect=_DIALECT, compile_kwargs={"render_postcompile": True})
    params = compiled.params
    return compiled.string, *(params[name] for name in compiled.positiontup)


class Db:
    """One connection. A query is SQL text with its arguments, or a SQLAlchemy statement."""

    def __init__(self, connection: Any) -> None:
        self.connection: asyncpg.Connection[Row] = connection

    async def rows(self, query: Query, *args: Any) -> list[Row]:
        return await self.connection.fetch(*_compiled(query, args))

    async def row(self, query: Query, *args: Any) -> Row | None:
        return await self.connection.fetchrow(*_compiled(query, args))

    async def one(self, query: Query, *args: Any) -> Row:
        (row,) = await self.rows(query, *args)
        return row

    async def value(self, query: Query, *args: Any) -> Any:
        return await self.connection.fetchval(*_compiled(query, args))

    async def execute(self, query: Query, *args: Any) -> None:
        await self.connection.execute(*_compiled(query, args))

    async def insert(self, table: sa.Table, /, **values: Any) -> Row:
        return await self.one(table.insert().values(values).returning(*table.c))

    async def copy(self, table: sa.Table, columns: Sequence[str], records: Sequence[Any]) -> None:
        if records:
            await self.connection.copy_records_to_table(
                table.name, columns=columns, records=records
            )

    async def lock(self, *name: object) -> None:
        """Hold a named lock until the transaction ends."""
        await self.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", repr(name))

    async def page_rows(
        self, query: Any, by: Any, paging: Paging, *, newest_first: bool = False
    ) -> tuple[list[Row], str | None]:
        """A page of a SELECT, ordered by one unique column of text or integers."""
        if (after := paging.after(by.type.python_type)) is not None:
            after = sa.literal(after, sa.BigInteger if isinstance(after, int) else by.type)
            query = query.where(by < after if newest_first else by > after)
        query = query.order_by(by.desc() if newest_first else by).limit(paging.limit + 1)
        rows = await self.rows(query)
        page = rows[: paging.limit]
        return page, cursor_at(page[-1][by.name]) if len(rows) > paging.limit else None

    async def page(
        self, model: type[M], query: Any, by: Any, paging: Paging, *, newest_first: bool = False
    ) -> Page[M]:
        rows, cursor = await self.page_rows(query, by, paging, newest_first=newest_first)
        return Page(items=[model.of(row) for row in rows], next_cursor=cursor)


class Database:
    def __init__(self, url: str, size: int) -> None:
        self.url = url
        self._room = size * (1 + _QUEUE_A_CONNECTION)
        self._pool = asyncpg.create_pool(
            url,
            min_size=0,
            max_size=size,
            init=_prepare,
            reset=_keep,
            timeout=_WAIT_SECONDS,
            server_settings=_SESSION,
        )

    async def open(self) -> None:
        await self._pool

    def close(self) -> None:
        self._pool.terminate()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Db]:
        if not self._room:
            raise _unavailable()
        self._room -= 1
        try:
            async with self._pool.acquire(timeout=_WAIT_SECONDS) as connection:
                yield Db(connection)
        except asyncpg.ForeignKeyViolationError as error:
            raise Conflict("purged", "What this belongs to has just been removed.") from error
        except OUTAGES as error:
            raise _unavailable() from error
        finally:
            self._room += 1

    @asynccontextmanager
    async def transaction(self, *, read_only: bool = False) -> AsyncIterator[Db]:
        """A reader sees one snapshot throughout. A writer sees what its locks waited for."""
        isolation: Any = "repeatable_read" if read_only else "read_committed"
        async with (
            self.connect() as db,
            db.connection.transaction(isolation=isolation, readonly=read_only),
        ):
            yield db


def _unavailable() -> Unavailable:
    detail = "The database is busy or out of reach. Send the request again shortly."
    return Unavailable("unavailable", detail)


async def _prepare(connection: "asyncpg.Connection[Row]") -> None:
    await connection.set_type_codec(
        "json", schema="pg_catalog", format="binary", encoder=to_json, decoder=json.loads
    )


async def _keep(connection: "asyncpg.Connection[Row]") -> None:
    """Nothing outlives a transaction here, so a connection needs no reset."""
