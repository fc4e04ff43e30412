"""W7: AI judgments by a mock model that answers in 200 ms, with 100 calls in flight.

Each time runs from submission to a readable score, and is taken once. The floor is a bare aiohttp
loop that sends the same responses to the same mock and stores nothing.
"""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from benchmarks.bench import Bench
from benchmarks.data import (
    JUDGE_CALLS_IN_FLIGHT,
    Result,
    make_cases,
    make_results,
    pass_rate,
    verify,
)
from benchmarks.figures import Figure
from benchmarks.mock_judge import CRITERION, MODEL
from benchmarks.timing import in_flight, timed
from benchmarks.trialbook import POLICY, PROVIDER, Trialbook, Version
from benchmarks.web import Client, encode


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    async with Client(bench.judge.url) as judge:
        count = bench.size(1_000)
        version = await _judged_version(trialbook, count)
        ours, calls = await _judge(trialbook, judge, version)
        verify("model calls", calls, count)
        theirs = await bench.peers.inspect(count, bench.judge.url) if bench.peers else None
        yield Figure(f"W7 {count:,} AI judgments", ours, "s", "Inspect", theirs, times_better=5)

        _, calls = await _judge(trialbook, judge, version)
        yield Figure("W7 again with the same responses", calls, "calls", at_most=0)

        count = bench.size(5_000)
        version = await _judged_version(trialbook, count)
        ours, calls = await _judge(trialbook, judge, version)
        verify("model calls", calls, count)
        floor = await _floor(judge, make_results(version.cases))
        name = f"W7 rate over {count:,} judgments"
        yield Figure(name, count / ours, "/s", "floor", count / floor, times_better=0.9)


async def _judged_version(trialbook: Trialbook, count: int) -> Version:
    rubric = {"key": "confirms", "policy": POLICY, "criterion": CRITERION}
    judge = {"provider": PROVIDER, "model": MODEL}
    return await trialbook.load(make_cases(count), [rubric], judge=judge)


async def _judge(trialbook: Trialbook, judge: Client, version: Version) -> tuple[float, int]:
    """The seconds and the model calls that a Run takes."""
    results = make_results(version.cases)
    calls_before = await judge.get("/calls")
    run = await trialbook.submit(version, results, complete=True)
    summary = await trialbook.summary(run.id)
    verify("Cases scored", summary["counts"]["scored"], len(results))
    verify("score", summary["score"], pass_rate(results, "confirms"))
    return run.seconds, await judge.get("/calls") - calls_before


async def _floor(judge: Client, results: Sequence[Result]) -> float:
    prompts = (f"{CRITERION}\n{result.case.question}\n{result.response}" for result in results)
    bodies = [
        encode({"model": MODEL, "messages": [{"role": "user", "content": prompt}]})
        for prompt in prompts
    ]
    seconds, _ = await timed(
        in_flight(JUDGE_CALLS_IN_FLIGHT, partial(judge.send, "/v1/chat/completions"), bodies)
    )
    return seconds
