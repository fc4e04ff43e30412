"""The IP allowlist."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.allowlist import AllowedNetwork, Allowlist
from app.storage.database import Db
from app.storage.tables.access import ip_allowlist

ADMITS = """(NOT EXISTS (SELECT FROM ip_allowlist)
             OR EXISTS (SELECT FROM ip_allowlist WHERE network >>= CAST(:address AS text)::inet))"""


async def admits(db: Db, address: str | None) -> bool:
    return bool(await db.scalar(sa.text(f"SELECT {ADMITS}"), {"address": address}))


async def get(db: Db) -> Allowlist:
    query = sa.text("SELECT a.network::text, note FROM ip_allowlist a ORDER BY a.network")
    rows = (await db.execute(query)).mappings()
    return Allowlist(networks=[AllowedNetwork.of(row) for row in rows])


async def lock(db: Db) -> None:
    await db.lock("allowlist")


async def replace(db: Db, allowlist: Allowlist, author: str) -> None:
    await lock(db)
    await db.execute(ip_allowlist.delete())
    if rows := [dict(entry, author=author) for entry in allowlist.networks]:
        await db.execute(insert(ip_allowlist).on_conflict_do_nothing(), rows)
