"""W10: the input cost of ten Rubrics on Cases of 2,000 tokens, against no caching.

The mock judge bills by a simulated cache: 1.25 to write a token and 0.1 to read it, only up to a
marked breakpoint, and only once the call that wrote it has been answered. There are fewer Cases
than calls in flight, so that a Case's Rubrics could all miss at once. It takes a server of its
own, which has a provider for each protocol.
"""

import json
from collections.abc import AsyncIterator
from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.data import JUDGE_CALLS_IN_FLIGHT, make_cases, make_results, pass_rate, verify
from benchmarks.figures import Figure
from benchmarks.mock_judge import CRITERION, MODEL
from benchmarks.processes import Server, free_port
from benchmarks.prompt_cache import CHARACTERS_A_TOKEN
from benchmarks.trialbook import ADMIN_TOKEN, COMMAND, POLICY, Trialbook
from benchmarks.web import Client

_PROTOCOLS = ("openai", "anthropic")
_CASES, _CASE_TOKENS, _RUBRICS = 20, 2_000, 10


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    rubrics = [
        {"key": f"rule-{number}", "policy": POLICY, "criterion": f"{number}. {CRITERION}"}
        for number in range(_RUBRICS)
    ]
    cases = [
        replace(case, question=case.question.ljust(_CASE_TOKENS * CHARACTERS_A_TOKEN, "."))
        for case in make_cases(bench.size(_CASES))
    ]
    results = make_results(cases)
    async with (
        _server(bench) as server,
        Trialbook(server) as trialbook,
        Client(bench.judge.url) as judge,
    ):
        for kind in _PROTOCOLS:
            version = await trialbook.load(cases, rubrics, judge={"provider": kind, "model": MODEL})
            run = await trialbook.submit(version, results, complete=True)
            score = (await trialbook.summary(run.id))["score"]
            verify("score", score, pass_rate(results, "confirms"))
            bill = await judge.get(f"/caching/{kind}/bill")
            name = f"W10 input cost of {_RUBRICS} Rubrics in uncached calls, {kind}"
            calls = len(cases) * _RUBRICS
            cost = calls * bill["cost"] / bill["tokens"]
            yield Figure(name, cost, "calls", "no cache", calls, times_better=4)


def _server(bench: Bench) -> Server:
    port, folder = free_port(), bench.scratch / "w10"
    providers = {
        kind: {
            "kind": kind,
            "base_url": f"{bench.judge.url}/caching/{kind}/v1",
            "concurrency": JUDGE_CALLS_IN_FLIGHT,
        }
        for kind in _PROTOCOLS
    }
    settings = {"TRIALBOOK_ADMIN_TOKEN": ADMIN_TOKEN, "TRIALBOOK_PROVIDERS": json.dumps(providers)}
    command = [str(COMMAND), "serve", "--port", str(port), "--data-dir", str(folder / "data")]
    return Server(command, port=port, ready_path="/readyz", folder=folder, settings=settings)
