"""Shapes that the other workloads lack, and the contract's routes on each.

For each shape, two Runs are submitted and scored. Then the writes in `errands` are made, and every
GET that names only things which exist here. Each route is timed once, and the slowest are reported.
"""

import json
import time
from collections.abc import AsyncIterator
from statistics import median
from typing import NamedTuple

from benchmarks import errands
from benchmarks.bench import Bench
from benchmarks.data import verify
from benchmarks.figures import Figure
from benchmarks.timing import batches
from benchmarks.tour import Tour
from benchmarks.trialbook import BATCH_SIZE, Trialbook
from benchmarks.web import encode

_SLOWEST = 6
_TURN = {"role": "user", "content": "Please count the crates in the second aisle again. " * 4}
_CALL = {"name": "count", "arguments": {"aisle": 2}}
_CHECKS = {
    "confirms": {"type": "contains", "value": "confirmed"},
    "counts": {"type": "tool_call", "name": "count"},
}


class Shape(NamedTuple):
    name: str
    cases: int
    turns: int = 1
    response_bytes: int = 200
    steps: int = 1
    trials: int = 1


SHAPES = [
    Shape("20 small Cases", 20),
    Shape("1,000 responses of 100 KB, with 200 steps", 1000, response_bytes=100_000, steps=200),
    Shape("1,000 conversations of 200 turns", 1000, turns=200),
    Shape("100 Trials of 500 Cases", 500, trials=100),
    Shape("100,000 Cases", 100_000),
]


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    contract = await trialbook.get("/openapi.json")
    for number, shape in enumerate(SHAPES):
        shape = shape._replace(cases=max(bench.size(shape.cases), 20))
        names = await _load(trialbook, f"shape-{number}", shape)
        names["baseline"], _, _ = await _run(trialbook, names["version"], shape, "old")
        run, trial, seconds = await _run(trialbook, names["version"], shape, "new")
        yield Figure(f"{shape.name}: submit to score", seconds)

        tour = Tour(trialbook, contract, names | {"run": run, "candidate": run, "trial": trial})
        await errands.judge_runs(tour)
        await errands.edit_standard(tour)
        await errands.manage_access(tour)
        await errands.run_harness(tour)
        await tour.read_all()
        await tour.call("purge_project", confirm=names["project"])
        times = tour.seconds
        yield Figure(f"{shape.name}: median of {len(times)} routes", median(times.values()))
        for operation in sorted(times, key=times.__getitem__, reverse=True)[:_SLOWEST]:
            yield Figure(f"{shape.name}: {operation}", times[operation])


async def _load(trialbook: Trialbook, project: str, shape: Shape) -> dict[str, str]:
    path = f"/v1/projects/{project}"
    await trialbook.post("/v1/projects", {"key": project})
    cases = [
        {"key": f"k{n}", "content": {"input": [_TURN] * shape.turns}} for n in range(shape.cases)
    ]
    for part in batches(cases, min(BATCH_SIZE, 50_000 // shape.turns)):
        await trialbook.post(f"{path}/cases", {"cases": part})
    await trialbook.post(f"{path}/policies", {"policies": [{"key": "p", "statement": "Count."}]})
    rubrics = [{"key": k, "policy": "p", "criterion": k, "check": c} for k, c in _CHECKS.items()]
    await trialbook.post(f"{path}/rubrics", {"rubrics": rubrics})
    await trialbook.post(f"{path}/benchmarks", {"key": "b"})
    # An earlier Version, for the diff to read.
    await trialbook.post(f"{path}/benchmarks/b/versions", {"rubrics": ["confirms"]})
    version = await trialbook.post(f"{path}/benchmarks/b/versions", {})
    names = {"project": project, "benchmark": "b", "number": "1", "case_id": "k1"}
    return names | {"version": version["id"], "snapshot": version["snapshot_id"]}


async def _run(
    trialbook: Trialbook, version: str, shape: Shape, name: str
) -> tuple[str, str, float]:
    """The ids of a Run and of its last Trial, and the seconds until its score was read."""
    padding = " ".join(map(str, range(shape.response_bytes // 4)))[: shape.response_bytes]
    trajectory = [*[_TURN] * (shape.steps - 1), _CALL]
    results = [
        {"case_key": f"k{n}", "response": padding + "confirmed" * (n % 2), "trajectory": trajectory}
        for n in range(shape.cases)
    ]
    parts = batches(results, 100 if shape.steps > 1 else BATCH_SIZE)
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
