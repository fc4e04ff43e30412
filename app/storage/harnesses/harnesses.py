"""Harness Drafts, and finding saved Versions."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.errors import NotFound
from app.domain.harnesses.harnesses import HARNESSES, Definition, HarnessDraft
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.tables.assets import assets
from app.storage.tables.harnesses import harness_drafts


class ActiveVersion(NamedTuple):
    id: str
    key: str
    name: str
    """It is written as `KEY@NUMBER`."""


async def save_draft(
    db: Db, project: str, key: str, definition: Definition, author: str
) -> HarnessDraft:
    draft = {"definition": definition, "author": author, "updated_at": sa.func.now()}
    statement = insert(harness_drafts).values(project=project, key=key, revision=1, **draft)
    upsert = statement.on_conflict_do_update(
        index_elements=["project", "key"], set_={**draft, "revision": harness_drafts.c.revision + 1}
    )
    return HarnessDraft.of((await db.execute(upsert.returning(harness_drafts))).mappings().one())


async def get_draft(db: Db, project: str, key: str) -> HarnessDraft:
    select = sa.select(harness_drafts).filter_by(project=project, key=key)
    if row := (await db.execute(select)).mappings().first():
        return HarnessDraft.of(row)
    raise NotFound("Harness Draft", key)


async def delete_draft(db: Db, project: str, key: str) -> None:
    await db.execute(harness_drafts.delete().filter_by(project=project, key=key))


async def drafts(db: Db, project: str, paging: Paging) -> Page[HarnessDraft]:
    select = sa.select(harness_drafts).filter_by(project=project)
    return await paginate(db, HarnessDraft.of, select, harness_drafts.c.key, paging)


async def exact_id(db: Db, project: str, ref: str) -> str | None:
    """Find the id of the Version that `ref` names, as an id or as `KEY@NUMBER`."""
    key, _, number = ref.partition("@")
    is_named = (assets.c.key == key) & (assets.c.number.cast(sa.Text) == number)
    select = sa.select(assets.c.id).filter_by(project=project, kind=HARNESSES.plural)
    found: str | None = await db.scalar(select.where((assets.c.id == ref) | is_named))
    return found


async def active(db: Db, project: str) -> list[ActiveVersion]:
    """List the active Harness Versions in key order, with each key's newest first."""
    rows = await db.execute(
        sa.select(*assets.c["id", "key", "number"])
        .filter_by(project=project, kind=HARNESSES.plural, status="active")
        .order_by(assets.c.key, assets.c.number.desc())
    )
    return [ActiveVersion(row.id, row.key, f"{row.key}@{row.number}") for row in rows]
