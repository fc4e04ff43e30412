"""W3: from submitting responses to reading their score, with five checks a Case.

Trialbook's time is the median of five Runs, each with responses of its own. Inspect runs once.
"""

import statistics
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.data import make_cases
from benchmarks.figures import Figure


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    for cases, target in ((1_000, 50), (10_000, 150)):
        count = bench.size(cases)
        version = await bench.trialbook.load(make_cases(count))
        times = [(await bench.trialbook.scored_run(version, seed)).seconds for seed in range(5)]
        theirs = await bench.peers.inspect(count) if bench.peers else None
        name = f"W3 submit to score, {count:,} Cases"
        yield Figure(name, statistics.median(times), "s", "Inspect", theirs, times_better=target)
