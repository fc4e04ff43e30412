"""Launching a Harness, and timing it until its score can be read."""

import json
import time
from collections.abc import Mapping

from benchmarks.data import make_cases, verify
from benchmarks.mock_judge import MODEL
from benchmarks.trialbook import POLICY, PROVIDER, Trialbook, Version
from benchmarks.web import encode

PROMPT_HARNESS = {"model": {"provider": PROVIDER, "model": MODEL}}
# The mock's every reply meets this check.
HAS_REPLY = {"type": "contains", "value": "rationale"}


def code_harness(response: str) -> dict[str, object]:
    return {"code": {"files": {"main.py": f"def run(case, harness): return {response}"}}}


async def load_checked(trialbook: Trialbook, count: int, check: dict[str, str]) -> Version:
    rubric = {"key": "answers", "policy": POLICY, "criterion": "It answers.", "check": check}
    return await trialbook.load(make_cases(count), [rubric])


async def time_harness(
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


ASKING_HARNESS = PROMPT_HARNESS | code_harness("harness.ask(case['input'])")
