"""What searching and editing Cases need, beyond what every asset has."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.domain.assets import Status
from app.storage import images
from app.storage.database import Db
from app.storage.queries import among
from app.storage.tables.assets import assets


async def last_change(db: Db, project: str) -> int | None:
    """Return a number that is new after each change to the Project's Cases.

    Every such change is audited under the Project's lock, so its events commit in order.
    """
    query = sa.text(
        """SELECT id FROM audit_events
           WHERE project = :project AND action IN ('cases.published', 'cases.retired')
           ORDER BY id DESC LIMIT 1"""
    )
    number: int | None = await db.scalar(query, {"project": project})
    return number


async def newest(
    db: Db, project: str, status: Status | None
) -> tuple[list[str], list[str], list[int], list[bool]]:
    """List the id, key and size of each key's newest revision, and whether it is retired."""
    # Four arrays are decoded several times as quickly as 100,000 rows.
    query = sa.text(
        """SELECT array_agg(id ORDER BY key), array_agg(key ORDER BY key),
                  array_agg(size ORDER BY key), array_agg(status = 'retired' ORDER BY key)
           FROM (SELECT DISTINCT ON (key) id, key, status, octet_length(content) AS size
                 FROM assets WHERE project = :project AND kind = 'cases'
                   AND status = coalesce(:status, status)
                 ORDER BY key, number DESC) AS revisions"""
    )
    row = (await db.execute(query, {"project": project, "status": status})).one()
    return row[0] or [], row[1] or [], row[2] or [], row[3] or []


async def without_images(db: Db, ids: Sequence[str]) -> list[bytes]:
    """Read the JSON of revisions that are known to exist, in the order asked."""
    rows = await db.execute(sa.select(assets.c.id, assets.c.content).where(among(assets.c.id, ids)))
    by_id = {row[0]: row[1] for row in rows.all()}
    return [images.left_out(by_id[case_id]) for case_id in ids]


async def contested(db: Db, project: str, keys: Sequence[str]) -> list[tuple[str, str, str | None]]:
    """List the key, id and Benchmark of each revision of the keys that several Benchmarks have.

    They come oldest first. The Benchmark is the one that the revision was published for, if any.
    A key that began as the whole Project's has two holders once a Benchmark revises it.
    """
    query = sa.text(
        """SELECT key, id, owner FROM unnest(CAST(:keys AS text[])) AS wanted (name),
           LATERAL (SELECT key, id, number, owner, min(owner) OVER () <> max(owner) OVER ()
                           OR bool_or(number = 1 AND owner IS NULL) OVER ()
                              AND count(owner) OVER () > 0 AS split
                    FROM assets, LATERAL (SELECT provenance->'origin'->>'benchmark') AS o (owner)
                    WHERE project = :project AND kind = 'cases' AND key = wanted.name) AS revisions
           WHERE split ORDER BY number"""
    )
    rows = await db.execute(query, {"project": project, "keys": keys})
    return [(key, case_id, owner) for key, case_id, owner in rows]
