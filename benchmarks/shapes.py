"""Shapes of data that the other workloads lack, loaded and scored."""

import json
import time
from typing import Any, NamedTuple

from benchmarks.data import verify
from benchmarks.timing import batches
from benchmarks.trialbook import BATCH_SIZE, Trialbook
from benchmarks.web import encode

_TURN = {"role": "user", "content": "Please count the crates in the second aisle again. " * 4}
_CALL = {"name": "count", "arguments": {"aisle": 2}}
_CHECKS = {
    "confirms": {"type": "contains", "value": "confirmed"},
    "counts": {"type": "tool_call", "name": "count"},
}
POLICIES = [{"key": "p", "statement": "Count."}]
RUBRICS = [{"key": k, "policy": "p", "criterion": k, "check": c} for k, c in _CHECKS.items()]


class Shape(NamedTuple):
    name: str
    cases: int
    turns: int = 1
    response_bytes: int = 200
    steps: int = 1
    trials: int = 1
    other_runs: int = 0

    def inputs(self) -> list[dict[str, Any]]:
        return [{"key": f"k{n}", "input": [_TURN] * self.turns} for n in range(self.cases)]

    def results(self) -> list[dict[str, Any]]:
        """Every other one passes."""
        padding = " ".join(map(str, range(self.response_bytes // 4)))[: self.response_bytes]
        steps = [*[_TURN] * (self.steps - 1), _CALL]
        return [
            {"case_key": f"k{n}", "response": padding + "confirmed" * (n % 2), "trajectory": steps}
            for n in range(self.cases)
        ]


SHAPES = [
    Shape("20 small Cases", 20),
    Shape("1,000 responses of 100 KB, with 200 steps", 1000, response_bytes=100_000, steps=200),
    Shape("1,000 conversations of 200 turns", 1000, turns=200),
    Shape("100 Trials of 500 Cases", 500, trials=100),
    Shape("2,000 Runs of 50 Cases", 50, other_runs=2000),
    Shape("100,000 Cases", 100_000),
]


async def load(trialbook: Trialbook, project: str, shape: Shape) -> dict[str, str]:
    """What was made, by the names of the contract's parameters."""
    path = f"/v1/projects/{project}"
    await trialbook.post("/v1/projects", {"key": project})
    cases = [{"key": row["key"], "content": {"input": row["input"]}} for row in shape.inputs()]
    for part in batches(cases, min(BATCH_SIZE, 50_000 // shape.turns)):
        await trialbook.post(f"{path}/cases", {"cases": part})
    await trialbook.post(f"{path}/policies", {"policies": POLICIES})
    await trialbook.post(f"{path}/rubrics", {"rubrics": RUBRICS})
    await trialbook.post(f"{path}/benchmarks", {"key": "b"})
    # An earlier Version, for the diff to read.
    await trialbook.post(f"{path}/benchmarks/b/versions", {"rubrics": ["confirms"]})
    version = await trialbook.post(f"{path}/benchmarks/b/versions", {})
    names = {"project": project, "benchmark": "b", "number": "1", "case_id": "k1"}
    return names | {"version": version["id"], "snapshot": version["snapshot_id"]}


async def scored_run(
    trialbook: Trialbook, version: str, shape: Shape, name: str
) -> tuple[str, str, float]:
    """The ids of a Run and of its last Trial, and the seconds until its score was read."""
    parts = batches(shape.results(), 100 if shape.steps > 1 else BATCH_SIZE)
    bodies = [encode({"results": part, "complete": part is parts[-1]}) for part in parts]
    plan = {"candidate": {"name": name}, "planned_trials": shape.trials}
    opening = f"/v1/benchmark-versions/{version}/runs", encode(json.loads(bodies[0]) | plan)

    start, trials = time.perf_counter(), []
    for _ in range(shape.trials):
        receipt = json.loads(await trialbook.send_once(*opening))
        for body in bodies[1:]:
            await trialbook.send_once(receipt["links"]["results"], body)
        trials.append(receipt["trial"]["id"])
        opening = f"{receipt['links']['run']}/trials", bodies[0]
    for trial in trials:
        await trialbook.until_evaluated(trial)
    summary = await trialbook.summary(receipt["run"]["id"])
    verify("pass rate", summary["pass_rate"], shape.cases // 2 / shape.cases)
    return receipt["run"]["id"], trials[-1], time.perf_counter() - start
