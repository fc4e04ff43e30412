"""A claimed job, whose every write is conditional on its lease."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from app.domain.jobs import Job, LeaseLost
from app.services.runtime import Caller, Tx
from app.storage import jobs


@dataclass
class Work(Caller):
    job: Job
    finishing: bool = False
    """`finish` has been called, so the job's row may be gone."""

    @asynccontextmanager
    async def transaction(self, *, read_only: bool) -> AsyncIterator[Tx]:
        async with super().transaction(read_only=read_only) as tx:
            was_finishing = self.finishing
            yield tx
            # Checked last, so that the job's row is always locked after what it works on.
            if not read_only and self.finishing == was_finishing:
                lease = self.runtime.settings.lease_seconds
                if not await jobs.renew(tx, self.job, lease, progressed=True):
                    raise LeaseLost

    async def finish(self, tx: Tx) -> None:
        """End the job with this transaction, which must be its last."""
        self.finishing = True
        if not await jobs.finish(tx, self.job):
            raise LeaseLost
