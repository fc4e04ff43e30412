"""W4, W5, the comparison and the gate with 5,000 Cases that each have ten Rubrics of their own.

A Case has each of the five checks twice, so its true score is as in the other workloads.
"""

from collections.abc import AsyncIterator

from benchmarks.analyses import comparison_and_gate, new_pages
from benchmarks.bench import Bench
from benchmarks.data import CHECKS, make_cases, make_results, mean_score, verify
from benchmarks.figures import Figure
from benchmarks.matrix_views import VIEWS, verify_page
from benchmarks.timing import batches, median, timed
from benchmarks.trialbook import BATCH_SIZE, BENCHMARK, CHECKED_RUBRICS, Run, Trialbook, Version


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook, count = bench.trialbook, bench.size(5_000)
    version, size = await _load(trialbook, count), f"{10 * count:,} Rubrics"
    runs = [
        await trialbook.submit(version, make_results(version.cases, seed), complete=True)
        for seed in range(4)
    ]
    for view in VIEWS:
        await trialbook.server.restart()
        cold, page = await trialbook.matrix(runs, view.query)
        if ("group_by", "rubric") in view.query:
            verify("Rubrics", page["row_count"], 10 * count)
            verify("score", page["columns"][0]["summary"]["score"], mean_score(runs[0].results))
        else:
            verify_page(page, view, [run.results for run in runs])
        yield Figure(f"W4 {size} {view.name}, cold", cold)
        yield Figure(
            f"W4 {size} {view.name}, warm", await new_pages(trialbook, runs, view.query, page)
        )
    yield Figure(f"W5 export, {size}", await median(lambda: _export(trialbook, runs[0]), 3))
    async for figure in comparison_and_gate(trialbook, runs[0], runs[1], size):
        yield figure


async def _load(trialbook: Trialbook, count: int) -> Version:
    shared = await trialbook.load(make_cases(count))
    path = f"/v1/projects/{shared.project}"
    rubrics = [
        {**rubric, "key": f"{case.key}.{rubric['key']}.{n}", "applies_to": {"cases": [case.key]}}
        for case in shared.cases
        for rubric in CHECKED_RUBRICS
        for n in range(2)
    ]
    for part in batches(rubrics, BATCH_SIZE):
        await trialbook.post(f"{path}/rubrics", {"rubrics": part})
    nowhere = [{**rubric, "applies_to": {"cases": []}} for rubric in CHECKED_RUBRICS]
    await trialbook.post(f"{path}/rubrics", {"rubrics": nowhere})
    version = await trialbook.post(f"{path}/benchmarks/{BENCHMARK}/versions", {})
    return Version(version["id"], shared.project, shared.cases, shared.case_ids, 0)


async def _export(trialbook: Trialbook, run: Run) -> float:
    seconds, lines = await timed(trialbook.download(f"/v1/runs/{run.id}/export"))
    passes = sum(result.passes(check) for result in run.results for check in CHECKS)
    whole = sum(result.score == 1 for result in run.results)
    verify("exported passes", lines.count(b'"outcome":"pass"'), 2 * passes + whole)
    return seconds
