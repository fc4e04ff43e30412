"""The functions that arq calls: one for each kind of job, and the sweep.

Each takes arq's `ctx`, which holds the `runtime`, the counts of what this worker is `running`, and
the database's `uptime`.
"""

import math
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from arq import Retry, func
from arq.worker import Function

from app.domain.errors import Unavailable
from app.domain.jobs import JOBS_PER_SUBJECT, LANES, SLOTS, JobMessage, Lane
from app.services.runtime import Runtime
from app.services.webhooks import delivering
from app.storage import jobs
from app.storage.webhooks import deliveries
from app.workers.attempts import attempt
from app.workers.handlers import HANDLERS

Context = dict[str, Any]

# This function takes the jobs of every kind that has no handler.
_UNKNOWN_KIND = "abandon_unknown_kind"
# After this many offers to workers without room, a job leaves arq until one with room sends it.
_MAX_OFFERS = 8
# After an outage of the database, workers have this long to renew the leases that it outlasted.
_RENEWAL_SECONDS = 4


@dataclass
class _Uptime:
    since: float = -math.inf
    """When this worker's sweeps last began to reach the database."""


def new_context(runtime: Runtime) -> Context:
    return {"runtime": runtime, "running": defaultdict(Counter), "uptime": _Uptime()}


def functions_of(lane: Lane) -> list[Function]:
    kinds = [kind for kind, handler in HANDLERS.items() if handler.payload.lane == lane]
    return [_function(name) for name in [*kinds, _UNKNOWN_KIND]]


def _function(name: str) -> Function:
    async def run(ctx: Context, job_id: int) -> None:
        await _run_job(ctx, name, job_id)

    return func(run, name=name)


def _function_name(kind: str) -> str:
    return kind if kind in HANDLERS else _UNKNOWN_KIND


async def _run_job(ctx: Context, function: str, job_id: int) -> None:
    """Claim a job and attempt it. A message that is repeated, early or out of date does nothing."""
    runtime: Runtime = ctx["runtime"]
    # While the database is away the message is dropped, and the sweep sends it again.
    with suppress(Unavailable):
        async with runtime.database.connect() as db:
            found = await jobs.find_due(db, job_id, HANDLERS)
        if found is None or _function_name(found.kind) != function:
            return
        running: Counter[str] = ctx["running"][found.lane]
        # arq counts slots too, but from zero again after each Redis error.
        if running[found.subject] >= JOBS_PER_SUBJECT or running.total() >= SLOTS[found.lane]:
            if ctx["job_try"] < _MAX_OFFERS:
                raise Retry
            return
        running[found.subject] += 1
        try:
            async with runtime.database.connect() as db:
                job = await jobs.claim(db, job_id, runtime.settings.lease_seconds)
            if job:
                await attempt(runtime, job)
        finally:
            running -= Counter([found.subject])
        runtime.queue.send_soon(await _next_messages(ctx, found.lane, found.subject))


async def _next_messages(ctx: Context, lane: Lane, subject: str | None = None) -> list[JobMessage]:
    """List each subject's next jobs, as many as this worker has room for.

    A worker that is added has room for more, so it brings more of a subject's jobs into arq.
    """
    async with ctx["runtime"].database.connect() as db:
        due = await jobs.next_due(db, lane, HANDLERS, subject)
    planned: Counter[str] = ctx["running"][lane].copy()
    messages = []
    for job in due:
        planned[job.subject] += 1
        if planned[job.subject] <= JOBS_PER_SUBJECT:
            messages.append(
                JobMessage(lane, _function_name(job.kind), job.id, job.attempt, job.turn)
            )
    return messages


async def sweep(ctx: Context) -> None:
    """Bring arq's queues into line with the rows, whatever Redis or a worker has lost."""
    runtime: Runtime = ctx["runtime"]
    database, queue = runtime.database, runtime.queue
    # Until this sweep has got through, the database counts as away.
    uptime: _Uptime = ctx["uptime"]
    well_since, uptime.since = min(uptime.since, time.monotonic()), math.inf
    with suppress(Unavailable):
        async with database.connect() as db:
            if lanes_with_jobs := await jobs.backlog(db):
                await jobs.correct_due_times(db, runtime.settings.lease_seconds)
                if time.monotonic() - well_since >= _RENEWAL_SECONDS:
                    await jobs.expire_leases(db)
        uptime.since = well_since
        await delivering.queue_due(runtime)
        for lane in LANES:
            # A killed worker's messages stay locked in the queue, where each would slow every poll.
            if queued := await queue.job_ids(lane):
                async with database.connect() as db:
                    unfinished = await jobs.unfinished(db, queued.values())
                await queue.remove(lane, [key for key in queued if queued[key] not in unfinished])
            for message in await _next_messages(ctx, lane) if lane in lanes_with_jobs else ():
                if not await queue.ensure_queued(message):
                    async with database.connect() as db:
                        await jobs.skip_attempt(db, message.job_id, message.attempt)


async def prune(ctx: Context) -> None:
    runtime: Runtime = ctx["runtime"]
    with suppress(Unavailable):
        async with runtime.database.connect() as db:
            await jobs.prune(db, runtime.settings.job_history_days)
            await deliveries.prune(db)
