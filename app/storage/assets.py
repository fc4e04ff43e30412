"""Versioned assets of every kind."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from app.domain.assets import AssetHeader, AssetQuery, C, Kind, Provenance, R, Revision, Status
from app.domain.errors import NotFound
from app.domain.paging import Page, Paging
from app.storage.database import Db, Row
from app.storage.tables.benchmarks import assets

_HEADER = "id, key, number, status, digest, octet_length(content) AS size"
_DECISIONS: sa.Label[Any] = sa.literal_column(
    "(SELECT json_agg(d ORDER BY d.id) FROM asset_decisions d WHERE d.asset_id = assets.id)"
).label("decisions")


def _of_kind(project: str, kind: Kind[Any, Any]) -> Any:
    return sa.select(assets, _DECISIONS).filter_by(project=project, kind=kind.plural)


def _record(row: Row) -> dict[str, Any]:
    return {"provenance": row["provenance"] or {}, "decisions": row["decisions"] or []}


def _revision(kind: Kind[Any, R], row: Row) -> R:
    return kind.revision.of(dict(row) | from_json(row["content"]), **_record(row))


async def lock(db: Db, project: str) -> None:
    """Make publishing, deciding and freezing in a Project take turns."""
    await db.lock("assets", project)


async def add(
    db: Db,
    project: str,
    kind: Kind[Any, Any],
    versions: Sequence[tuple[AssetHeader, bytes]],
    provenance: Provenance | None,
    author: str,
) -> None:
    columns = [*AssetHeader._fields[:5], "content", "project", "kind", "provenance", "author"]
    common = (project, kind.plural, provenance, author)
    await db.copy(
        assets, columns, [(*header[:5], content, *common) for header, content in versions]
    )


async def set_status(db: Db, ids: Sequence[str], status: Status) -> None:
    if ids:
        await db.execute("UPDATE assets SET status = $2 WHERE id = ANY($1)", ids, status)


async def decide(db: Db, ids: Sequence[str], status: Status, note: str | None, author: str) -> None:
    if ids:
        await set_status(db, ids, status)
        await db.execute(
            """INSERT INTO asset_decisions (asset_id, status, note, author)
               SELECT unnest($1::text[]), $2, $3, $4""",
            *(ids, status, note, author),
        )


async def headers(
    db: Db, project: str, kind: Kind[Any, Any], keys: Sequence[str]
) -> list[AssetHeader]:
    """Of each key, oldest first, the newest version and any that is in force or proposed."""
    # A lateral join keeps to the index even when a bulk load has left the statistics stale.
    rows = await db.rows(
        f"""SELECT {", ".join(AssetHeader._fields)}
            FROM unnest($3::text[]) AS wanted (name), LATERAL (
                SELECT {_HEADER}, row_number() OVER (ORDER BY number DESC) AS age FROM assets
                WHERE project = $1 AND kind = $2 AND key = wanted.name
            ) AS versions
            WHERE age = 1 OR status IN ('approved', 'proposed') ORDER BY number""",
        *(project, kind.plural, keys),
    )
    return [AssetHeader(*row) for row in rows]


async def every_header(
    db: Db, project: str, kind: Kind[Any, Any], keys: Sequence[str]
) -> list[AssetHeader]:
    """All the versions of these keys, oldest first."""
    rows = await db.rows(
        f"""SELECT versions.* FROM unnest($3::text[]) AS wanted (name), LATERAL (
                SELECT {_HEADER} FROM assets WHERE project = $1 AND kind = $2 AND key = wanted.name
                OFFSET 0
            ) AS versions ORDER BY number""",
        *(project, kind.plural, keys),
    )
    return [AssetHeader(*row) for row in rows]


async def homes(db: Db, project: str, kind: Kind[Any, Any]) -> list[tuple[str, str, str]]:
    """The id, the key and the Benchmark of each version that was published for one."""
    rows = await db.rows(
        """SELECT id, key, provenance->'origin'->>'benchmark' FROM assets
           WHERE project = $1 AND kind = $2 AND provenance->'origin'->'benchmark' IS NOT NULL""",
        *(project, kind.plural),
    )
    return [(row[0], row[1], row[2]) for row in rows]


async def in_force_before(db: Db, project: str, kind: Kind[Any, Any], moment: datetime) -> set[str]:
    """The keys whose version in force was so already at that moment."""
    rows = await db.rows(
        """SELECT key FROM assets
           WHERE project = $1 AND kind = $2 AND status = 'approved' AND created_at < $3
           AND NOT EXISTS (SELECT FROM asset_decisions d
                           WHERE asset_id = assets.id AND d.created_at >= $3)""",
        *(project, kind.plural, moment),
    )
    return {row[0] for row in rows}


async def sizes(db: Db, project: str, ids: Sequence[str]) -> dict[str, int]:
    """The bytes of those of these versions that are the Project's."""
    query = "SELECT id, octet_length(content), project FROM assets WHERE id = ANY($1)"
    return {row[0]: row[1] for row in await db.rows(query, ids) if row[2] == project}


async def headers_by_id(
    db: Db, project: str, kind: Kind[Any, Any], ids: Sequence[str]
) -> list[AssetHeader]:
    rows = await db.rows(f"SELECT {_HEADER}, project, kind FROM assets WHERE id = ANY($1)", ids)
    return [AssetHeader(*row[:6]) for row in rows if row[6:] == (project, kind.plural)]


async def in_force(db: Db, project: str, kind: Kind[Any, Any]) -> list[AssetHeader]:
    """Each key's approved version, in key order."""
    rows = await db.rows(
        f"""SELECT {_HEADER} FROM assets
            WHERE project = $1 AND kind = $2 AND status = 'approved' ORDER BY key""",
        *(project, kind.plural),
    )
    return [AssetHeader(*row) for row in rows]


async def documents(db: Db, ids: Sequence[str]) -> list[bytes]:
    """The stored JSON of versions that are known to exist, in the order asked."""
    found = await db.rows("SELECT id, content FROM assets WHERE id = ANY($1)", ids)
    by_id = {row[0]: row[1] for row in found}
    return [by_id[asset_id] for asset_id in ids]


async def contents(db: Db, kind: Kind[C, Any], ids: Sequence[str]) -> list[C]:
    return [kind.content.model_validate_json(document) for document in await documents(db, ids)]


async def revisions(db: Db, kind: Kind[Any, R], ids: Sequence[str]) -> list[R]:
    """Versions that are known to exist, in the order asked."""
    found = await db.rows(
        f"SELECT *, {_DECISIONS} AS decisions FROM assets WHERE id = ANY($1)", ids
    )
    by_id = {row["id"]: _revision(kind, row) for row in found}
    return [by_id[asset_id] for asset_id in ids]


async def without_content(db: Db, ids: Sequence[str]) -> list[Revision]:
    rows = await db.rows(
        f"""SELECT id, key, number, status, digest, author, created_at, provenance,
                   {_DECISIONS} AS decisions FROM assets WHERE id = ANY($1)""",
        ids,
    )
    return [Revision.of(row, **_record(row)) for row in rows]


async def find(
    db: Db, project: str, kind: Kind[Any, R], ref: str, status: Status | None = None
) -> R | None:
    """A key's newest version, of `status` if one is given, or else the version with this id."""
    select = _of_kind(project, kind).filter_by(**({"status": status} if status else {}))
    row = await db.row(select.filter_by(key=ref).order_by(assets.c.number.desc()).limit(1))
    row = row or await db.row(select.filter_by(id=ref))
    return _revision(kind, row) if row else None


async def get(db: Db, project: str, kind: Kind[Any, R], ref: str) -> R:
    if found := await find(db, project, kind, ref):
        return found
    raise NotFound(kind.noun, ref)


async def page(db: Db, project: str, kind: Kind[Any, R], query: AssetQuery) -> Page[R]:
    select = _of_kind(project, kind)
    newer = assets.alias("newer")
    is_newer = [newer.c[name] == assets.c[name] for name in ("project", "kind", "key")]
    if query.status:
        select = select.filter_by(status=query.status)
        is_newer.append(newer.c.status == query.status)
    newest = sa.select(sa.func.max(newer.c.number)).where(*is_newer).scalar_subquery()
    rows, cursor = await db.page_rows(select.where(assets.c.number == newest), assets.c.key, query)
    return Page(items=[_revision(kind, row) for row in rows], next_cursor=cursor)


async def history(db: Db, project: str, kind: Kind[Any, R], key: str, paging: Paging) -> Page[R]:
    select = _of_kind(project, kind).filter_by(key=key)
    rows, cursor = await db.page_rows(select, assets.c.number, paging, newest_first=True)
    return Page(items=[_revision(kind, row) for row in rows], next_cursor=cursor)
