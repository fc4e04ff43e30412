"""Benchmark Versions."""

import sqlalchemy as sa

from app.domain.benchmarks.versions import JudgeSettings, Version
from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.tables.benchmarks import benchmark_versions as versions
from app.storage.tables.runs import runs

_COLUMNS = [versions.c[name] for name in Version.model_fields]
_SELECT = sa.select(*_COLUMNS)
_GET = _SELECT.filter_by(id=sa.bindparam("version"))


async def add(db: Db, **values: object) -> Version:
    statement = versions.insert().values(id=new_id("ver"), **values).returning(*_COLUMNS)
    return Version.of((await db.execute(statement)).mappings().one())


async def get(db: Db, version_id: str) -> Version:
    if row := (await db.execute(_GET, {"version": version_id})).mappings().first():
        return Version.of(row)
    raise NotFound("Benchmark Version", version_id)


async def numbered(db: Db, project: str, benchmark: str, number: int | None) -> Version | None:
    """Find the Version with this number or, with none, the newest."""
    select = _SELECT.filter_by(project=project, benchmark=benchmark)
    if number is not None:
        select = select.filter_by(number=number)
    row = (await db.execute(select.order_by(versions.c.number.desc()).limit(1))).mappings().first()
    return Version.of(row) if row else None


async def ids_beside(db: Db, version: Version) -> list[str]:
    """List the ids of all the Versions of its Benchmark."""
    select = sa.select(versions.c.id).filter_by(
        project=version.project, benchmark=version.benchmark
    )
    return list(await db.scalars(select))


async def scored_until(db: Db, version: Version, name: str | None, limit: int) -> list[Version]:
    """List this and the earlier Versions that have a representative Run, newest first."""
    is_scored = sa.exists().where(
        runs.c.version_id == versions.c.id,
        runs.c.represents.is_not(None),
        runs.c.name == name if name else sa.true(),
    )
    select = _SELECT.filter_by(project=version.project, benchmark=version.benchmark).where(
        versions.c.number <= version.number, is_scored
    )
    rows = await db.execute(select.order_by(versions.c.number.desc()).limit(limit))
    return [Version.of(row) for row in rows.mappings()]


async def newest_in(db: Db, project: str, limit: int) -> list[Version]:
    select = _SELECT.where(versions.c.project == project).order_by(versions.c.id.desc())
    return [Version.of(row) for row in (await db.execute(select.limit(limit))).mappings()]


async def newest_of_others(db: Db, project: str, benchmark: str) -> list[str]:
    """List the id of the newest Version of each of the Project's other Benchmarks."""
    query = sa.text(
        """SELECT DISTINCT ON (benchmark) id FROM benchmark_versions
           WHERE project = :project AND benchmark <> :benchmark ORDER BY benchmark, number DESC"""
    )
    return list(await db.scalars(query, {"project": project, "benchmark": benchmark}))


async def packed(db: Db, version_id: str) -> tuple[bytes, bytes]:
    """Read its RubricTable and its Pairs, as they are stored."""
    select = sa.select(*versions.c["standard", "pairs"]).filter_by(id=version_id)
    rubric_table, pairs = (await db.execute(select)).one()
    return rubric_table, pairs


async def newest_holding(db: Db, project: str, case_id: str) -> Version | None:
    # OFFSET 0 makes the search go newest first, and stop at the first CaseIndex that has the id.
    # It skips what is older than the Case. A time is its transaction's start, hence the margin.
    holds_it = sa.text(
        """snapshot_id = (
               SELECT s.id FROM (
                   SELECT id, roster FROM dataset_snapshots
                   WHERE project = :project AND id IN (SELECT snapshot_id FROM benchmark_versions)
                     AND created_at > (SELECT created_at - interval '1 hour' FROM assets
                                       WHERE id = :case_id)
                   ORDER BY id DESC OFFSET 0
               ) s WHERE position(:quoted_id IN s.roster) > 0 LIMIT 1)"""
    ).bindparams(project=project, case_id=case_id, quoted_id=f'"{case_id}"'.encode())
    select = _SELECT.where(holds_it).order_by(versions.c.id.desc()).limit(1)
    row = (await db.execute(select)).mappings().first()
    return Version.of(row) if row else None


async def page(db: Db, project: str, benchmark: str, paging: Paging) -> Page[Version]:
    select = _SELECT.filter_by(project=project, benchmark=benchmark)
    return await paginate(db, Version.of, select, versions.c.number, paging, newest_first=True)


async def newest_judges(db: Db) -> dict[str, JudgeSettings]:
    """Map each provider that a Version names to the judge of the newest such Version."""
    provider = versions.c.judge["provider"].as_string()
    place = sa.func.row_number().over(partition_by=provider, order_by=versions.c.created_at.desc())
    ranked = (
        sa.select(versions.c.judge, place.label("place")).where(provider.is_not(None)).subquery()
    )
    newest = await db.scalars(sa.select(ranked.c.judge).where(ranked.c.place == 1))
    return {judge["provider"]: JudgeSettings.model_validate(judge) for judge in newest}
