"""How a provider's concurrency limit is divided among the processes that are calling it."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.storage.database import Db
from app.storage.queries import among
from app.storage.tables.models import provider_shares as shares


class Share(NamedTuple):
    holder: str
    slots: int
    pause: float
    """The provider's rate limit had this many seconds left when the share was written."""
    renewals: int


async def lock_others(db: Db, provider: str, holder: str) -> list[Share]:
    await db.lock("provider", provider)
    select = sa.select(*shares.c[Share._fields]).filter_by(provider=provider)
    return [Share(*row) for row in await db.execute(select.where(shares.c.holder != holder))]


async def save(db: Db, provider: str, share: Share) -> None:
    statement = insert(shares).values(provider=provider, **share._asdict())
    await db.execute(
        statement.on_conflict_do_update(index_elements=["provider", "holder"], set_=share._asdict())
    )


async def remove(db: Db, provider: str, holders: Collection[str]) -> None:
    if holders:
        await db.execute(
            shares.delete().filter_by(provider=provider).where(among(shares.c.holder, holders))
        )


async def pauses(db: Db) -> dict[str, list[float]]:
    """For each provider that is being called, list the pause of each process that calls it."""
    select = sa.select(shares.c.provider, sa.func.array_agg(shares.c.pause))
    return {row[0]: row[1] for row in await db.execute(select.group_by(shares.c.provider))}
