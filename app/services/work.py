"""A claimed job, whose every write is conditional on its lease."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from app.domain.jobs import Job, LeaseLost
from app.services.runtime import Caller, Tx, running
from app.storage import jobs

# A crash repeats the work of this many seconds at most, and what was in flight.
_SAVE_SECONDS = 0.25


@dataclass
class JobContext(Caller):
    job: Job
    finishing: bool = False
    """It is true once `finish` has been called, when the job's row may be gone."""
    failure: str | None = None
    """This says why the job is being given up. `finish` then keeps its row, as failed."""

    @asynccontextmanager
    async def transaction(self, *, read_only: bool) -> AsyncIterator[Tx]:
        async with super().transaction(read_only=read_only) as tx:
            was_finishing = self.finishing
            yield tx
            # The lease is checked last, so that the job's row is locked after what it works on.
            if not read_only and self.finishing == was_finishing:
                lease = self.runtime.settings.lease_seconds
                if not await jobs.renew(tx, self.job, lease, progressed=True):
                    raise LeaseLost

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
    """Run coroutines until all have ended or one raises, and save what they have done meanwhile."""
    async with running(*coroutines) as tasks:
        left = set(tasks)
        while left:
            done, left = await asyncio.wait(
                left, timeout=_SAVE_SECONDS, return_when=asyncio.FIRST_EXCEPTION
            )
            for task in done:
                task.result()
            if left:
                await save()
