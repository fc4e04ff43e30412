"""W1: load 10,000 Cases.

Phoenix's upload also makes a dataset version, so Trialbook's time includes creating a Benchmark
Version. It is the median of three new Projects; Phoenix runs once.
"""

from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.data import make_cases
from benchmarks.figures import Figure
from benchmarks.timing import median


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    cases = make_cases(bench.size(10_000))

    async def load() -> float:
        version = await bench.trialbook.load(cases)
        await bench.trialbook.scored_run(version)
        return version.load_seconds

    ours, theirs = await median(load, 3), None
    if bench.peers:
        phoenix = await bench.peers.phoenix()
        theirs = (await phoenix.load(cases)).load_seconds
    yield Figure(f"W1 load {len(cases):,} Cases", ours, "s", "Phoenix", theirs, times_better=20)
