"""Start Trialbook and drive it through its public API."""

import json
import secrets
import sys
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.data import Case, Result, verify
from benchmarks.processes import HOST, Server, free_port
from benchmarks.timing import batches, timed
from benchmarks.web import Client, Query, encode

COMMAND = Path(sys.executable).parent / "trialbook"
ADMIN_TOKEN = secrets.token_urlsafe(32)
PROVIDER = "mock"
BATCH_SIZE = 10_000
PAGE_SIZE = 50
POLICY = "stocktaking"
BENCHMARK = "speed"

_CHECKS: dict[str, dict[str, object]] = {
    "confirms": {"type": "contains", "value": data.CONFIRMATION},
    "does-not-hedge": {"type": "contains", "value": data.HEDGE, "negate": True},
    "has-heading": {"type": "regex", "pattern": data.HEADING_PATTERN},
    "is-brief": {"type": "length", "max": data.LONGEST_RESPONSE},
    "right-total": {
        "type": "number",
        "extract": data.TOTAL_PATTERN,
        "value_from": "reference.total",
    },
}
CHECKED_RUBRICS = [
    {"key": key, "policy": POLICY, "criterion": f"The response passes {key}.", "check": check}
    for key, check in _CHECKS.items()
]
REPORTED_RUBRICS = [
    {"key": key, "policy": POLICY, "check": {"type": "reported"}} for key in _CHECKS
]


def trialbook_server(folder: Path, judge_url: str) -> Server:
    """`trialbook serve` with its default settings and its own PostgreSQL and Valkey."""
    port = free_port()
    provider = {
        "kind": "openai",
        "base_url": f"{judge_url}/v1",
        "api_key": "unused",
        "concurrency": data.JUDGE_CALLS_IN_FLIGHT,
    }
    return Server(
        [COMMAND, "serve", "--port", str(port), "--data-dir", folder / "data"],
        port=port,
        ready_path="/readyz",
        folder=folder,
        settings={
            "TRIALBOOK_ADMIN_TOKEN": ADMIN_TOKEN,
            "TRIALBOOK_PROVIDERS": json.dumps({PROVIDER: provider}),
            "TRIALBOOK_WEBHOOK_NETWORKS": json.dumps([HOST]),
        },
    )


@dataclass(frozen=True)
class Version:
    id: str
    project: str
    cases: Sequence[Case]
    case_ids: Mapping[str, str]
    load_seconds: float

    @property
    def path(self) -> str:
        return f"/v1/benchmark-versions/{self.id}"


@dataclass(frozen=True)
class Run:
    id: str
    trial_id: str
    version: Version
    results: Sequence[Result]
    seconds: float


def case_body(case: Case) -> dict[str, object]:
    return {
        "key": case.key,
        "content": {"input": case.question},
        "reference": {"total": case.total},
        "facets": {
            "dimensions": {"language": [case.language]},
            "topics": [case.topic],
            "scenarios": [case.scenario],
        },
    }


def result_bodies(version: Version, results: Sequence[Result]) -> list[dict[str, Any]]:
    return [
        {"case_id": version.case_ids[result.case.key], "response": result.response}
        | ({"scores": result.reported} if result.reported else {})
        for result in results
    ]


class Trialbook(Client):
    def __init__(self, server: Server) -> None:
        super().__init__(server.url, {"Authorization": f"Bearer {ADMIN_TOKEN}"})
        self.server = server

    async def send_once(self, path: str, body: bytes) -> bytes:
        """POST under a new idempotency key."""
        return await self.send(path, body, {"Idempotency-Key": secrets.token_hex(16)})

    async def load(
        self,
        cases: Sequence[Case],
        rubrics: Sequence[Mapping[str, object]] = CHECKED_RUBRICS,
        **version_fields: object,
    ) -> Version:
        """A Version of `cases` in a new Project. Storing the Cases and freezing them is timed."""
        project = f"bench-{secrets.token_hex(4)}"
        path = f"/v1/projects/{project}"
        policy = {"key": POLICY, "statement": "Report the stock accurately."}
        await self.post("/v1/projects", {"key": project})
        await self.post(f"{path}/policies", {"policies": [policy]})
        await self.post(f"{path}/rubrics", {"rubrics": rubrics})
        await self.post(f"{path}/benchmarks", {"key": BENCHMARK})
        bodies = [encode({"cases": [*map(case_body, part)]}) for part in batches(cases, BATCH_SIZE)]

        start = time.perf_counter()
        answers = [await self.send(f"{path}/cases", body) for body in bodies]
        version = await self.post(f"{path}/benchmarks/{BENCHMARK}/versions", version_fields)
        seconds = time.perf_counter() - start

        ids = {item["key"]: item["id"] for page in answers for item in json.loads(page)["items"]}
        verify("Cases stored", len(ids), len(cases))
        return Version(version["id"], project, cases, ids, seconds)

    async def submit(self, version: Version, results: Sequence[Result], *, complete: bool) -> Run:
        """A new candidate's Run, timed until it is stored or, if `complete`, its score is read."""
        parts: list[dict[str, object]] = [
            {"results": result_bodies(version, part)} for part in batches(results, BATCH_SIZE)
        ]
        parts[0]["candidate"] = {"name": f"candidate-{secrets.token_hex(4)}"}
        parts[-1]["complete"] = complete
        first, *rest = map(encode, parts)

        start = time.perf_counter()
        created = json.loads(await self.send_once(f"{version.path}/runs", first))
        run_id, trial_id = created["run"]["id"], created["trial"]["id"]
        for body in rest:
            await self.send_once(f"/v1/trials/{trial_id}/results", body)
        if complete:
            await self.until_evaluated(trial_id)
            await self.summary(run_id)
        return Run(run_id, trial_id, version, results, time.perf_counter() - start)

    async def scored_run(self, version: Version, seed: int = 0) -> Run:
        """Submit a response to every Case, wait for the score and verify it."""
        run = await self.submit(version, data.make_results(version.cases, seed), complete=True)
        await self.verify_run(run)
        return run

    async def finish(self, run: Run) -> None:
        """Complete an open Run and verify its score."""
        await self.send_once(f"/v1/trials/{run.trial_id}/complete", b"{}")
        await self.until_evaluated(run.trial_id)
        await self.verify_run(run)

    async def until_evaluated(self, trial_id: str) -> None:
        for _ in range(10):
            trial = await self.get(f"/v1/trials/{trial_id}", [("wait", "30")])
            if trial["evaluation"]["state"] not in ("queued", "running"):
                break
        verify(f"evaluation {trial['evaluation']}", trial["evaluation"]["state"], "completed")

    async def summary(self, run_id: str) -> Any:
        return (await self.get(f"/v1/runs/{run_id}"))["summary"]

    async def verify_run(self, run: Run) -> None:
        summary = await self.summary(run.id)
        verify("Cases scored", summary["counts"]["scored"], len(run.results))
        _, page = await self.matrix([run], [("group_by", "rubric")])
        rates = {row["key"]: row["cells"][0]["score"] for row in page["items"]}
        data.verify_pass_rates(rates, run.results)
        verify("score", summary["score"], sum(rates.values()) / len(rates))

    async def matrix(self, runs: Sequence[Run], view: Query = ()) -> tuple[float, Any]:
        """The seconds that the matrix's first page takes, and the page."""
        query = [*(("runs", run.id) for run in runs), ("limit", str(PAGE_SIZE)), *view]
        seconds, page = await timed(self.download(f"{runs[0].version.path}/matrix", query))
        return seconds, json.loads(page)

    async def export(self, run: Run) -> float:
        """The seconds that a Run's JSONL export takes."""
        path = f"/v1/runs/{run.id}/export"
        # Keeping a large export would mostly time the growth of this process, so the lines that
        # are verified come from a second download.
        seconds, checksum = await timed(self.checksum(path))
        lines = await self.download(path)
        verify("second exports that differ", zlib.crc32(lines) != checksum, False)
        exported = [
            (row["response"], sum(judgment["outcome"] == "pass" for judgment in row["judgments"]))
            for row in map(json.loads, lines.splitlines())
        ]
        data.verify_export(exported, run.results)
        return seconds
