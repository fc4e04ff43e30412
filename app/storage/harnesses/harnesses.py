"""Harness Drafts, and finding saved Versions."""

from typing import NamedTuple

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.harnesses.harnesses import HARNESSES, Definition, HarnessDraft
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.tables.harnesses import harness_drafts


class ActiveVersion(NamedTuple):
    id: str
    key: str
    name: str
    """As `KEY@NUMBER`."""


async def save_draft(
    db: Db, project: str, key: str, definition: Definition, author: str
) -> HarnessDraft:
    row = await db.one(
        """INSERT INTO harness_drafts AS d VALUES ($1, $2, $3, 1, $4, now())
           ON CONFLICT (project, key) DO UPDATE
           SET definition = $3, revision = d.revision + 1, author = $4, updated_at = now()
           RETURNING *""",
        *(project, key, definition, author),
    )
    return HarnessDraft.of(row)


async def get_draft(db: Db, project: str, key: str) -> HarnessDraft:
    if row := await db.row(sa.select(harness_drafts).filter_by(project=project, key=key)):
        return HarnessDraft.of(row)
    raise NotFound("Harness Draft", key)


async def delete_draft(db: Db, project: str, key: str) -> None:
    await db.execute(harness_drafts.delete().filter_by(project=project, key=key))


async def drafts(db: Db, project: str, paging: Paging) -> Page[HarnessDraft]:
    select = sa.select(harness_drafts).filter_by(project=project)
    return await db.page(HarnessDraft, select, harness_drafts.c.key, paging)


async def exact_id(db: Db, project: str, ref: str) -> str | None:
    """The id of the Version that `ref` names, as an id or as `KEY@NUMBER`."""
    key, _, number = ref.partition("@")
    found: str | None = await db.value(
        """SELECT id FROM assets WHERE project = $1 AND kind = $2
           AND (id = $3 OR (key = $4 AND number::text = $5))""",
        *(project, HARNESSES.plural, ref, key, number),
    )
    return found


async def active(db: Db, project: str) -> list[ActiveVersion]:
    rows = await db.rows(
        """SELECT id, key, key || '@' || number FROM assets
           WHERE project = $1 AND kind = $2 AND status = 'active' ORDER BY key, number DESC""",
        *(project, HARNESSES.plural),
    )
    return [ActiveVersion(*row) for row in rows]
