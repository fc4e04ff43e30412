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
# A re-evaluation is as old as the responses that it judges.
_SUBMITTED = """CASE WHEN runs.original_id IS NULL THEN runs.number
    ELSE (SELECT number FROM runs original WHERE original.id = runs.original_id) END"""
_IS_RETRY = "(name, revision) IS NOT DISTINCT FROM ($6, $7)"
_USED: sa.ColumnClause[Any] = sa.literal_column(_IS_REPRESENTATIVE)
# Runs and Run Groups record their origin alike.
FROM_GOAL: sa.ColumnClause[Any] = sa.literal_column("(origin->>'goal_id' IS NOT NULL)")


async def lock_candidate(db: Db, version_id: str, candidate: Candidate) -> None:
    """Make a candidate's new Runs take turns."""
    await db.lock("candidate", version_id, candidate.name, candidate.revision or "")


async def representative(db: Db, version_id: str, candidate: Candidate) -> Run | None:
    row = await db.row(
        """SELECT * FROM runs WHERE version_id = $1 AND name = $2 AND revision = $3
           AND represents IS NOT NULL ORDER BY number DESC LIMIT 1""",
        *(version_id, candidate.name, candidate.revision or ""),
    )
    return Run.of(row, used_for_score=True) if row else None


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


async def of_submission(db: Db, submission_id: str, version_id: str) -> list[Run]:
    """A Run and its re-evaluations, as far as they are of this Version, oldest first."""
    query = f"{_SELECT} WHERE (id = $1 OR original_id = $1) AND version_id = $2 ORDER BY number"
    return [Run.of(row) for row in await db.rows(query, submission_id, version_id)]


async def newest(
    db: Db,
    version_ids: Sequence[str],
    name: str,
    revision: str | None,
    completed: bool,
    last: Run | None,
) -> Run | None:
    """A candidate's Run with the newest responses.

    The Runs of the revision of `last` come after the others, their representative first and `last`
    at the very end, so that a retry is never held against the attempt before it.

    What a Goal tried on some of the Cases is nobody's submission, and is never a completed Run.
    """
    row = await db.row(
        f"""{_SELECT} WHERE version_id = ANY($1) AND name = $2 AND revision = coalesce($3, revision)
            AND (NOT $4 OR (origin->>'goal_id' IS NULL AND planned_trials = (
                SELECT count(completed_at) FROM trials WHERE run_id = runs.id AND counted)))
            ORDER BY coalesce(original_id, id) IS NOT DISTINCT FROM $5, {_IS_RETRY},
                     {_IS_RETRY} AND NOT {_IS_REPRESENTATIVE},
                     origin->>'goal_id' IS NOT NULL, {_SUBMITTED} DESC, number LIMIT 1""",
        *(version_ids, name, revision, completed, last and last.submission_id),
        *(last and last.candidate.name, last and (last.candidate.revision or "")),
    )
    return Run.of(row) if row else None


async def revisions_beginning(
    db: Db, version_ids: Sequence[str], name: str, start: str
) -> list[str]:
    query = """SELECT DISTINCT revision FROM runs
               WHERE version_id = ANY($1) AND name = $2 AND starts_with(revision, $3)"""
    return [row[0] for row in await db.rows(query, version_ids, name, start)]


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
        f"""SELECT runs.*, count(*) OVER () AS total FROM runs
            WHERE version_id = $1 AND number IN (
                SELECT max(number) FROM runs
                WHERE version_id = $1 AND represents IS NOT NULL AND name = coalesce($3, name)
                GROUP BY name, revision)
            ORDER BY {_SUBMITTED} DESC LIMIT $2""",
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
        (FROM_GOAL, query.from_goal),
    ]
    select = _in_version(version_id).where(
        *(c == value for c, value in filters if value is not None)
    )
    return await db.page(Run, select, runs.c.number, query, newest_first=True)


async def representations(db: Db, version_id: str, paging: Paging) -> Page[Representation]:
    select = _in_version(version_id).where(runs.c.represents.is_not(None))
    return await db.page(Representation, select, runs.c.number, paging, newest_first=True)
