"""arq's settings: a worker for each lane's queue, and one for the cron jobs."""

import asyncio
import time
from datetime import UTC

from arq import cron

from app.domain.jobs import LANES, SLOTS, Lane
from app.services.runtime import Runtime, run_until_first_ends
from app.workers.functions import Context, functions_of, new_context, prune, sweep

# Each poll costs four more commands for every running job, and these lanes' jobs run for long.
_POLL_FACTORS: dict[Lane, int] = {"checks": 1, "judge": 8, "harness": 8, "agent": 8, "webhooks": 8}
# arq must have a limit. A job that reaches it is released, and goes on from what it has saved.
_LONGEST_RUN_SECONDS = 24 * 3600


async def run_worker(runtime: Runtime) -> None:
    ctx = new_context(runtime)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(runtime.checker.warm())
        tasks.create_task(_run_cron_jobs(runtime, ctx))
        for lane in LANES:
            worker = runtime.queue.run_worker(
                lane,
                functions=functions_of(lane),
                ctx=ctx,
                max_jobs=SLOTS[lane],
                poll_delay=runtime.settings.poll_seconds * _POLL_FACTORS[lane],
                job_timeout=_LONGEST_RUN_SECONDS,
                # The row's count of failures decides when a job is given up.
                max_tries=2**31,
            )
            tasks.create_task(worker)


async def _run_cron_jobs(runtime: Runtime, ctx: Context) -> None:
    # arq plans a cron job's next run by the clock, so the plan is made again when the clock is set.
    while True:
        # Each worker adds a sweep every second and takes one at a time, so each runs its share.
        cron_jobs = [
            cron(sweep, second=None, run_at_startup=True, unique=False),
            cron(prune, second=0, run_at_startup=True, unique=False),
        ]
        worker = runtime.queue.run_worker(
            "cron", cron_jobs=cron_jobs, ctx=ctx, max_jobs=1, job_timeout=60, timezone=UTC
        )
        await run_until_first_ends(worker, _clock_is_set())


async def _clock_is_set() -> None:
    offset = time.time() - time.monotonic()
    while True:
        await asyncio.sleep(1)
        if abs(time.time() - time.monotonic() - offset) > 1:
            return
