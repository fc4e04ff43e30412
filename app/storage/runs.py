"""Runs, and which of them represents each candidate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.domain.benchmarks.versions import Version
from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.domain.runs.runs import Candidate, Representation, Run, RunOrigin, RunPlan, RunQuery
from app.storage.database import Db
from app.storage.tables.runs import runs

_IS_REPRESENTATIVE = """(runs.represents IS NOT NULL AND NOT EXISTS (
    SELECT FROM runs later
    WHERE later.version_id = runs.version_id
      AND later.name = runs.name AND later.revision = runs.revision
      AND later.number > runs.number AND later.represents IS NOT NULL))"""
_SELECT = f"SELECT *, {_IS_REPRESENTATIVE} AS used_for_score FROM runs"
_USED: sa.ColumnClause[Any] = sa.literal_column(_IS_REPRESENTATIVE)


async def lock_candidate(db: Db, version_id: str, candidate: Candidate) -> bool:
    """Make a candidate's new Runs take turns, and say whether it has a representative."""
    key = (version_id, candidate.name, candidate.revision or "")
    await db.lock("candidate", *key)
    represented: bool = await db.value(
        """SELECT EXISTS (SELECT FROM runs WHERE version_id = $1 AND name = $2 AND revision = $3
                          AND represents IS NOT NULL)""",
        *key,
    )
    return represented


async def add(
    db: Db, version: Version, plan: RunPlan, origin: RunOrigin, represents: str | None, author: str
) -> Run:
    row = await db.insert(
        runs,
        id=new_id("run"),
        project=version.project,
        version_id=version.id,
        name=plan.candidate.name,
        revision=plan.candidate.revision or "",
        candidate=plan.candidate,
        planned_trials=plan.planned_trials,
        aggregation=plan.aggregation,
        settings=plan.settings,
        represents=represents,
        author=author,
        **dict(origin),
    )
    return Run.of(row, used_for_score=represents is not None)


async def get(db: Db, run_id: str) -> Run:
    if row := await db.row(f"{_SELECT} WHERE id = $1", run_id):
        return Run.of(row)
    raise NotFound("Run", run_id)


async def get_many(db: Db, ids: Sequence[str]) -> list[Run]:
    return [Run.of(row) for row in await db.rows(f"{_SELECT} WHERE id = ANY($1)", ids)]


class Activity(NamedTuple):
    """Counts that only ever rise, one of them with any change to the Runs' results."""

    runs: int
    trials: int
    revisions: int


async def activity(db: Db, version_id: str, name: str | None) -> Activity:
    row = await db.one(
        """SELECT count(*), coalesce(sum(t.count), 0)::bigint, coalesce(sum(t.sum), 0)::bigint
           FROM runs, LATERAL (SELECT count(*), sum(revision) FROM trials WHERE run_id = runs.id) t
           WHERE version_id = $1 AND name = coalesce($2, name)""",
        *(version_id, name),
    )
    return Activity(*row)


async def count(db: Db, version_id: str) -> int:
    """It rises with any change to the Version's list of Runs."""
    found: int = await db.value("SELECT count(*) FROM runs WHERE version_id = $1", version_id)
    return found


async def representatives(
    db: Db, version_id: str, limit: int | None, name: str | None = None
) -> tuple[list[Run], int]:
    """The newest representative Runs, oldest first, and how many there are in all."""
    rows = await db.rows(
        """SELECT runs.*, total FROM runs JOIN (
               SELECT max(number) AS number, count(*) OVER () AS total FROM runs
               WHERE version_id = $1 AND represents IS NOT NULL AND name = coalesce($3, name)
               GROUP BY name, revision ORDER BY 1 DESC LIMIT $2) newest USING (number)
           WHERE version_id = $1 ORDER BY number DESC""",
        *(version_id, limit, name),
    )
    found = [Run.of(row, used_for_score=True) for row in reversed(rows)]
    return found, rows[0]["total"] if rows else 0


def _in_version(version_id: str) -> Any:
    return sa.select(runs, _USED.label("used_for_score")).filter_by(version_id=version_id)


async def page(db: Db, version_id: str, query: RunQuery) -> Page[Run]:
    filters = [
        (runs.c.name, query.candidate),
        (runs.c.revision, query.revision),
        (runs.c.source, query.source),
        (_USED, query.used_for_score),
    ]
    select = _in_version(version_id).where(
        *(c == value for c, value in filters if value is not None)
    )
    return await db.page(Run, select, runs.c.number, query, newest_first=True)


async def representations(db: Db, version_id: str, paging: Paging) -> Page[Representation]:
    select = _in_version(version_id).where(runs.c.represents.is_not(None))
    return await db.page(Representation, select, runs.c.number, paging, newest_first=True)
