"""Goals: the Case evaluations that it takes to reach a target, as a mean over several seeds.

Every search has the same tickets and simulated models, and stops at the same score on the same
development Cases. Trialbook's count is the routing model's calls, and includes both sides of the
held-out comparison. The others make no such comparison, and are charged for none.
"""

import asyncio
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import mean
from typing import Any

from aiohttp import web

from app.domain.goals.goals import GoalSettings
from app.domain.goals.search import split_cases
from benchmarks.bench import Bench
from benchmarks.data import verify
from benchmarks.figures import Figure
from benchmarks.goal_task import START, TARGET, Ticket, improve, make_tickets, route
from benchmarks.peers.environments import python_of
from benchmarks.processes import HOST, environment, free_port
from benchmarks.trialbook import PROVIDER, Trialbook, trialbook_server

_CASES = 200
_SEEDS = 8
_DEFAULTS = GoalSettings()
_STOP_AT = TARGET + _DEFAULTS.margin
_GEPA = {
    "stock gepa": {},
    "tuned gepa": {"reflection_minibatch_size": _DEFAULTS.examples, "cache_evaluation": True},
}


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    tasks = [make_tickets(_CASES, seed) for seed in range(max(_SEEDS // bench.shrink, 1))]
    calls = Counter[str]()
    async with (
        _models(calls) as url,
        trialbook_server(bench.scratch / "goals", url) as server,
        Trialbook(server) as trialbook,
    ):
        began = time.perf_counter()
        goals = [await _run_goal(trialbook, tickets, seed) for seed, tickets in enumerate(tasks)]
        seconds = (time.perf_counter() - began) / len(tasks)
    verify("evaluations", sum(goal["session"]["evaluations"] for goal in goals), calls["router"])
    print(f"  held-out outcomes: {dict(Counter(g['outcome'] for g in goals))}", file=sys.stderr)

    development = [_development(tickets, seed) for seed, tickets in enumerate(tasks)]
    peers = {"each in full": mean(_in_full(d, seed) for seed, d in enumerate(development))}
    for peer, options in _GEPA.items() if bench.peers else ():
        peers[peer] = mean(
            [await _gepa(d, options | {"seed": seed}) for seed, d in enumerate(development)]
        )
    for peer, count in peers.items():
        name = f"Goal, Case evaluations to reach {TARGET}, against {peer}"
        yield Figure(name, calls["router"] / len(tasks), "calls", peer, count, times_better=2)
    yield Figure(f"Goal on {_CASES} Cases with instant models, start to claim", seconds)


@asynccontextmanager
async def _models(calls: Counter[str]) -> AsyncIterator[str]:
    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        calls[body["model"]] += 1
        system, user = (message["content"] for message in body["messages"])
        text = route(system, user) if body["model"] == "router" else _propose(user)
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice]})

    app, port = web.Application(), free_port()
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, HOST, port).start()
    try:
        yield f"http://{HOST}:{port}"
    finally:
        await runner.cleanup()


def _propose(prompt: str) -> str:
    sections = {tag: json.loads(body) for tag, body in re.findall(r"<(\w+)>\n(.*)\n</\1>", prompt)}
    failures = [(failure["input"], failure["reference"]) for failure in sections["failures"]]
    better = improve(sections["harness"]["prompts"]["system"], failures)
    return json.dumps({"changes": [{"path": "prompts.system", "value": better}]})


async def _run_goal(trialbook: Trialbook, tickets: list[Ticket], seed: int) -> Any:
    path = f"/v1/projects/routing-{seed}"
    check = {"type": "equals", "value_from": "reference"}
    model = {"provider": PROVIDER, "model": "router"}
    assets = {
        "cases": [
            {"key": t.key, "content": {"input": t.text}, "reference": t.queue} for t in tickets
        ],
        "policies": [{"key": "routing", "statement": "Route each ticket to its queue."}],
        "rubrics": [{"key": "routed", "policy": "routing", "criterion": "Right.", "check": check}],
        "harnesses": [{"key": "router", "prompts": {"system": START}, "model": model}],
    }
    await trialbook.post("/v1/projects", {"key": f"routing-{seed}"})
    for kind, items in assets.items():
        await trialbook.post(f"{path}/{kind}", {kind: items})
    await trialbook.post(f"{path}/benchmarks", {"key": "main"})
    version = await trialbook.post(f"{path}/benchmarks/main/versions", {})
    terms = {
        "harness": "router@1",
        "criteria": [{"at_least": TARGET}],
        "proposer": model | {"model": "proposer"},
        "settings": {"seed": seed},
    }
    goal = await trialbook.post(f"/v1/benchmark-versions/{version['id']}/goals", terms)
    while goal["session"]["state"] == "running":
        goal = await trialbook.get(f"/v1/goals/{goal['id']}", [("wait", "30")])
    candidates = (await trialbook.get(f"/v1/goals/{goal['id']}/evolution"))["candidates"]
    (found,) = candidates[goal["claim"]["candidate"]]["measurements"]
    verify("development Cases", found["cases"], goal["contract"]["development_cases"])
    verify("the stopping score is reached", found["value"] >= _STOP_AT, True)
    return goal


def _development(tickets: list[Ticket], seed: int) -> list[Ticket]:
    keys = {position: ticket.key for position, ticket in enumerate(tickets)}
    split = split_cases(keys, GoalSettings(seed=seed))
    return [tickets[position] for position in split.development]


def _in_full(tickets: list[Ticket], seed: int) -> int:
    """Run each candidate on every development Case, and go on from the best so far."""

    def failures(prompt: str) -> list[tuple[str, str]]:
        return [(t.text, t.queue) for t in tickets if route(prompt, t.text) != t.queue]

    best, candidates, chance = START, 1, random.Random(seed)
    while 1 - len(missed := failures(best)) / len(tickets) < _STOP_AT:
        child = improve(best, chance.sample(missed, min(_DEFAULTS.examples, len(missed))))
        best, candidates = min(best, child, key=lambda p: len(failures(p))), candidates + 1
    return candidates * len(tickets)


async def _gepa(tickets: list[Ticket], options: dict[str, Any]) -> int:
    request = json.dumps({"tickets": tickets, "stop_at": _STOP_AT, "options": options}).encode()
    command = [str(python_of("gepa")), "-m", "benchmarks.peers.gepa_search"]
    printed = await asyncio.to_thread(
        subprocess.check_output, command, input=request, env=environment({})
    )
    return int(printed.splitlines()[-1])
