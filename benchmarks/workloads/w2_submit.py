"""W2: store 10,000 responses, without scoring them.

Trialbook's time is the median of five Runs, each scored and verified afterwards. MLflow runs once,
with four workers.
"""

import itertools
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.data import make_cases, make_results
from benchmarks.figures import Figure
from benchmarks.timing import median


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    version = await bench.trialbook.load(make_cases(bench.size(10_000)))
    results = make_results(version.cases)
    seeds = itertools.count()

    async def submit() -> float:
        fresh = make_results(version.cases, next(seeds))
        run = await bench.trialbook.submit(version, fresh, complete=False)
        await bench.trialbook.finish(run)
        return run.seconds

    ours, theirs = await median(submit, 5), None
    if bench.peers:
        async with bench.peers.mlflow(workers=4) as mlflow:
            theirs = await mlflow.submit(results)
    name = f"W2 submit {len(results):,} responses"
    yield Figure(name, ours, "s", "MLflow", theirs, times_better=75)
