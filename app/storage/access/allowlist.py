"""The IP allowlist."""

from app.domain.access.allowlist import AllowedNetwork, Allowlist
from app.storage.database import Db

ADMITS = """(NOT EXISTS (SELECT FROM ip_allowlist)
             OR EXISTS (SELECT FROM ip_allowlist WHERE network >>= $1::text::inet))"""


async def admits(db: Db, address: str | None) -> bool:
    return bool(await db.value(f"SELECT {ADMITS}", address))


async def get(db: Db) -> Allowlist:
    rows = await db.rows("SELECT a.network::text, note FROM ip_allowlist a ORDER BY a.network")
    return Allowlist(networks=[AllowedNetwork.of(row) for row in rows])


async def replace(db: Db, allowlist: Allowlist, author: str) -> None:
    await db.lock("allowlist")
    await db.execute("DELETE FROM ip_allowlist")
    await db.execute(
        """INSERT INTO ip_allowlist (network, note, author)
           SELECT network::cidr, note, $3 FROM unnest($1::text[], $2::text[]) AS new (network, note)
           ON CONFLICT DO NOTHING""",
        [entry.network for entry in allowlist.networks],
        [entry.note for entry in allowlist.networks],
        author,
    )
