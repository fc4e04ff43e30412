"""Shapes that the other workloads lack, and every read that the contract offers on each.

For each shape, two Runs are submitted and scored. Then every GET whose path names only things
that exist here is timed once, and the slowest is reported.
"""

import json
import re
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.data import verify
from benchmarks.figures import Figure
from benchmarks.timing import batches, timed
from benchmarks.trialbook import Trialbook
from benchmarks.web import encode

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
]


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    paths = (await trialbook.get("/openapi.json"))["paths"]
    for number, shape in enumerate(SHAPES):
        shape = shape._replace(cases=bench.size(shape.cases))
        names = await _load(trialbook, f"shape-{number}", shape)
        baseline, _, _ = await _run(trialbook, names["version"], shape, "old")
        names["run"], names["trial"], seconds = await _run(
            trialbook, names["version"], shape, "new"
        )
        yield Figure(f"{shape.name}: submit to score", seconds)

        times = {}
        for path, methods in paths.items():
            wanted = re.findall(r"{(\w+)}", path)
            if "get" in methods and wanted and set(wanted) <= names.keys():
                queries = [("baseline", baseline), ("candidate", names["run"])]
                if (query := _query(methods["get"], queries)) is not None and "brief" not in path:
                    reading = trialbook.download(path.format(**names), query)
                    times[methods["get"]["operationId"]], _ = await timed(reading)
        for operation in sorted(times, key=times.__getitem__, reverse=True)[:3]:
            yield Figure(f"{shape.name}: {operation}, of {len(times)} reads", times[operation])


def _query(
    operation: dict[str, list[dict[str, object]]], known: list[tuple[str, str]]
) -> list[tuple[str, str]] | None:
    """The parameters that it requires, or None if one of them is not known."""
    required = {p["name"] for p in operation["parameters"] if p["in"] == "query" and p["required"]}
    query = [(name, value) for name, value in known if name in required]
    return query if len(query) == len(required) else None


async def _load(trialbook: Trialbook, project: str, shape: Shape) -> dict[str, str]:
    path = f"/v1/projects/{project}"
    await trialbook.post("/v1/projects", {"key": project})
    cases = [
        {"key": f"k{n}", "content": {"input": [_TURN] * shape.turns}} for n in range(shape.cases)
    ]
    for part in batches(cases, 250):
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
    parts = batches(results, 100 if shape.steps > 1 else shape.cases)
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
