"""The client commands, each timed as a whole process whose output goes to a file."""

import asyncio
import os
import shlex
from asyncio.subprocess import PIPE
from collections.abc import Mapping
from pathlib import Path

from benchmarks.data import verify
from benchmarks.mock_judge import MODEL
from benchmarks.shapes import POLICIES, RUBRICS, Shape
from benchmarks.timing import timed
from benchmarks.trialbook import ADMIN_TOKEN, COMMAND, PROVIDER
from benchmarks.web import encode

# `run` starts a process for each Case, so beyond this it would time little but `cat`.
_MAX_CASES_RUN = 1000
_SAMPLE: dict[str, object] = {"doc": {}, "arguments": [["How many?", {}]], "exact_match": 1}
_SAMPLE |= {"resps": [["Nine."]], "filtered_resps": ["Nine."]}
_LINES = {
    "--help": "--help",
    "login": "login",
    "doctor": "doctor --data-dir unused --skip sandbox",
    "init": "init starter",
    "list": "list {version}",
    "manifest": "manifest {version}",
    "results": "results {version}",
    "results by Case": "results {version} --by case",
    "failures": "failures {run}",
    "retry": "retry {run}",
    "reevaluate": "reevaluate {run} --to {version}",
    "compare": "compare {baseline} {run}",
    "gate": "gate {run} --baseline {baseline} --junit gate.xml",
    "agreement": "agreement {run}",
    "judges list": "judges list {version}",
    "judges show": "judges show {judge_comparison}",
    "judges disagreements": "judges disagreements {judge_comparison}",
    "audit": "audit {run} --size 100",
    "classification": "classification {run} --json",
    "export": "export {run}",
    "export as CSV": "export {run} --format csv",
    "task": "task {version} --reference-run {run}",
    "goal list": "goal list {project}",
    "goal show": "goal show {goal}",
    "apply": "apply",
    "apply, unchanged": "apply",
    "pull": "pull",
    "pull into a new folder": "pull pulled/benchmark.yaml --from {project}/applied",
    "submit": "submit {project}/applied results.jsonl --candidate file",
    "import": "import samples.jsonl --candidate logged --to {project}-log/main",
    "run": "run {project}/applied --candidate program -- cat",
    "harness init": f"harness init h --project {{project}} --provider {PROVIDER} --model {MODEL}",
    "harness validate": "harness validate h",
    "harness publish": "harness publish h",
    "harness activate": "harness activate {project}/app@1",
    "harness diff": "harness diff {project}/app@1 {project}/app@2",
}


def environment(url: str) -> dict[str, str]:
    return os.environ | {"TRIALBOOK_URL": url, "TRIALBOOK_TOKEN": ADMIN_TOKEN}


async def time_commands(
    url: str, names: Mapping[str, str], shape: Shape, folder: Path
) -> dict[str, float]:
    """`apply` revises every Case, and `submit` and `run` wait for the score of one Trial."""
    _write_files(folder, names["project"], shape)
    env = environment(url) | {"XDG_CONFIG_HOME": str(folder)}
    return {
        name: (await timed(_run(line.format(**names), env, folder)))[0]
        for name, line in _LINES.items()
        if name != "run" or shape.cases <= _MAX_CASES_RUN
    }


def _write_files(folder: Path, project: str, shape: Shape) -> None:
    folder.mkdir()
    names = {"project": project, "benchmark": "applied", "cases": "cases.jsonl"}
    files = {
        "benchmark.yaml": [names | {"policies": POLICIES, "rubrics": RUBRICS}],
        "cases.jsonl": [row | {"reference": "Nine."} for row in shape.inputs()],
        "results.jsonl": shape.results(),
        "samples.jsonl": [_SAMPLE | {"doc_id": number} for number in range(shape.cases)],
    }
    for name, rows in files.items():
        (folder / name).write_bytes(b"\n".join(map(encode, rows)))


async def _run(line: str, env: Mapping[str, str], folder: Path) -> None:
    with (folder / "output").open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            COMMAND, *shlex.split(line), stdin=PIPE, stdout=output, stderr=PIPE, env=env, cwd=folder
        )
        _, said = await process.communicate(ADMIN_TOKEN.encode())
    verify(f"exit code of `{line}`, which said {said[-500:]!r}", process.returncode, 0)
