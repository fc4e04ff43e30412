"""How a provider's concurrency limit is divided among the processes that are calling it."""

from typing import NamedTuple

from app.storage.database import Db

# A process that dies gives its share back after this long.
SHARE_SECONDS = 5


class Share(NamedTuple):
    slots: int
    pause: float
    """Seconds that the provider has asked any process to wait."""


async def renew(db: Db, provider: str, holder: str, limit: int, held: int, pause: float) -> Share:
    """An equal part of the limit, less what others have yet to give up. `held` stays reserved."""
    await db.lock("provider", provider)
    others, before, taken, their_pause, epoch = await db.one(
        """WITH lapsed AS (DELETE FROM provider_shares WHERE provider = $1 AND expires_at < now())
           SELECT count(*), count(*) FILTER (WHERE holder < $2), coalesce(sum(slots), 0),
                  extract(epoch FROM max(paused_until) - clock_timestamp())::float8,
                  extract(epoch FROM now())::bigint
           FROM provider_shares WHERE provider = $1 AND holder <> $2 AND expires_at >= now()""",
        *(provider, holder),
    )
    each, spare = divmod(limit, others + 1)
    # The slots that do not divide evenly go round, so that nobody waits for ever.
    has_spare = (before + epoch // SHARE_SECONDS) % (others + 1) < spare
    slots = max(0, min(each + has_spare, limit - taken))
    await db.execute(
        """INSERT INTO provider_shares VALUES ($1, $2, $3,
               clock_timestamp() + $4 * interval '1s', clock_timestamp() + $5 * interval '1s')
           ON CONFLICT (provider, holder) DO UPDATE
           SET slots = $3, paused_until = excluded.paused_until,
               expires_at = excluded.expires_at""",
        *(provider, holder, max(slots, held), pause, SHARE_SECONDS),
    )
    return Share(slots, their_pause or 0)


async def give_up(db: Db, provider: str, holder: str) -> None:
    query = "DELETE FROM provider_shares WHERE provider = $1 AND holder = $2"
    await db.execute(query, provider, holder)
