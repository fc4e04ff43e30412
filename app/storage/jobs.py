"""Job rows. A row exists until its work is done; whoever holds its lease may write for it."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from app.domain.jobs import LONGEST_DELAY_SECONDS, Job, JobPayload, Lane
from app.storage.database import Db
from app.storage.tables.work import jobs

_HELD = "id = :id AND attempt = :attempt AND claimed AND due_at > clock_timestamp()"
# How long a job of an unknown kind is left for a worker of a newer release.
_UNKNOWN_KIND_WAIT = "interval '15 minutes'"


async def add(
    db: Db, project: str, subject: str, tasks: Sequence[JobPayload], delay: float
) -> None:
    statement = sa.text(
        """INSERT INTO jobs (project, subject, due_at, lane, kind, payload, turn)
           SELECT :project, :subject, now() + :delay * interval '1s', lane, kind, payload::json,
                  row_number() OVER (PARTITION BY lane ORDER BY place)
           FROM unnest(CAST(:lanes AS text[]), CAST(:kinds AS text[]), CAST(:payloads AS text[]))
                WITH ORDINALITY AS new (lane, kind, payload, place)"""
    )
    columns = {
        "lanes": [task.lane for task in tasks],
        "kinds": [task.kind for task in tasks],
        "payloads": [task.model_dump_json() for task in tasks],
    }
    await db.execute(statement, {"project": project, "subject": subject, "delay": delay, **columns})


async def claim(
    db: Db, lane: Lane, kinds: Collection[str], busy: Collection[str], lease: float
) -> Job | None:
    """Take the next due job whose subject is not in `busy`. A lapsed lease counts as a failure."""
    statement = sa.text(
        f"""UPDATE jobs SET claimed = true, attempt = attempt + 1,
                due_at = clock_timestamp() + :seconds * interval '1s',
                failures = failures + claimed::int,
                last_error = CASE WHEN claimed THEN 'Its worker stopped.' ELSE last_error END
            WHERE id = (
                SELECT id FROM jobs WHERE lane = :lane AND due_at <= now() AND subject <> ALL(:busy)
                    AND (kind = ANY(:kinds) OR due_at <= now() - {_UNKNOWN_KIND_WAIT})
                ORDER BY turn, id LIMIT 1 FOR UPDATE SKIP LOCKED
            ) RETURNING {", ".join(Job._fields)}"""
    )
    values = {"lane": lane, "busy": list(busy), "seconds": lease, "kinds": list(kinds)}
    row = (await db.execute(statement, values)).first()
    return Job(*row) if row else None


async def correct_due_times(db: Db, lease: float) -> None:
    """Bring back the due times and leases that a clock set back has left far in the future.

    A lease is shortened and not ended, since its holder may be alive and about to renew it.
    """
    statement = sa.text(
        """UPDATE jobs SET due_at = clock_timestamp() + :lease * interval '1s' * claimed::int
           WHERE id IN (
               SELECT id FROM jobs WHERE due_at > clock_timestamp() + :longest * interval '1s'
               FOR UPDATE SKIP LOCKED
           )"""
    )
    await db.execute(statement, {"lease": lease, "longest": max(lease, LONGEST_DELAY_SECONDS)})


async def renew(db: Db, job: Job, lease: float, *, progressed: bool = False) -> bool:
    """Extend the lease, if it is still held. Progress forgives earlier failures."""
    statement = sa.text(
        f"""UPDATE jobs SET due_at = clock_timestamp() + :lease * interval '1s',
                            failures = CASE WHEN :progressed THEN 0 ELSE failures END
            WHERE {_HELD} RETURNING true"""
    )
    values = {"id": job.id, "attempt": job.attempt, "lease": lease, "progressed": progressed}
    return bool(await db.scalar(statement, values))


async def finish(db: Db, job: Job) -> bool:
    statement = sa.text(f"DELETE FROM jobs WHERE {_HELD} RETURNING true")
    return bool(await db.scalar(statement, {"id": job.id, "attempt": job.attempt}))


async def release(db: Db, job: Job, delay: float = 0, error: str | None = None) -> None:
    statement = sa.text(
        f"""UPDATE jobs SET claimed = false, due_at = clock_timestamp() + :delay * interval '1s',
                failures = failures + (CAST(:error AS text) IS NOT NULL)::int,
                last_error = coalesce(:error, last_error)
            WHERE {_HELD}"""
    )
    await db.execute(
        statement, {"id": job.id, "attempt": job.attempt, "delay": delay, "error": error}
    )


async def cancel(db: Db, subject: str) -> None:
    await db.execute(jobs.delete().filter_by(subject=subject))


async def drop_waiting(db: Db, subject: str, lane: Lane) -> None:
    """Jobs under way keep what they have paid for, and meet the fault themselves."""
    await db.execute(jobs.delete().filter_by(subject=subject, lane=lane, claimed=False))


async def any_left(db: Db, subject: str) -> bool:
    return bool(await db.scalar(sa.exists().where(jobs.c.subject == subject).select()))


async def backlog(db: Db) -> dict[str, int]:
    rows = await db.execute(sa.select(jobs.c.lane, sa.func.count()).group_by(jobs.c.lane))
    return {row[0]: row[1] for row in rows}
