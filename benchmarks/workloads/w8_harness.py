"""W8: managed Runs, from the launch to a readable score.

A trivial code Harness echoes each Case's input, beside the import of those same responses. A
Harness without code, and one with, then ask a mock model that answers in 200 ms, with 100 calls in
flight; the provider's rate is what those two figures allow. Code needs bubblewrap.
"""

import json
import shutil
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


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook, harnesses = bench.trialbook, dict[str, Mapping[str, object]](prompt=_MODEL)
    if shutil.which("bwrap"):
        harnesses["code"] = _MODEL | _code("harness.ask(case['input'])")
        count = bench.size(10_000)
        version = await _load(trialbook, count, {"type": "equals", "value_from": "content.input"})
        imported = await median(lambda: _import_echoes(trialbook, version), 3)
        ours = await _run(trialbook, version, "echo", _code("case['input']"))
        name = f"W8 {count:,} trivial Cases in the sandbox"
        yield Figure(name, ours, "s", "import", imported, times_better=1 / 5)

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


async def _import_echoes(trialbook: Trialbook, version: Version) -> float:
    results = [{"case_key": case.key, "response": case.question} for case in version.cases]
    body = encode({"candidate": {"name": "imported"}, "results": results, "complete": True})
    start = time.perf_counter()
    receipt = json.loads(await trialbook.send_once(f"{version.path}/runs", body))
    await trialbook.until_evaluated(receipt["trial"]["id"])
    await _require_full_marks(trialbook, version, receipt["run"]["id"])
    return time.perf_counter() - start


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
