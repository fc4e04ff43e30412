"""Benchmark Versions."""

import sqlalchemy as sa

from app.domain.benchmarks.versions import Version
from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.tables.benchmarks import benchmark_versions as versions

_COLUMNS = [versions.c[name] for name in Version.model_fields]
_SELECT = f"SELECT {', '.join(Version.model_fields)} FROM benchmark_versions"


async def add(db: Db, **values: object) -> Version:
    insert = versions.insert().values(id=new_id("ver"), **values)
    return Version.of(await db.one(insert.returning(*_COLUMNS)))


async def get(db: Db, version_id: str) -> Version:
    if row := await db.row(f"{_SELECT} WHERE id = $1", version_id):
        return Version.of(row)
    raise NotFound("Benchmark Version", version_id)


async def numbered(db: Db, project: str, benchmark: str, number: int | None) -> Version | None:
    """The Version with this number or, with none, the newest."""
    row = await db.row(
        f"""{_SELECT} WHERE project = $1 AND benchmark = $2 AND number = coalesce($3, number)
            ORDER BY number DESC LIMIT 1""",
        *(project, benchmark, number),
    )
    return Version.of(row) if row else None


async def ids_beside(db: Db, version: Version) -> list[str]:
    """Of all the Versions of its Benchmark."""
    query = "SELECT id FROM benchmark_versions WHERE project = $1 AND benchmark = $2"
    return [row[0] for row in await db.rows(query, version.project, version.benchmark)]


async def newest_of_others(db: Db, project: str, benchmark: str) -> list[str]:
    """The id of the newest Version of each of the Project's other Benchmarks."""
    query = """SELECT DISTINCT ON (benchmark) id FROM benchmark_versions
               WHERE project = $1 AND benchmark <> $2 ORDER BY benchmark, number DESC"""
    return [row[0] for row in await db.rows(query, project, benchmark)]


async def packed(db: Db, version_id: str) -> tuple[bytes, bytes]:
    """Its Standard and its Pairs."""
    row = await db.one("SELECT standard, pairs FROM benchmark_versions WHERE id = $1", version_id)
    return row["standard"], row["pairs"]


async def newest_holding(db: Db, project: str, case_id: str) -> Version | None:
    # OFFSET 0 makes the search go newest first, and stop at the first Roster that has the id.
    row = await db.row(
        f"""{_SELECT} WHERE snapshot_id = (
                SELECT s.id FROM (
                    SELECT id, roster FROM dataset_snapshots
                    WHERE project = $1 AND id IN (SELECT snapshot_id FROM benchmark_versions)
                    ORDER BY id DESC OFFSET 0
                ) s WHERE position($2 IN s.roster) > 0 LIMIT 1
            ) ORDER BY id DESC LIMIT 1""",
        *(project, f'"{case_id}"'.encode()),
    )
    return Version.of(row) if row else None


async def page(db: Db, project: str, benchmark: str, paging: Paging) -> Page[Version]:
    select = sa.select(*_COLUMNS).filter_by(project=project, benchmark=benchmark)
    return await db.page(Version, select, versions.c.number, paging, newest_first=True)
