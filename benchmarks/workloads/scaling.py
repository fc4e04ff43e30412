"""How many times longer each operation takes at ten times the size, and the peak memory.

Times at 1,000 and 10,000 Cases are medians of three new Projects; 100,000 runs once. The peak is
the kernel's high-water mark for the largest process, from a restart to the end of the last size.
"""

import statistics
from collections.abc import AsyncIterator
from itertools import pairwise

from benchmarks.bench import Bench
from benchmarks.data import make_cases, mean_score, verify
from benchmarks.figures import Figure
from benchmarks.trialbook import Trialbook

REPEATS = {1_000: 3, 10_000: 3, 100_000: 1}


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    await bench.trialbook.server.restart()
    medians: dict[int, dict[str, float]] = {}
    for cases, repeats in REPEATS.items():
        count = bench.size(cases)
        rounds = [await _time_operations(bench.trialbook, count) for _ in range(repeats)]
        medians[count] = {
            operation: statistics.median(times[operation] for times in rounds)
            for operation in rounds[0]
        }
    for small, large in pairwise(medians):
        for operation, seconds in medians[large].items():
            name = f"Scaling: {operation}, {small:,} to {large:,} ({seconds:.3f} s)"
            yield Figure(name, seconds / medians[small][operation], "x", at_most=12)
    peak = bench.trialbook.server.peak_mib()
    yield Figure(f"Scaling: largest process at {max(medians):,} Cases", peak, "MiB", at_most=512)


async def _time_operations(trialbook: Trialbook, count: int) -> dict[str, float]:
    version = await trialbook.load(make_cases(count))
    run = await trialbook.scored_run(version)
    matrix_seconds, page = await trialbook.matrix([run])
    verify("score", page["columns"][0]["summary"]["score"], mean_score(run.results))
    return {
        "load": version.load_seconds,
        "submit to score": run.seconds,
        "matrix": matrix_seconds,
        "export": await trialbook.export(run),
    }
