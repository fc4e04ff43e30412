"""Saving answers that have been paid for."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from app.adapters.logs import describe, log
from app.domain.errors import Unavailable
from app.domain.models.providers import Blocked
from app.services.metering.meter import Meter
from app.services.runtime import Tx
from app.services.work import JobContext

_FIRST_WAIT, _LONGEST_WAIT = 0.1, 5.0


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
