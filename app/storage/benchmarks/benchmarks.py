"""Benchmarks."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.projects import Amendment, ArchiveQuery, Benchmark, NewBenchmark
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.storage.database import Db
from app.storage.tables.benchmarks import benchmark_versions as versions
from app.storage.tables.benchmarks import benchmarks

_SELECT = sa.select(
    benchmarks,
    sa.select(sa.func.max(versions.c.number))
    .where(versions.c.project == benchmarks.c.project, versions.c.benchmark == benchmarks.c.key)
    .scalar_subquery()
    .label("latest_version"),
)


async def add(db: Db, project: str, new: NewBenchmark, author: str) -> Benchmark | None:
    """None when the key is taken."""
    statement = insert(benchmarks).values(**dict(new), project=project, author=author)
    row = await db.row(statement.on_conflict_do_nothing().returning(*benchmarks.c))
    return Benchmark.of(row) if row else None


async def get(db: Db, project: str, key: str) -> Benchmark:
    if row := await db.row(_SELECT.filter_by(project=project, key=key)):
        return Benchmark.of(row)
    raise NotFound("Benchmark", key)


async def is_archived(db: Db, project: str, key: str) -> bool | None:
    """Whether it or its Project is archived. None when there is no such Benchmark."""
    archived: bool | None = await db.value(
        """SELECT b.archived OR p.archived FROM benchmarks b JOIN projects p ON p.key = b.project
           WHERE b.project = $1 AND b.key = $2""",
        *(project, key),
    )
    return archived


async def page(db: Db, project: str, query: ArchiveQuery) -> Page[Benchmark]:
    select = _SELECT.filter_by(project=project, archived=query.archived)
    return await db.page(Benchmark, select, benchmarks.c.key, query)


async def amend(db: Db, project: str, key: str, amendment: Amendment) -> None:
    if changes := amendment.model_dump(exclude_unset=True):
        await db.execute(benchmarks.update().filter_by(project=project, key=key).values(changes))
