"""Import a file of nearly 10 MiB, against the same results as one JSON request.

Each time is the median of five Runs, from sending to the receipt. Every Run is scored and verified
before the next is sent.
"""

import csv
import io
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import aiohttp

from benchmarks.bench import Bench
from benchmarks.data import make_cases, make_results
from benchmarks.figures import Figure
from benchmarks.timing import median, timed
from benchmarks.trialbook import Run, result_bodies
from benchmarks.web import encode


def as_csv(rows: list[dict[str, str]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return text.getvalue().encode()


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    version = await trialbook.load(make_cases(bench.size(9_000)))
    results = make_results(version.cases)
    rows = result_bodies(version, results)
    request = encode({"candidate": {"name": "app"}, "results": rows, "complete": True})
    files = {"CSV": as_csv(rows), "JSONL": b"\n".join(map(encode, rows)), "JSON": encode(rows)}

    def upload(file: bytes) -> Awaitable[bytes]:
        form = aiohttp.FormData({"candidate": "app"})
        form.add_field("file", io.BytesIO(file), filename="results")
        key = {"Idempotency-Key": secrets.token_hex(16)}
        return trialbook.request("POST", f"{version.path}/imports", data=form, headers=key)

    async def seconds_of(send: Callable[[], Awaitable[bytes]]) -> float:
        async def once() -> float:
            seconds, answer = await timed(send())
            receipt = json.loads(answer)
            run = Run(receipt["run"]["id"], receipt["trial"]["id"], version, results, seconds)
            await trialbook.until_evaluated(run.trial_id)
            await trialbook.verify_run(run)
            return seconds

        return await median(once, 5)

    through_json = await seconds_of(partial(trialbook.send_once, f"{version.path}/runs", request))
    for name, file in files.items():
        seconds = await seconds_of(partial(upload, file))
        work = f"Import {len(file) / 2**20:.1f} MiB of {name}"
        yield Figure(work, seconds, "s", "JSON API", through_json, times_better=0.5)
