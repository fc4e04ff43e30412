"""The Version diff, a re-evaluation, the audit listing and the Rubric report, at scale.

The second Version edits the reference of a tenth of 100,000 Cases and drops a Rubric. A first read
is timed once; a repeated one is a median of five. The audit log holds the Project's own events and
100,000 later ones, which are inserted with SQL. The Rubric report is of 50,000 Rubrics, ten for
each Case.
"""

import json
from collections.abc import AsyncIterator

import asyncpg

from app.adapters.embedded import postgres
from benchmarks.bench import Bench
from benchmarks.data import make_cases, verify
from benchmarks.figures import Figure
from benchmarks.timing import batches, median, timed
from benchmarks.trialbook import (
    BATCH_SIZE,
    BENCHMARK,
    CHECKED_RUBRICS,
    POLICY,
    Trialbook,
    case_body,
)
from benchmarks.web import Query


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    api, count = bench.trialbook, bench.size(100_000)
    old = await api.load(make_cases(count))
    run, project = await api.scored_run(old), f"/v1/projects/{old.project}"
    edits = [case_body(c) | {"reference": {"total": c.total + 1}} for c in old.cases[::10]]
    await api.post(f"{project}/cases", {"cases": edits})
    kept = [rubric["key"] for rubric in CHECKED_RUBRICS[1:]]
    new = await api.post(f"{project}/benchmarks/{BENCHMARK}/versions", {"rubrics": kept})

    path = f"/v1/benchmark-versions/{new['id']}/diff"
    seconds, diff = await timed(api.get(path))
    verify("Cases edited", diff["cases"]["edited"], len(edits))
    yield Figure(f"Version diff at {count:,} Cases, first read", seconds)
    yield Figure(f"Version diff at {count:,} Cases, again", await _repeated(api, path, ()))

    seconds, again = await timed(api.post(f"/v1/runs/{run.id}/reevaluations", {}))
    verify("results copied", again["trials"][0]["counts"]["submitted"], count)
    yield Figure(f"Copy {count:,} results for re-evaluation", seconds)
    await api.until_evaluated(again["trials"][0]["id"])
    runs = [("baseline", run.id), ("candidate", again["run"]["id"])]
    seconds, diff = await timed(api.get(path, runs))
    explained = sum(share["delta"] for share in diff["score"]["shares"])
    verify("change of score", explained, diff["score"]["delta"])
    yield Figure(f"Version diff at {count:,} Cases, with the score split by cause", seconds)

    await _fill_audit_log(api, old.project, count)
    path, oldest = f"{project}/audit-events", [("action", "project.created")]
    verify("events found", len((await api.get(path, oldest))["items"]), 1)
    yield Figure(f"Audit listing of {count:,} events", await _repeated(api, path, ()))
    yield Figure("Audit listing, filtered to the oldest event", await _repeated(api, path, oldest))
    yield await _rubric_report(api, bench.size(5_000))


async def _fill_audit_log(api: Trialbook, project: str, count: int) -> None:
    """A request for each event would take minutes."""
    cluster = api.server.folder / "data" / postgres.CLUSTER
    connection = await asyncpg.connect(postgres.database_url(cluster))
    try:
        await connection.execute(
            """INSERT INTO audit_events (project, action, subject, details, author)
               SELECT $1, 'benchmark.created', 'other-' || n, '{}', 'admin'
               FROM generate_series(1, $2) AS n""",
            *(project, count),
        )
    finally:
        await connection.close()


async def _repeated(api: Trialbook, path: str, query: Query) -> float:
    async def once() -> float:
        return (await timed(api.download(path, query)))[0]

    return await median(once, 5)


async def _rubric_report(api: Trialbook, count: int) -> Figure:
    version = await api.load(make_cases(count))
    project = f"/v1/projects/{version.project}"
    rubrics = [
        {
            "key": f"own-{position}-{number}",
            "policy": POLICY,
            # The tenth repeats the first, so that every Case has one overlap.
            "criterion": f"Mentions item {number % 9} of {case.key}.",
            "check": {"type": "contains", "value": f"{case.key} item {number}"},
            "applies_to": {"cases": [case.key]},
        }
        for position, case in enumerate(version.cases)
        for number in range(10)
    ]
    for part in batches(rubrics, BATCH_SIZE):
        await api.post(f"{project}/rubrics", {"rubrics": part})
    new = await api.post(f"{project}/benchmarks/{BENCHMARK}/versions", {})
    seconds, report = await timed(api.download(f"/v1/benchmark-versions/{new['id']}/rubric-report"))
    verify("overlaps", json.loads(report)["counts"]["same_criterion"], count)
    return Figure(f"Rubric report of {len(rubrics):,} Rubrics, first read", seconds)
