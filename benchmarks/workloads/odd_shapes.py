"""Every interface, on shapes that the other workloads lack.

For each shape, two Runs are submitted and scored. Then the writes in `errands` are made, and every
GET, which together are all the contract's routes; then the console's pages, the MCP tools and the
commands. Each is timed once, and the slowest are reported. Each page is then timed against the
API's reads that give what it shows.
"""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from statistics import median

from benchmarks import errands
from benchmarks.bench import Bench
from benchmarks.commands import time_commands
from benchmarks.data import verify
from benchmarks.figures import Figure
from benchmarks.pages import PageTime, time_pages
from benchmarks.shapes import SHAPES, Shape, load, scored_run
from benchmarks.timing import in_flight
from benchmarks.tools import time_tools
from benchmarks.tour import Tour

_SLOWEST = 4


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    api, url = bench.trialbook, bench.trialbook.server.url
    contract = await api.get("/openapi.json")
    for number, shape in enumerate(SHAPES):
        shape = shape._replace(cases=max(bench.size(shape.cases), 20))
        names = await load(api, project := f"shape-{number}", shape)
        others = [f"other-{n}" for n in range(shape.other_runs // bench.shrink)]
        await in_flight(8, partial(scored_run, api, names["version"], shape), others)
        names["baseline"], _, _ = await scored_run(api, names["version"], shape, "old")
        run, trial, seconds = await scored_run(api, names["version"], shape, "new")
        yield Figure(f"{shape.name}: submit to score", seconds)

        tour = Tour(api, contract, names | {"run": run, "candidate": run, "trial": trial})
        await errands.judge_runs(tour)
        await errands.audit(tour)
        await errands.consult_expert(tour)
        await errands.classify(tour)
        await errands.reevaluate(tour)
        await errands.edit_standard(tour)
        await errands.review_proposals(tour)
        await errands.draft_cases(tour)
        await errands.manage_access(tour)
        await errands.manage_webhooks(tour, f"{bench.judge.url}/hooks")
        await errands.run_harness(tour)
        await tour.read_all()
        tour.names |= {"case": "k1", "key": "app", "audit_id": tour.names["audit"]}
        tour.names |= {"topic": "webhooks", "name": "Run"}
        pages, names = await time_pages(tour), tour.names
        times = {
            "routes": tour.seconds,
            "pages at their first showing": {path: time.first for path, time in pages.items()},
            "tools": await time_tools(url, names),
            "commands": await time_commands(url, names, shape, bench.scratch / project),
        }
        await tour.call("purge_project", confirm=project)
        verify("routes that were not timed", tour.untimed, set())
        for figure in (*_figures(shape, times), *_page_ratios(shape, pages)):
            yield figure


def _figures(shape: Shape, times: dict[str, dict[str, float]]) -> Iterator[Figure]:
    for kind, seconds in times.items():
        yield Figure(f"{shape.name}: median of {len(seconds)} {kind}", median(seconds.values()))
        for name in sorted(seconds, key=seconds.__getitem__, reverse=True)[:_SLOWEST]:
            yield Figure(f"{shape.name}: {name}", seconds[name])


def _page_ratios(shape: Shape, pages: dict[str, PageTime]) -> Iterator[Figure]:
    ratios = {path: time.later / time.reads for path, time in pages.items() if time.reads}
    name = f"{shape.name}: median of {len(ratios)} pages, to their API calls"
    yield Figure(name, median(ratios.values()), "x", at_most=2)
    for path in sorted(ratios, key=ratios.__getitem__, reverse=True)[:_SLOWEST]:
        yield Figure(f"{shape.name}: {path}, to its API calls", ratios[path], "x", at_most=2)
