"""One attempt at a claimed job: running it under its lease, and deciding what follows a failure."""

import asyncio
from contextlib import suppress

from arq import Retry

from app.adapters.logs import describe, log
from app.domain.access.actors import SYSTEM
from app.domain.errors import Unavailable
from app.domain.jobs import LONGEST_DELAY_SECONDS, Job, LeaseLost, TryAgain
from app.services.runtime import Runtime, run_until_first_ends
from app.services.work import JobContext
from app.storage import jobs
from app.workers.abandoning import abandon
from app.workers.handlers import HANDLERS

# Failures are counted in the row, since arq's count of tries is lost when Redis is emptied.
_MAX_FAILURES = 8
_MAX_FAILURES_TO_GIVE_UP = 3


async def attempt(runtime: Runtime, job: Job) -> None:
    """Run the job, or release it and raise arq's `Retry`."""
    context = JobContext(runtime, SYSTEM, job)
    try:
        await run_until_first_ends(_run_or_give_up(context), _keep_lease(context))
    except LeaseLost:
        log.info("job dropped", job=job.id, kind=job.kind, subject=job.subject)
    except asyncio.CancelledError:
        await _release(context)
        raise
    except Exception as error:
        log.warning("job failed", job=job.id, kind=job.kind, **describe(error))
        # An outage counts too, or one that this job alone meets would be retried for ever.
        expected = isinstance(error, TryAgain | Unavailable)
        reason = str(error) if expected else f"It raised {type(error).__name__}: see the log."
        delay = min(0.5 * 2 ** min(job.failures, 10), LONGEST_DELAY_SECONDS)
        await _release(context, delay, reason)
        raise Retry(defer=delay) from None


async def _run_or_give_up(context: JobContext) -> None:
    job, handler = context.job, HANDLERS.get(context.job.kind)
    if handler is None:
        reason = f"No worker knows its kind, {job.kind!r}. Upgrade the workers, and try again."
        await abandon(context, reason)
    elif job.failures >= _MAX_FAILURES + _MAX_FAILURES_TO_GIVE_UP:
        await abandon(context, f"It failed {job.failures} times in a row. {job.last_error}")
    elif job.failures >= _MAX_FAILURES:
        context.failure = job.last_error or ""
        await handler.give_up(context, context.failure)
    else:
        await handler.run(context, handler.payload.model_validate(job.payload))


async def _keep_lease(context: JobContext) -> None:
    lease = context.runtime.settings.lease_seconds
    while True:
        # The lease is renewed often, since this is also how a cancelled job learns to stop.
        await asyncio.sleep(min(1, lease / 4))
        with suppress(Unavailable):
            if not await context.renew_lease() and not context.finishing:
                raise LeaseLost


async def _release(context: JobContext, delay: float = 0, error: str | None = None) -> None:
    # If this fails too, the lease lapses and the sweep finds the job.
    with suppress(Unavailable):
        async with context.runtime.database.connect() as db:
            await jobs.release(db, context.job, delay, error)
