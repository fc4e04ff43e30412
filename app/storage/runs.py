"""Runs, and which of them represents each candidate."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.domain.runs import Candidate, Representation, Run, RunOrigin, RunPlan, RunQuery
from app.domain.versions import Version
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


async def representatives(db: Db, version_id: str, limit: int | None) -> tuple[list[Run], int]:
    """The newest representative Runs, oldest first, and how many there are in all."""
    rows = await db.rows(
        f"""SELECT *, count(*) OVER () AS total FROM runs
            WHERE version_id = $1 AND {_IS_REPRESENTATIVE} ORDER BY number DESC LIMIT $2""",
        *(version_id, limit),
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
