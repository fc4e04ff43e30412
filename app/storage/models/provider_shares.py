"""How a provider's concurrency limit is divided among the processes that are calling it."""

from collections.abc import Collection
from typing import NamedTuple

from app.storage.database import Db


class Share(NamedTuple):
    holder: str
    slots: int
    pause: float
    """Seconds that the provider's rate limit still had to last when this was written."""
    renewals: int


async def lock_others(db: Db, provider: str, holder: str) -> list[Share]:
    await db.lock("provider", provider)
    rows = await db.rows(
        """SELECT holder, slots, pause, renewals FROM provider_shares
           WHERE provider = $1 AND holder <> $2""",
        *(provider, holder),
    )
    return [Share(*row) for row in rows]


async def save(db: Db, provider: str, share: Share) -> None:
    await db.execute(
        """INSERT INTO provider_shares (provider, holder, slots, pause, renewals)
           VALUES ($1, $2, $3, $4, $5)
           ON CONFLICT (provider, holder) DO UPDATE SET slots = $3, pause = $4, renewals = $5""",
        *(provider, *share),
    )


async def remove(db: Db, provider: str, holders: Collection[str]) -> None:
    if holders:
        query = "DELETE FROM provider_shares WHERE provider = $1 AND holder = ANY($2)"
        await db.execute(query, provider, list(holders))
