"""Versioned assets of every kind."""

from collections.abc import AsyncIterable, AsyncIterator, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from app.domain.assets import AssetHeader, AssetQuery, C, Kind, Provenance, R, Revision, Status
from app.domain.benchmarks.cases import CASES
from app.domain.errors import NotFound
from app.domain.paging import Page, Paging
from app.storage import images
from app.storage.database import Db, Row
from app.storage.engine import dump_json
from app.storage.queries import Select, among, paginate
from app.storage.tables.assets import assets

_BYTES = "octet_length(content) + coalesce(image_bytes, 0)"
_SIZE: sa.Label[int] = sa.literal_column(_BYTES).label("size")
_HEADER = (*assets.c["id", "key", "number", "status", "digest"], _SIZE)
# OFFSET 0 makes this one index lookup for each key, even if the statistics are stale.
_VERSIONS_OF_KEYS = f"""
    SELECT id, key, number, status, digest, size
    FROM unnest(CAST(:keys AS text[])) AS wanted (name),
    LATERAL (SELECT id, key, number, status, digest, {_BYTES} AS size {{}}
             FROM assets WHERE project = :project AND kind = :kind AND key = wanted.name
             OFFSET 0) AS versions"""
_CURRENT_HEADERS = sa.text(
    _VERSIONS_OF_KEYS.format(", row_number() OVER (ORDER BY number DESC) AS age")
    + " WHERE age = 1 OR status IN ('approved', 'proposed') ORDER BY number"
)
_ALL_HEADERS = sa.text(_VERSIONS_OF_KEYS.format("") + " ORDER BY number")
_DECISIONS: sa.Label[Any] = sa.literal_column(
    "(SELECT json_agg(d ORDER BY d.id) FROM asset_decisions d WHERE d.asset_id = assets.id)"
).label("decisions")


def _of_kind(project: str, kind: Kind[Any, Any]) -> Select:
    return sa.select(assets, _DECISIONS).filter_by(project=project, kind=kind.plural)


def _by_id(ids: Sequence[str], *columns: Any) -> Select:
    """Select by id alone. With stale statistics, a filter on the Project would read all of it."""
    return sa.select(*columns).where(among(assets.c.id, ids))


def _record(row: Row) -> dict[str, Any]:
    return {"provenance": row["provenance"] or {}, "decisions": row["decisions"] or []}


async def _revisions(db: Db, kind: Kind[Any, R], rows: Sequence[Row]) -> list[R]:
    documents = await images.restore(db, [row["content"] for row in rows])
    return [
        kind.revision.of(dict(row) | from_json(document), **_record(row))
        for row, document in zip(rows, documents, strict=True)
    ]


async def _page(db: Db, kind: Kind[Any, R], rows: Page[Any]) -> Page[R]:
    return Page(items=await _revisions(db, kind, rows.items), next_cursor=rows.next_cursor)


async def lock(db: Db, project: str) -> None:
    """Make publishing, deciding and freezing in a Project take turns."""
    await db.lock("assets", project)


async def add(
    db: Db,
    project: str,
    kind: Kind[Any, Any],
    versions: AsyncIterable[tuple[AssetHeader, bytes]],
    provenance: Provenance | None,
    author: str,
) -> None:
    own = [*AssetHeader._fields[:5], "content", "image_bytes"]
    common = (project, kind.plural, provenance and dump_json(provenance), author)
    extraction = images.Extraction()

    async def rows() -> AsyncIterator[tuple[Any, ...]]:
        async for header, content in versions:
            stored = extraction.take_from(content) if kind is CASES else (content, None)
            yield header[:5] + stored + common

    await db.copy(assets, [*own, "project", "kind", "provenance", "author"], rows())
    await extraction.save(db, project)


async def set_status(db: Db, ids: Sequence[str], status: Status) -> None:
    if ids:
        await db.execute(assets.update().where(among(assets.c.id, ids)).values(status=status))


async def decide(db: Db, ids: Sequence[str], status: Status, note: str | None, author: str) -> None:
    if ids:
        await set_status(db, ids, status)
        statement = sa.text(
            """INSERT INTO asset_decisions (asset_id, status, note, author)
               SELECT unnest(CAST(:ids AS text[])), :status, :note, :author"""
        )
        await db.execute(statement, {"ids": ids, "status": status, "note": note, "author": author})


async def headers(
    db: Db, project: str, kind: Kind[Any, Any], keys: Sequence[str]
) -> list[AssetHeader]:
    """List each key's newest version and any that is in force or proposed, oldest first."""
    rows = await db.execute(
        _CURRENT_HEADERS, {"project": project, "kind": kind.plural, "keys": keys}
    )
    return [AssetHeader(*row) for row in rows]


async def every_header(
    db: Db, project: str, kind: Kind[Any, Any], keys: Sequence[str]
) -> list[AssetHeader]:
    """List all the versions of these keys, oldest first."""
    rows = await db.execute(_ALL_HEADERS, {"project": project, "kind": kind.plural, "keys": keys})
    return [AssetHeader(*row) for row in rows]


async def ownership(
    db: Db, project: str, kind: Kind[Any, Any], keys: Sequence[str] | None = None
) -> list[tuple[str, str, str]]:
    """List the id, the key and the Benchmark of each version that was published for one."""
    query = sa.text(
        """SELECT id, key, provenance->'origin'->>'benchmark' FROM assets
           WHERE project = :project AND kind = :kind
             AND (CAST(:keys AS text[]) IS NULL OR key = ANY(:keys))
             AND provenance->'origin'->'benchmark' IS NOT NULL"""
    )
    rows = await db.execute(query, {"project": project, "kind": kind.plural, "keys": keys})
    return [(asset_id, key, benchmark) for asset_id, key, benchmark in rows]


async def in_force_before(db: Db, ids: Sequence[str], moment: datetime) -> set[str]:
    """Find the keys of those of these versions in force that were so already at that moment."""
    query = sa.text(
        """SELECT key FROM assets WHERE id = ANY(:ids) AND created_at < :moment
           AND NOT EXISTS (SELECT FROM asset_decisions d
                           WHERE asset_id = assets.id AND d.created_at >= :moment OFFSET 0)"""
    )
    return set(await db.scalars(query, {"ids": ids, "moment": moment}))


async def ids_in_force(db: Db, project: str, kind: Kind[Any, Any]) -> list[str]:
    """List the ids of the approved versions, in one row and no order."""
    select = sa.select(sa.func.array_agg(assets.c.id)).select_from(assets)
    return (
        await db.scalar(select.filter_by(project=project, kind=kind.plural, status="approved"))
        or []
    )


async def sizes(db: Db, project: str, ids: Sequence[str]) -> dict[str, int]:
    """Count the bytes of those of these versions that are the Project's."""
    rows = await db.execute(_by_id(ids, assets.c.id, _SIZE, assets.c.project))
    return {asset_id: size for asset_id, size, owner in rows if owner == project}


async def headers_by_id(
    db: Db, project: str, kind: Kind[Any, Any], ids: Sequence[str]
) -> list[AssetHeader]:
    rows = await db.execute(_by_id(ids, *_HEADER, assets.c.project, assets.c.kind))
    return [AssetHeader(*row[:6]) for row in rows if row[6:] == (project, kind.plural)]


async def in_force(db: Db, project: str, kind: Kind[Any, Any]) -> list[AssetHeader]:
    """List each key's approved version, in key order."""
    select = sa.select(*_HEADER).filter_by(project=project, kind=kind.plural, status="approved")
    return [AssetHeader(*row) for row in (await db.execute(select.order_by(assets.c.key))).all()]


async def any_are(db: Db, project: str, kind: Kind[Any, Any], status: Status) -> bool:
    select = sa.select(assets.c.id).filter_by(project=project, kind=kind.plural, status=status)
    return await db.scalar(select.order_by(assets.c.key).limit(1)) is not None


async def documents(db: Db, ids: Sequence[str]) -> list[bytes]:
    """Read the stored JSON of versions that are known to exist, in the order asked."""
    rows = (await db.execute(_by_id(ids, assets.c.id, assets.c.content))).all()
    by_id = {row[0]: row[1] for row in rows}
    return await images.restore(db, [by_id[asset_id] for asset_id in ids])


async def contents(db: Db, kind: Kind[C, Any], ids: Sequence[str]) -> list[C]:
    return [kind.content.model_validate_json(document) for document in await documents(db, ids)]


async def revisions(db: Db, kind: Kind[Any, R], ids: Sequence[str]) -> list[R]:
    """Read versions that are known to exist, in the order asked."""
    rows = (await db.execute(_by_id(ids, assets, _DECISIONS))).mappings()
    by_id = {row["id"]: row for row in rows}
    return await _revisions(db, kind, [by_id[asset_id] for asset_id in ids])


async def without_content(db: Db, ids: Sequence[str]) -> list[Revision]:
    columns = (column for column in assets.c if column is not assets.c.content)
    rows = (await db.execute(_by_id(ids, *columns, _DECISIONS))).mappings()
    return [Revision.of(row, **_record(row)) for row in rows]


async def find(
    db: Db, project: str, kind: Kind[Any, R], ref: str, status: Status | None = None
) -> R | None:
    """Find a key's newest version, of `status` if one is given, or else the one with this id."""
    select = _of_kind(project, kind).filter_by(**({"status": status} if status else {}))
    newest = select.filter_by(key=ref).order_by(assets.c.number.desc()).limit(1)
    row = (await db.execute(newest)).mappings().first()
    row = row or (await db.execute(select.filter_by(id=ref))).mappings().first()
    return (await _revisions(db, kind, [row]))[0] if row else None


async def get(db: Db, project: str, kind: Kind[Any, R], ref: str) -> R:
    if found := await find(db, project, kind, ref):
        return found
    raise NotFound(kind.noun, ref)


async def page(
    db: Db, project: str, kind: Kind[Any, R], query: AssetQuery, *conditions: sa.ColumnElement[bool]
) -> Page[R]:
    select = _of_kind(project, kind).where(*conditions)
    newer = assets.alias("newer")
    is_newer = [newer.c[name] == assets.c[name] for name in ("project", "kind", "key")]
    if query.status:
        select = select.filter_by(status=query.status)
        is_newer.append(newer.c.status == query.status)
    newest = sa.select(sa.func.max(newer.c.number)).where(*is_newer).scalar_subquery()
    select = select.where(assets.c.number == newest)
    return await _page(db, kind, await paginate(db, dict, select, assets.c.key, query))


async def history(db: Db, project: str, kind: Kind[Any, R], key: str, paging: Paging) -> Page[R]:
    select = _of_kind(project, kind).filter_by(key=key)
    rows = await paginate(db, dict, select, assets.c.number, paging, newest_first=True)
    return await _page(db, kind, rows)
