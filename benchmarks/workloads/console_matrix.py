"""The console's matrix page against the API call behind it: four Runs of 100,000 Cases.

The two take turns, with the same Runs, view and page sizes, and each time is a median of 20. A new
page is one that neither has been asked for, so both compute it. A repeated one is in the server's
memory for both. Every page is checked against the API's rows.
"""

import json
import re
import statistics
from collections.abc import AsyncIterator

from benchmarks.analyses import READS
from benchmarks.bench import Bench
from benchmarks.data import make_cases, verify
from benchmarks.figures import Figure
from benchmarks.matrix_views import VIEWS
from benchmarks.pages import session_cookie
from benchmarks.timing import timed
from benchmarks.trialbook import PAGE_SIZE
from benchmarks.web import Client

_VIEWS = ("by Case", "by Rubric", "worst first")


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook, count = bench.trialbook, bench.size(100_000)
    version = await trialbook.load(make_cases(count))
    runs = [("runs", (await trialbook.scored_run(version, seed)).id) for seed in range(4)]
    cookie = await session_cookie(trialbook.server.url)
    async with Client(trialbook.server.url, {"Cookie": cookie}) as browser:
        for view in (view for view in VIEWS if view.name in _VIEWS):
            for state in ("new", "repeated"):
                api_times, page_times = [], []
                for turn in range(READS):
                    # One asks for a row more than the other, and they swap each turn.
                    sizes = [PAGE_SIZE + 2 * turn + more for more in (turn % 2, 1 - turn % 2)]
                    ours, theirs = ([*runs, *view.query, ("limit", str(n))] for n in sizes)
                    seconds, body = await timed(
                        trialbook.download(f"{version.path}/matrix", theirs)
                    )
                    api_times.append(seconds)
                    path = f"/console/versions/{version.id}/matrix"
                    seconds, page = await timed(browser.download(path, ours))
                    page_times.append(seconds)
                    shown = re.findall(r'<th scope="row"><a [^>]*>([^<]*)', page.decode())
                    keys = [row["key"] for row in json.loads(body)["items"]]
                    verify("the page's rows", shown[:PAGE_SIZE], keys[:PAGE_SIZE])
                name = f"Matrix page, {count:,} Cases {view.name}, {state}"
                page_time, api_time = map(statistics.median, (page_times, api_times))
                yield Figure(name, page_time)
                yield Figure(f"{name}, to its API call", page_time / api_time, "x", at_most=2)
