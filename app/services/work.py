"""A claimed job, and saving its work. Its every write is conditional on its lease."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from app.adapters.logs import describe, log
from app.domain.errors import Unavailable
from app.domain.evaluation.evaluations import StopReason
from app.domain.jobs import Job, LeaseLost
from app.domain.models.providers import Blocked
from app.services.metering.meter import Meter
from app.services.runtime import Caller, Tx, running
from app.storage import jobs

# A crash repeats the work of this many seconds at most, and what was in flight.
_SAVE_SECONDS = 0.25
_FIRST_WAIT, _LONGEST_WAIT = 0.1, 5.0


@dataclass
class JobContext(Caller):
    job: Job
    finishing: bool = False
    """It is true once `finish` has been called, when the job's row may be gone."""
    failure: str | None = None
    """This says why the job is being given up. `finish` then keeps its row, as failed."""
    _met_outage: bool = False

    async def renew_lease(self) -> bool:
        """Tell whether the job is still this worker's.

        A lease that ran out because the database took no writes goes on, unless the sweep has
        ended it. Otherwise the answers that are waiting to be saved would be bought again.
        """
        lease = self.runtime.settings.lease_seconds
        try:
            async with self.runtime.database.connect() as db:
                is_held = await jobs.renew(db, self.job, lease, even_lapsed=self._met_outage)
        except Unavailable:
            self._met_outage = True
            raise
        self._met_outage = False
        return is_held

    @asynccontextmanager
    async def transaction(self, *, read_only: bool) -> AsyncIterator[Tx]:
        if self._met_outage and not read_only:
            await self.renew_lease()
        async with super().transaction(read_only=read_only) as tx:
            was_finishing = self.finishing
            yield tx
            # The lease is checked last, so that the job's row is locked after what it works on.
            if not read_only and self.finishing == was_finishing:
                lease = self.runtime.settings.lease_seconds
                if not await jobs.renew(tx, self.job, lease, progressed=True):
                    raise LeaseLost

    def repeated_failure(self, reason: str) -> StopReason:
        message = (
            f"The work failed {self.job.failures} times in a row. {reason} Retry to resume it."
        )
        return StopReason(code="repeated_failure", message=message)

    async def finish(self, tx: Tx) -> None:
        """End the job with this transaction, which must be its last."""
        self.finishing = True
        if self.failure is None:
            was_held = await jobs.finish(tx, self.job)
        else:
            was_held = await jobs.fail(tx, self.job, self.failure)
        if not was_held:
            raise LeaseLost


async def run_saving(
    coroutines: Iterable[Coroutine[Any, Any, None]], save: Callable[[], Awaitable[None]]
) -> None:
    """Run coroutines until all have ended or one raises, saving meanwhile and after the last."""
    async with running(*coroutines) as tasks:
        left = set(tasks)
        while left:
            done, left = await asyncio.wait(
                left, timeout=_SAVE_SECONDS, return_when=asyncio.FIRST_EXCEPTION
            )
            for task in done:
                task.result()
            await save()


async def save_answers(
    context: JobContext, write: Callable[[Tx], Awaitable[object]], meter: Meter | None = None
) -> None:
    """Commit `write`, trying again while the database is full or away.

    A job that failed instead would buy the same answers again. `write` must be safe to repeat.
    The meter makes no calls meanwhile. Blocked is raised after `save_patience` seconds.
    """
    patience = context.runtime.settings.save_patience
    deadline, wait = time.monotonic() + patience, _FIRST_WAIT
    while True:
        try:
            async with context.writing() as tx:
                await write(tx)
            break
        except Unavailable as outage:
            # If `write` ended the job, that was rolled back with the rest.
            context.finishing = False
            if meter:
                meter.may_call.clear()
            log.warning("answers not saved", job=context.job.id, **describe(outage.__cause__))
        if time.monotonic() >= deadline:
            raise Blocked(
                "answers_not_saved",
                f"The database could not save the answers for {patience:g} s, so the work "
                "stopped. Ask the operator whether its disk is full, then retry.",
            )
        await asyncio.sleep(wait)
        wait = min(wait * 2, _LONGEST_WAIT)
    if meter:
        meter.may_call.set()
