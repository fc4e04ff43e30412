"""The dashboard, the arena and the Run list of a Version with 2,000 Runs of 50 Cases."""

from collections.abc import AsyncIterator

from benchmarks.analyses import read
from benchmarks.bench import Bench
from benchmarks.data import make_cases, make_results, mean_score, verify
from benchmarks.figures import Figure
from benchmarks.timing import in_flight
from benchmarks.trialbook import Run


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook, count = bench.trialbook, bench.size(2_000)
    version = await trialbook.load(make_cases(50))

    async def submit(seed: int) -> Run:
        return await trialbook.submit(version, make_results(version.cases, seed), complete=True)

    runs = await in_flight(8, submit, range(count))
    for view in ("arena", "runs", "dashboard"):
        await trialbook.server.restart()
        for state in ("cold", "warm", "after a new Run"):
            if state == "after a new Run":
                runs.append(await submit(len(runs)))
            seconds, answer = await read(trialbook, f"{version.path}/{view}")
            yield Figure(f"{count:,} Runs: {view}, {state}", seconds)
    best = max(mean_score(run.results) for run in runs)
    verify("the leader's score", answer["candidates"][0]["summary"]["score"], best)
