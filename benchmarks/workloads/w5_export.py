"""W5: export a Run of 1,000 Cases with its responses and judgments. Medians of five."""

from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.data import make_cases
from benchmarks.figures import Figure
from benchmarks.timing import median


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    count = bench.size(1_000)
    run = await bench.trialbook.scored_run(await bench.trialbook.load(make_cases(count)))
    ours, theirs = await median(lambda: bench.trialbook.export(run), 5), None
    if bench.peers:
        phoenix = await bench.peers.phoenix()
        experiment = await phoenix.scored_experiment(count, seed=0)
        theirs = await median(lambda: phoenix.export(experiment), 5)
    yield Figure(f"W5 export {count:,} results", ours, "s", "Phoenix", theirs, times_better=10)
