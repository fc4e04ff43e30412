"""W8: managed Runs, from the launch to a readable score.

A trivial code Harness echoes each Case's input, each in a fresh fork, beside a bare Python process
that only forks and waits as many times. A Harness without code, and one with, then ask a mock model
that answers in 200 ms, with 100 calls in flight; the provider's rate is what those two figures
allow. Code needs bubblewrap.
"""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Mapping

from benchmarks.bench import Bench
from benchmarks.data import JUDGE_CALLS_IN_FLIGHT, make_cases, verify
from benchmarks.figures import Figure
from benchmarks.mock_judge import DELAY_SECONDS, MODEL
from benchmarks.timing import median
from benchmarks.trialbook import POLICY, PROVIDER, Trialbook, Version
from benchmarks.web import encode

_MODEL = {"model": {"provider": PROVIDER, "model": MODEL}}
_FORK_AND_WAIT = """
import os, sys, time
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
print(time.perf_counter() - start)
"""


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook, harnesses = bench.trialbook, dict[str, Mapping[str, object]](prompt=_MODEL)
    if shutil.which("bwrap"):
        harnesses["code"] = _MODEL | _code("harness.ask(case['input'])")
        count = bench.size(10_000)
        version = await _load(trialbook, count, {"type": "equals", "value_from": "content.input"})
        bare = await median(lambda: asyncio.to_thread(_fork_and_wait, count), 3)
        ours = await _run(trialbook, version, "echo", _code("case['input']"))
        name = f"W8 {count:,} trivial Cases, each in a fresh fork"
        yield Figure(name, count / ours, "/s", "bare forks", count / bare, times_better=0.5)

    count, possible = bench.size(5_000), JUDGE_CALLS_IN_FLIGHT / DELAY_SECONDS
    version = await _load(trialbook, count, {"type": "contains", "value": "rationale"})
    for key, parts in harnesses.items():
        rate = count / await _run(trialbook, version, key, parts)
        name = f"W8 model-bound {key} Harness, {count:,} Cases"
        yield Figure(name, rate, "/s", "provider", possible, times_better=0.8)


def _code(response: str) -> dict[str, object]:
    return {"code": {"files": {"main.py": f"def run(case, harness): return {response}"}}}


async def _load(trialbook: Trialbook, count: int, check: dict[str, str]) -> Version:
    rubric = {"key": "answers", "policy": POLICY, "criterion": "It answers.", "check": check}
    return await trialbook.load(make_cases(count), [rubric])


def _fork_and_wait(count: int) -> float:
    """In a process of its own, since a fork costs more the larger its parent is."""
    command = [sys.executable, "-I", "-S", "-c", _FORK_AND_WAIT, str(count)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


async def _run(
    trialbook: Trialbook, version: Version, key: str, parts: Mapping[str, object]
) -> float:
    path = f"/v1/projects/{version.project}/harnesses"
    await trialbook.post(path, {"harnesses": [{"key": key, **parts}]})
    await trialbook.post(f"{path}/{key}/activate", {})
    body = encode({"harnesses": [f"{key}@1"]})
    start = time.perf_counter()
    group = json.loads(await trialbook.send_once(f"{version.path}/run-groups", body))
    while group["state"] in ("running", "evaluating"):
        group = await trialbook.get(f"/v1/run-groups/{group['id']}", [("wait", "30")])
    verify(f"Run Group {group['cause']}", group["state"], "completed")
    await _require_full_marks(trialbook, version, group["members"][0]["run_id"])
    return time.perf_counter() - start


async def _require_full_marks(trialbook: Trialbook, version: Version, run_id: str) -> None:
    summary = await trialbook.summary(run_id)
    verify("Cases scored", summary["counts"]["scored"], len(version.cases))
    verify("score", summary["score"], 1)
