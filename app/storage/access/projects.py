"""Projects."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.projects import Amendment, ArchiveQuery, NewProject, Project
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.storage.database import Db
from app.storage.queries import among, paginate
from app.storage.tables.access import projects


async def add(db: Db, new: NewProject, author: str) -> Project | None:
    """Return None when the key is taken."""
    statement = insert(projects).values(**dict(new), author=author).on_conflict_do_nothing()
    row = (await db.execute(statement.returning(projects))).mappings().first()
    return Project.of(row) if row else None


async def get(db: Db, key: str, *, lock: bool = False) -> Project:
    select = sa.select(projects).filter_by(key=key)
    if lock:
        select = select.with_for_update(read=True, key_share=True)
    if row := (await db.execute(select)).mappings().first():
        return Project.of(row)
    raise NotFound("Project", key)


async def page(db: Db, keys: Collection[str] | None, query: ArchiveQuery) -> Page[Project]:
    select = sa.select(projects).filter_by(archived=query.archived)
    if keys is not None:
        select = select.where(among(projects.c.key, keys))
    return await paginate(db, Project.of, select, projects.c.key, query)


async def amend(db: Db, key: str, amendment: Amendment) -> None:
    if changes := amendment.model_dump(exclude_unset=True):
        await db.execute(projects.update().filter_by(key=key).values(changes))


async def hold(db: Db, key: str) -> Project:
    """Keep it from being purged until the transaction ends."""
    return await get(db, key, lock=True)
