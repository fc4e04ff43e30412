"""What stored versions carry beside their content."""

from collections.abc import Sequence

from app.domain.assets import Revision
from app.storage.database import Db


async def of(db: Db, ids: Sequence[str]) -> list[Revision]:
    rows = await db.rows(
        """SELECT id, key, number, status, digest, author, created_at, provenance,
                  (SELECT json_agg(d ORDER BY d.id) FROM asset_decisions d WHERE d.asset_id = a.id)
                  AS decisions
           FROM assets a WHERE id = ANY($1)""",
        ids,
    )
    return [
        Revision.of(row, provenance=row["provenance"] or {}, decisions=row["decisions"] or [])
        for row in rows
    ]
