"""Claims jobs and runs them under a lease, when arq wakes it and on a regular sweep."""

import asyncio
from collections import Counter
from contextlib import suppress

from app.adapters.logs import describe, log
from app.domain.access.actors import SYSTEM
from app.domain.errors import Unavailable
from app.domain.jobs import LANES, LONGEST_DELAY_SECONDS, Job, Lane, LeaseLost, TryAgain
from app.services.runtime import Runtime, race
from app.services.work import JobContext
from app.storage import jobs
from app.workers.abandoning import abandon
from app.workers.handler import all_handlers

# Checks are bound by the processors; the other lanes mostly wait for models.
_SLOTS: dict[Lane, int] = {"checks": 6, "judge": 32, "harness": 16, "agent": 16}
# So that a large evaluation leaves slots for a small one, yet its jobs still overlap.
_JOBS_A_SUBJECT = 3
# The sweep finds what no message announced: lapsed leases, retries, and work while Redis is down.
_SWEEP_SECONDS = 0.5
_CLOCK_CHECK_SECONDS = 2
_MOST_FAILURES = 8
_MOST_FAILURES_TO_GIVE_UP = 3


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._lease = runtime, runtime.settings.lease_seconds
        self._handlers = all_handlers()
        self._awake = {lane: asyncio.Event() for lane in LANES}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._runtime.queue.receive(lambda lane: self._awake[lane].set()))
            tasks.create_task(self._runtime.checker.warm())
            tasks.create_task(self._correct_due_times())
            for lane in LANES:
                tasks.create_task(self._serve(lane, tasks))

    async def _correct_due_times(self) -> None:
        while True:
            with suppress(Unavailable):
                async with self._runtime.database.connect() as db:
                    await jobs.correct_due_times(db, self._lease)
            await asyncio.sleep(_CLOCK_CHECK_SECONDS)

    async def _serve(self, lane: Lane, tasks: asyncio.TaskGroup) -> None:
        awake, held = self._awake[lane], Counter[str]()

        async def carry(job: Job) -> None:
            try:
                await self._carry(job)
            finally:
                held.subtract([job.subject])
                if not held[job.subject]:
                    del held[job.subject]
                awake.set()

        while True:
            awake.clear()
            busy = [subject for subject, count in held.items() if count >= _JOBS_A_SUBJECT]
            if held.total() < _SLOTS[lane] and (job := await self._claim(lane, busy)):
                held[job.subject] += 1
                tasks.create_task(carry(job))
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_SECONDS):
                        await awake.wait()

    async def _claim(self, lane: Lane, busy: list[str]) -> Job | None:
        with suppress(Unavailable):
            async with self._runtime.database.connect() as db:
                return await jobs.claim(db, lane, self._handlers, busy, self._lease)
        return None

    async def _carry(self, job: Job) -> None:
        work = JobContext(self._runtime, SYSTEM, job)
        try:
            await race(self._perform(work), self._keep_lease(work))
        except LeaseLost:
            log.info("job dropped", job=job.id, kind=job.kind, subject=job.subject)
        except asyncio.CancelledError:
            await self._release(job)
            raise
        except Exception as error:
            log.warning("job failed", job=job.id, kind=job.kind, **describe(error))
            # An outage counts too, or one that this job alone meets would be retried for ever.
            expected = isinstance(error, TryAgain | Unavailable)
            reason = str(error) if expected else f"It raised {type(error).__name__}: see the log."
            delay = min(0.5 * 2 ** min(job.failures, 10), LONGEST_DELAY_SECONDS)
            await self._release(job, delay, reason)

    async def _perform(self, work: JobContext) -> None:
        job, handler = work.job, self._handlers.get(work.job.kind)
        if handler is None:
            reason = f"No worker knows its kind, {job.kind!r}. Upgrade the workers, and try again."
            await self._abandon(work, reason)
        elif job.failures >= _MOST_FAILURES + _MOST_FAILURES_TO_GIVE_UP:
            await self._abandon(work, f"It failed {job.failures} times in a row. {job.last_error}")
        elif job.failures >= _MOST_FAILURES:
            await handler.give_up(work, job.last_error or "")
        else:
            await handler.run(work, handler.task.of(job.payload))

    async def _abandon(self, work: JobContext, reason: str) -> None:
        job = work.job
        log.error("job abandoned", job=job.id, kind=job.kind, subject=job.subject, reason=reason)
        try:
            await abandon(work, reason)
        except (LeaseLost, Unavailable):
            # Only this job can end its subject, so it waits until the database takes the write.
            raise
        except Exception as error:
            log.error("job's subject not ended", job=job.id, subject=job.subject, **describe(error))
            async with self._runtime.database.connect() as db:
                await jobs.finish(db, job)

    async def _keep_lease(self, work: JobContext) -> None:
        # Often, since this is also how a cancelled job learns to stop.
        while True:
            await asyncio.sleep(min(1, self._lease / 4))
            with suppress(Unavailable):
                async with self._runtime.database.connect() as db:
                    if not await jobs.renew(db, work.job, self._lease) and not work.finishing:
                        raise LeaseLost

    async def _release(self, job: Job, delay: float = 0, error: str | None = None) -> None:
        # If this fails too, the lease lapses and the sweep finds the job.
        with suppress(Unavailable):
            async with self._runtime.database.connect() as db:
                await jobs.release(db, job, delay, error)
