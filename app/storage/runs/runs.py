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
from app.storage.queries import among, paginate
from app.storage.tables.runs import runs

_IS_REPRESENTATIVE = """(runs.represents IS NOT NULL AND NOT EXISTS (
    SELECT FROM runs later
    WHERE later.version_id = runs.version_id
      AND later.name = runs.name AND later.revision = runs.revision
      AND later.number > runs.number AND later.represents IS NOT NULL))"""
# A re-evaluation is as old as the responses that it judges.
_SUBMITTED = """CASE WHEN runs.original_id IS NULL THEN runs.number
    ELSE (SELECT number FROM runs original WHERE original.id = runs.original_id) END"""
_IS_RETRY = "(name, revision) IS NOT DISTINCT FROM (:last_name, :last_revision)"
_USED: sa.ColumnClause[Any] = sa.literal_column(_IS_REPRESENTATIVE)
_SELECT = sa.select(runs, _USED.label("used_for_score"))
_ADD = runs.insert().returning(runs)
_GET = _SELECT.filter_by(id=sa.bindparam("run"))
_GET_MANY = _SELECT.filter_by(id=sa.any_(sa.bindparam("runs")))
# Runs and Run Groups record their origin alike.
FROM_GOAL: sa.ColumnClause[Any] = sa.literal_column("(origin->>'goal_id' IS NOT NULL)")


async def lock_candidate(db: Db, version_id: str, candidate: Candidate) -> None:
    """Make a candidate's new Runs take turns."""
    await db.lock("candidate", version_id, candidate.name, candidate.revision or "")


async def representative(db: Db, version_id: str, candidate: Candidate) -> Run | None:
    select = (
        sa.select(runs)
        .filter_by(version_id=version_id, name=candidate.name, revision=candidate.revision or "")
        .where(runs.c.represents.is_not(None))
        .order_by(runs.c.number.desc())
    )
    row = (await db.execute(select.limit(1))).mappings().first()
    return Run.of(row, used_for_score=True) if row else None


async def add(
    db: Db, version: Version, plan: RunPlan, origin: RunOrigin, represents: str | None, author: str
) -> Run:
    values = dict(
        id=new_id("run"),
        project=version.project,
        version_id=version.id,
        name=plan.candidate.name,
        revision=plan.candidate.revision or "",
        candidate=plan.candidate,
        planned_trials=plan.planned_trials,
        aggregation=plan.aggregation,
        settings=plan.settings,
        ran_at=plan.ran_at,
        represents=represents,
        author=author,
        **dict(origin),
    )
    row = (await db.execute(_ADD, values)).mappings().one()
    return Run.of(row, used_for_score=represents is not None)


async def get(db: Db, run_id: str) -> Run:
    if row := (await db.execute(_GET, {"run": run_id})).mappings().first():
        return Run.of(row)
    raise NotFound("Run", run_id)


async def get_many(db: Db, ids: Sequence[str]) -> list[Run]:
    result = await db.execute(_GET_MANY, {"runs": ids})
    return [Run.of(row) for row in result.mappings()]


async def of_submission(db: Db, submission_id: str, version_id: str) -> list[Run]:
    """List a Run and its re-evaluations, as far as they are of this Version, oldest first."""
    is_of_it = (runs.c.id == submission_id) | (runs.c.original_id == submission_id)
    select = _SELECT.filter_by(version_id=version_id).where(is_of_it).order_by(runs.c.number)
    return [Run.of(row) for row in (await db.execute(select)).mappings()]


async def newest(
    db: Db,
    version_ids: Sequence[str],
    name: str,
    revision: str | None,
    completed: bool,
    last: Run | None,
) -> Run | None:
    """Find a candidate's Run with the newest responses.

    The Runs of the revision of `last` come after the others, their representative first and `last`
    at the very end, so that a retry is never held against the attempt before it.

    What a Goal tried on some of the Cases is nobody's submission, and is never a completed Run.
    """
    query = sa.text(
        f"""SELECT *, {_IS_REPRESENTATIVE} AS used_for_score FROM runs
            WHERE version_id = ANY(:versions) AND name = :name
            AND revision = coalesce(:revision, revision)
            AND (NOT :completed OR (origin->>'goal_id' IS NULL AND planned_trials = (
                SELECT count(completed_at) FROM trials WHERE run_id = runs.id AND counted)))
            ORDER BY coalesce(original_id, id) IS NOT DISTINCT FROM :last_id, {_IS_RETRY},
                     {_IS_RETRY} AND NOT {_IS_REPRESENTATIVE},
                     origin->>'goal_id' IS NOT NULL, {_SUBMITTED} DESC, number LIMIT 1"""
    )
    values = {
        "versions": version_ids,
        "name": name,
        "revision": revision,
        "completed": completed,
        "last_id": last and last.submission_id,
        "last_name": last and last.candidate.name,
        "last_revision": last and (last.candidate.revision or ""),
    }
    row = (await db.execute(query, values)).mappings().first()
    return Run.of(row) if row else None


async def revisions_beginning(
    db: Db, version_ids: Sequence[str], name: str, start: str
) -> list[str]:
    select = sa.select(runs.c.revision).distinct().filter_by(name=name)
    begins = sa.func.starts_with(runs.c.revision, start)
    return list(await db.scalars(select.where(among(runs.c.version_id, version_ids), begins)))


class Activity(NamedTuple):
    """These counts never fall, and any change to the Runs' results raises one of them."""

    runs: int
    trials: int
    revisions: int


async def activity(db: Db, version_id: str, name: str | None) -> Activity:
    query = sa.text(
        """SELECT count(*), coalesce(sum(t.count), 0)::bigint, coalesce(sum(t.sum), 0)::bigint
           FROM runs, LATERAL (SELECT count(*), sum(revision) FROM trials WHERE run_id = runs.id) t
           WHERE version_id = :version AND name = coalesce(:name, name)"""
    )
    return Activity(*(await db.execute(query, {"version": version_id, "name": name})).one())


async def count(db: Db, version_id: str) -> int:
    """Count a Version's Runs. Any change to the list of them raises the count."""
    select = sa.select(sa.func.count()).where(runs.c.version_id == version_id)
    return int(await db.scalar(select))


async def any_in(db: Db, project: str) -> bool:
    query = sa.text(
        """SELECT EXISTS (SELECT FROM benchmark_versions v,
                          LATERAL (SELECT FROM runs WHERE version_id = v.id LIMIT 1) AS run
                          WHERE v.project = :project)"""
    )
    return bool(await db.scalar(query, {"project": project}))


async def representatives(
    db: Db, version_id: str, limit: int | None, name: str | None = None
) -> tuple[list[Run], int]:
    """List the newest representative Runs, oldest first, and count how many there are in all."""
    query = sa.text(
        f"""SELECT runs.*, count(*) OVER () AS total FROM runs
            WHERE version_id = :version AND number IN (
                SELECT max(number) FROM runs
                WHERE version_id = :version AND represents IS NOT NULL
                  AND name = coalesce(:name, name)
                GROUP BY name, revision)
            ORDER BY {_SUBMITTED} DESC LIMIT :limit"""
    )
    result = await db.execute(query, {"version": version_id, "limit": limit, "name": name})
    rows = result.mappings().all()
    found = [Run.of(row, used_for_score=True) for row in reversed(rows)]
    return found, rows[0]["total"] if rows else 0


async def page(db: Db, version_id: str, query: RunQuery) -> Page[Run]:
    filters = [
        (runs.c.name, query.candidate),
        (runs.c.revision, query.revision),
        (runs.c.source, query.source),
        (_USED, query.used_for_score),
        (FROM_GOAL, query.from_goal),
    ]
    select = _SELECT.filter_by(version_id=version_id).where(
        *(c == value for c, value in filters if value is not None)
    )
    return await paginate(db, Run.of, select, runs.c.number, query, newest_first=True)


async def representations(db: Db, version_id: str, paging: Paging) -> Page[Representation]:
    select = _SELECT.filter_by(version_id=version_id).where(runs.c.represents.is_not(None))
    return await paginate(db, Representation.of, select, runs.c.number, paging, newest_first=True)
