"""Small reads during large work: one client reads a Run of 100 Cases, as fast as it can, while
another loads 100,000 Cases, submits a response to each and waits for the score."""

import asyncio
import statistics
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.data import make_cases, make_results
from benchmarks.figures import Figure
from benchmarks.timing import timed
from benchmarks.trialbook import Trialbook


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    small = await trialbook.scored_run(await trialbook.load(make_cases(100)))
    cases = make_cases(bench.size(100_000))
    results = make_results(cases)

    async def large_work() -> None:
        async with Trialbook(trialbook.server) as other:
            await other.submit(await other.load(cases), results, complete=True)

    async def read() -> float:
        await asyncio.sleep(0.005)
        return (await timed(trialbook.summary(small.id)))[0]

    idle = [await read() for _ in range(50)]
    # In a thread with a loop of its own, so that encoding its requests delays no read.
    work = asyncio.ensure_future(asyncio.to_thread(asyncio.run, large_work()))
    busy = [await read(), await read()]
    while not work.done():
        busy.append(await read())
    await work
    yield Figure("Small read, idle: median", statistics.median(idle), "s")
    yield Figure("Small read during large work: median", statistics.median(busy), "s")
    yield Figure("Small read during large work: p99", statistics.quantiles(busy, n=100)[-1], "s")
