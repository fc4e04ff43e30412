"""W4: 50 rows of the matrix and the summaries of four Runs.

A warm time is the median of 20 reads. A cold time is the first read after a restart of Trialbook
and its PostgreSQL, with a restart for each view. Every page is verified. Both sizes stand beside
Phoenix at 1,000 Cases, whose time is that of its page of scores plus that of its summaries.
"""

import statistics
from collections.abc import AsyncIterator, Sequence

from benchmarks.bench import Bench
from benchmarks.data import make_cases, verify
from benchmarks.figures import Figure
from benchmarks.matrix_views import VIEWS, View, verify_page
from benchmarks.timing import median
from benchmarks.trialbook import Run, Trialbook

RUNS = 4
READS = 20


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    small, large = bench.size(1_000), bench.size(100_000)
    theirs = None
    if bench.peers:
        phoenix = await bench.peers.phoenix()
        experiments = [await phoenix.scored_experiment(small, seed) for seed in range(RUNS)]
        theirs = await median(lambda: phoenix.compare(experiments), READS)

    _, warm = await _read(trialbook, await _scored_runs(trialbook, small), View("by Case"))
    yield Figure(f"W4 matrix, {small:,} Cases", warm, "s", "Phoenix", theirs, times_better=10)

    runs = await _scored_runs(trialbook, large)
    peak = trialbook.server.peak_mib()
    for view in VIEWS:
        await trialbook.server.restart()
        cold, warm = await _read(trialbook, runs, view)
        peak = max(peak, trialbook.server.peak_mib())
        name = f"W4 {large:,} Cases {view.name}"
        yield Figure(f"{name}, cold", cold, "s", "Phoenix", theirs, times_better=0.1)
        yield Figure(f"{name}, warm", warm, "s", "Phoenix", theirs, times_better=1)
    yield Figure(f"W4 largest process, {RUNS} Runs of {large:,}", peak, "MiB", at_most=512)


async def _scored_runs(trialbook: Trialbook, count: int) -> list[Run]:
    version = await trialbook.load(make_cases(count))
    return [await trialbook.scored_run(version, seed) for seed in range(RUNS)]


async def _read(trialbook: Trialbook, runs: Sequence[Run], view: View) -> tuple[float, float]:
    """The seconds of the first read, and the median of the later ones."""
    first, page = await trialbook.matrix(runs, view.query)
    later = [await trialbook.matrix(runs, view.query) for _ in range(READS)]
    verify_page(page, view, [run.results for run in runs])
    for _, again in later:
        verify("a page read again", again, page)
    return first, statistics.median(seconds for seconds, _ in later)
