"""Job rows and their history. Only the holder of a job's lease may write for it.

A job is waiting, claimed or failed. The row of one that succeeds or is cancelled is deleted.
"""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from app.domain.jobs import (
    JOBS_PER_SUBJECT,
    LONGEST_DELAY_SECONDS,
    AttemptOutcome,
    Job,
    JobMessage,
    JobPayload,
    Lane,
)
from app.storage.database import Db
from app.storage.queries import among
from app.storage.tables import Moment
from app.storage.tables.work import job_attempts, jobs

Condition = sa.ColumnElement[bool]

_NOW = sa.func.clock_timestamp(type_=Moment)
_UNFINISHED = jobs.c.failed_at.is_(None)
_DUE = sa.and_(_UNFINISHED, ~jobs.c.claimed, jobs.c.due_at <= _NOW)
_JOB = [jobs.c[name] for name in Job._fields]
# A job of an unknown kind is left this long for a worker of a newer release.
_UNKNOWN_KIND_SECONDS = 15 * 60
# These bound the work of one sweep in a lane, and of one pruning.
_MAX_DUE, _MAX_PRUNED = 100, 100_000


def _in(seconds: float) -> sa.ColumnElement[Any]:
    return _NOW + timedelta(seconds=seconds)


def _held(job: Job, *, even_lapsed: bool = False) -> Condition:
    is_this_attempt = sa.and_(jobs.c.id == job.id, jobs.c.attempt == job.attempt)
    return sa.and_(
        is_this_attempt, jobs.c.claimed, sa.true() if even_lapsed else jobs.c.due_at > _NOW
    )


def _due(known_kinds: Collection[str]) -> Condition:
    is_overdue = jobs.c.due_at <= _in(-_UNKNOWN_KIND_SECONDS)
    return sa.and_(_DUE, jobs.c.kind.in_(list(known_kinds)) | is_overdue)


def _unlocked(*conditions: Condition) -> Condition:
    """Match the rows that nobody has locked, so that a paused worker cannot stall the sweep."""
    ids = sa.select(jobs.c.id).where(*conditions).with_for_update(skip_locked=True)
    return jobs.c.id.in_(ids.correlate(None))


async def _end_attempts(
    db: Db, change: sa.Update | sa.Delete, outcome: AttemptOutcome, error: str | None = None
) -> bool:
    """Change claimed jobs and record their attempts, in one statement. Tell if there were any."""
    names = ["attempt", "kind", "project", "subject"]
    ended = change.returning(*jobs.c["id", "claimed_at", *names]).cte("ended")
    record = job_attempts.insert().from_select(
        ["job_id", "started_at", *names, "ended_at", "outcome", "error"],
        sa.select(ended, _NOW, sa.literal(outcome), sa.literal(error, sa.Text)),
    )
    return bool(await db.scalar(record.returning(job_attempts.c.id)))


async def database_identity(db: Db) -> str:
    """Name this database in a way that differs for every other, even a restored copy of it."""
    query = """SELECT to_hex(system_identifier) || '-' || oid
               FROM pg_control_system(), pg_database WHERE datname = current_database()"""
    return str(await db.scalar(sa.text(query)))


async def add(
    db: Db, project: str, subject: str, payloads: Sequence[JobPayload]
) -> list[JobMessage]:
    statement = sa.text(
        """INSERT INTO jobs (project, subject, due_at, lane, kind, payload, turn)
           SELECT :project, :subject, now(), lane, kind, payload::json,
                  row_number() OVER (PARTITION BY lane ORDER BY place)
           FROM unnest(CAST(:lanes AS text[]), CAST(:kinds AS text[]), CAST(:payloads AS text[]))
                WITH ORDINALITY AS new (lane, kind, payload, place)
           RETURNING lane, kind, id, attempt, turn"""
    )
    columns = {
        "lanes": [payload.lane for payload in payloads],
        "kinds": [payload.kind for payload in payloads],
        "payloads": [payload.model_dump_json() for payload in payloads],
    }
    rows = await db.execute(statement, {"project": project, "subject": subject, **columns})
    return [JobMessage(*row) for row in rows]


async def find_due(db: Db, job_id: int, known_kinds: Collection[str]) -> Job | None:
    row = (await db.execute(sa.select(*_JOB).where(jobs.c.id == job_id, _due(known_kinds)))).first()
    return Job(*row) if row else None


async def next_due(
    db: Db, lane: Lane, known_kinds: Collection[str], subject: str | None = None
) -> list[Job]:
    """List, in turn, the first few due jobs of one subject or of each."""
    in_turn = jobs.c.turn, jobs.c.id
    place = sa.func.row_number().over(partition_by=jobs.c.subject, order_by=in_turn)
    due = sa.select(jobs.c.id, place.label("place")).where(jobs.c.lane == lane, _due(known_kinds))
    ranked = (due.where(jobs.c.subject == subject) if subject else due).subquery()
    first = sa.select(*_JOB).where(jobs.c.id == ranked.c.id, ranked.c.place <= JOBS_PER_SUBJECT)
    return [Job(*row) for row in await db.execute(first.order_by(*in_turn).limit(_MAX_DUE))]


async def claim(db: Db, job_id: int, lease: float) -> Job | None:
    update = jobs.update().where(jobs.c.id == job_id, _DUE)
    lease_taken = update.values(
        claimed=True, claimed_at=_NOW, due_at=_in(lease), attempt=jobs.c.attempt + 1
    )
    row = (await db.execute(lease_taken.returning(*_JOB))).first()
    return Job(*row) if row else None


async def skip_attempt(db: Db, job_id: int, attempt: int) -> None:
    """Pass over an attempt that arq began but no worker claimed, so that it can be sent anew."""
    unclaimed = _unlocked(jobs.c.id == job_id, jobs.c.attempt == attempt, _DUE)
    await db.execute(jobs.update().where(unclaimed).values(attempt=attempt + 1))


async def renew(
    db: Db, job: Job, lease: float, *, progressed: bool = False, even_lapsed: bool = False
) -> bool:
    """Extend the lease, if it is still held. Progress clears the count of failures."""
    failures = 0 if progressed else jobs.c.failures
    held = _held(job, even_lapsed=even_lapsed)
    update = jobs.update().where(held).values(due_at=_in(lease), failures=failures)
    return bool(await db.scalar(update.returning(jobs.c.id)))


async def finish(db: Db, job: Job) -> bool:
    return await _end_attempts(db, jobs.delete().where(_held(job)), "succeeded")


async def fail(db: Db, job: Job, error: str) -> bool:
    update = jobs.update().where(_held(job)).values(claimed=False, failed_at=_NOW, last_error=error)
    return await _end_attempts(db, update, "failed", error)


async def release(db: Db, job: Job, delay: float = 0, error: str | None = None) -> None:
    update = jobs.update().where(_held(job)).values(claimed=False, due_at=_in(delay))
    if error is None:
        await _end_attempts(db, update, "released")
    else:
        update = update.values(failures=jobs.c.failures + 1, last_error=error)
        await _end_attempts(db, update, "error", error)


async def expire_leases(db: Db) -> None:
    """Make the jobs whose leases have lapsed wait again. Each lapse counts as a failure."""
    error = "Its lease ran out."
    update = jobs.update().where(_unlocked(jobs.c.claimed, jobs.c.due_at <= _NOW))
    update = update.values(claimed=False, failures=jobs.c.failures + 1, last_error=error)
    await _end_attempts(db, update, "lapsed", error)


async def correct_due_times(db: Db, lease: float) -> None:
    """Bring back the due times and leases that a clock set back has left far in the future.

    A lease is shortened and not ended, since its holder may be alive and about to renew it.
    """
    too_late = _unlocked(jobs.c.due_at > _in(max(lease, LONGEST_DELAY_SECONDS)))
    due_at = sa.case((jobs.c.claimed, _in(lease)), else_=_NOW)
    await db.execute(jobs.update().where(too_late).values(due_at=due_at))


async def cancel(db: Db, subject: str) -> None:
    # Waiting jobs go first, so that one which is claimed meanwhile goes with the second statement.
    delete = jobs.delete().where(jobs.c.subject == subject, _UNFINISHED)
    await db.execute(delete.where(~jobs.c.claimed))
    await _end_attempts(db, delete, "cancelled")


async def drop_waiting(db: Db, subject: str, kind: str) -> None:
    """Delete the unclaimed jobs. Those under way save what they paid for, then meet the fault."""
    waiting = jobs.delete().where(_UNFINISHED).filter_by(subject=subject, kind=kind, claimed=False)
    await db.execute(waiting)


async def any_left(db: Db, subject: str) -> bool:
    return bool(
        await db.scalar(sa.select(sa.exists().where(jobs.c.subject == subject, _UNFINISHED)))
    )


async def unfinished(db: Db, job_ids: Collection[int]) -> set[int]:
    return set(await db.scalars(sa.select(jobs.c.id).where(among(jobs.c.id, job_ids), _UNFINISHED)))


async def backlog(db: Db, *, failed: bool = False) -> dict[str, int]:
    """Count each lane's waiting and claimed jobs, or else its failed ones."""
    counts = sa.select(jobs.c.lane, sa.func.count()).where(~_UNFINISHED if failed else _UNFINISHED)
    return {row[0]: row[1] for row in await db.execute(counts.group_by(jobs.c.lane))}


async def prune(db: Db, days: float) -> None:
    """Delete the failed jobs and the history that are older than this."""
    # Unlike clock_timestamp(), now() is constant within a statement, so an index can serve it.
    cutoff = sa.func.now() - timedelta(days=days)
    await db.execute(jobs.delete().where(jobs.c.failed_at < cutoff))
    old = sa.select(job_attempts.c.id).where(job_attempts.c.ended_at < cutoff).limit(_MAX_PRUNED)
    await db.execute(job_attempts.delete().where(job_attempts.c.id.in_(old.correlate(None))))
