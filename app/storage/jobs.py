"""Job rows. A row exists until its work is done; whoever holds its lease may write for it."""

from collections.abc import Collection, Sequence

from app.domain.jobs import LONGEST_DELAY_SECONDS, Job, JobPayload, Lane
from app.storage.database import Db

_HELD = "id = $1 AND attempt = $2 AND claimed AND due_at > clock_timestamp()"
# How long a job of an unknown kind is left for a worker of a newer release.
_UNKNOWN_KIND_WAIT = "interval '15 minutes'"


async def add(
    db: Db, project: str, subject: str, tasks: Sequence[JobPayload], delay: float
) -> None:
    await db.execute(
        """INSERT INTO jobs (project, subject, due_at, lane, kind, payload, turn)
           SELECT $1, $2, now() + $3 * interval '1s', lane, kind, payload::json,
                  row_number() OVER (PARTITION BY lane ORDER BY place)
           FROM unnest($4::text[], $5::text[], $6::text[])
                WITH ORDINALITY AS new (lane, kind, payload, place)""",
        *(project, subject, delay),
        [task.lane for task in tasks],
        [task.kind for task in tasks],
        [task.model_dump_json() for task in tasks],
    )


async def claim(
    db: Db, lane: Lane, kinds: Collection[str], busy: Collection[str], lease: float
) -> Job | None:
    """Take the next due job whose subject is not in `busy`. A lapsed lease counts as a failure."""
    row = await db.row(
        f"""UPDATE jobs SET claimed = true, attempt = attempt + 1,
                due_at = clock_timestamp() + $3 * interval '1s',
                failures = failures + claimed::int,
                last_error = CASE WHEN claimed THEN 'Its worker stopped.' ELSE last_error END
            WHERE id = (
                SELECT id FROM jobs WHERE lane = $1 AND due_at <= now() AND subject <> ALL($2)
                    AND (kind = ANY($4) OR due_at <= now() - {_UNKNOWN_KIND_WAIT})
                ORDER BY turn, id LIMIT 1 FOR UPDATE SKIP LOCKED
            ) RETURNING {", ".join(Job._fields)}""",
        *(lane, list(busy), lease, list(kinds)),
    )
    return Job(*row) if row else None


async def correct_due_times(db: Db, lease: float) -> None:
    """Bring back the due times and leases that a clock set back has left far in the future.

    A lease is shortened and not ended, since its holder may be alive and about to renew it.
    """
    await db.execute(
        """UPDATE jobs SET due_at = clock_timestamp() + claimed::int * $1::float8 * interval '1s'
           WHERE id IN (
               SELECT id FROM jobs
               WHERE due_at > clock_timestamp() + greatest($1, $2::float8) * interval '1s'
               FOR UPDATE SKIP LOCKED
           )""",
        *(lease, LONGEST_DELAY_SECONDS),
    )


async def renew(db: Db, job: Job, lease: float, *, progressed: bool = False) -> bool:
    """Extend the lease, if it is still held. Progress forgives earlier failures."""
    query = f"""UPDATE jobs SET due_at = clock_timestamp() + $3 * interval '1s',
                                failures = CASE WHEN $4 THEN 0 ELSE failures END
                WHERE {_HELD} RETURNING true"""
    return bool(await db.value(query, job.id, job.attempt, lease, progressed))


async def finish(db: Db, job: Job) -> bool:
    query = f"DELETE FROM jobs WHERE {_HELD} RETURNING true"
    return bool(await db.value(query, job.id, job.attempt))


async def release(db: Db, job: Job, delay: float = 0, error: str | None = None) -> None:
    await db.execute(
        f"""UPDATE jobs SET claimed = false, due_at = clock_timestamp() + $3 * interval '1s',
                failures = failures + ($4::text IS NOT NULL)::int,
                last_error = coalesce($4, last_error)
            WHERE {_HELD}""",
        *(job.id, job.attempt, delay, error),
    )


async def cancel(db: Db, subject: str) -> None:
    await db.execute("DELETE FROM jobs WHERE subject = $1", subject)


async def drop_waiting(db: Db, subject: str, lane: Lane) -> None:
    """Jobs under way keep what they have paid for, and meet the fault themselves."""
    query = "DELETE FROM jobs WHERE subject = $1 AND lane = $2 AND NOT claimed"
    await db.execute(query, subject, lane)


async def any_left(db: Db, subject: str) -> bool:
    return bool(await db.value("SELECT true FROM jobs WHERE subject = $1 LIMIT 1", subject))


async def backlog(db: Db) -> dict[str, int]:
    return {row[0]: row[1] for row in await db.rows("SELECT lane, count(*) FROM jobs GROUP BY 1")}
