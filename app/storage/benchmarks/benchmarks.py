"""Benchmarks."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.projects import Amendment, ArchiveQuery, Benchmark, NewBenchmark
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.tables.access import projects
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
    """Return None when the key is taken."""
    statement = insert(benchmarks).values(**dict(new), project=project, author=author)
    result = await db.execute(statement.on_conflict_do_nothing().returning(benchmarks))
    row = result.mappings().first()
    return Benchmark.of(row) if row else None


async def get(db: Db, project: str, key: str) -> Benchmark:
    if row := (await db.execute(_SELECT.filter_by(project=project, key=key))).mappings().first():
        return Benchmark.of(row)
    raise NotFound("Benchmark", key)


async def is_archived(db: Db, project: str, key: str) -> bool | None:
    """Tell whether it or its Project is archived. Return None if there is no such Benchmark."""
    select = sa.select(benchmarks.c.archived | projects.c.archived).join_from(benchmarks, projects)
    archived: bool | None = await db.scalar(
        select.where(benchmarks.c.project == project, benchmarks.c.key == key)
    )
    return archived


async def page(db: Db, project: str, query: ArchiveQuery) -> Page[Benchmark]:
    select = _SELECT.filter_by(project=project, archived=query.archived)
    return await paginate(db, Benchmark.of, select, benchmarks.c.key, query)


async def amend(db: Db, project: str, key: str, amendment: Amendment) -> None:
    if changes := amendment.model_dump(exclude_unset=True):
        await db.execute(benchmarks.update().filter_by(project=project, key=key).values(changes))
