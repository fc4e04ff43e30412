"""`trialbook submit` of a 100,000-row file, against the same rows through the JSON API.

The command's time is that of the whole process: start-up, reading the file, checking it against
the manifest and sending it. The API's is that of sending bodies that were encoded beforehand.
Neither includes scoring. Each is the median of three Runs, all scored and verified afterwards.
"""

import asyncio
import json
import secrets
import time
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator

from benchmarks.bench import Bench
from benchmarks.commands import environment
from benchmarks.data import make_cases, make_results, verify
from benchmarks.figures import Figure
from benchmarks.timing import median
from benchmarks.trialbook import COMMAND, Run, result_bodies


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    version = await trialbook.load(make_cases(bench.size(100_000)))
    results, file = make_results(version.cases), bench.scratch / "responses.jsonl"
    file.write_text("".join(f"{json.dumps(row)}\n" for row in result_bodies(version, results)))
    env = environment(trialbook.server.url)

    async def by_api() -> float:
        run = await trialbook.submit(version, results, complete=False)
        await trialbook.finish(run)
        return run.seconds

    async def by_command() -> float:
        options = ["--candidate", secrets.token_hex(4), "--wait", "0", "--json"]
        start = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            COMMAND, "submit", version.id, file, *options, env=env, stdout=PIPE, stderr=PIPE
        )
        printed, _ = await process.communicate()
        seconds = time.perf_counter() - start
        verify("exit code of submit", process.returncode, 0)
        report = json.loads(printed)
        run = Run(report["id"], report["trials"][0]["id"], version, results, seconds)
        await trialbook.until_evaluated(run.trial_id)
        await trialbook.verify_run(run)
        return seconds

    api, command = await median(by_api, 3), await median(by_command, 3)
    yield Figure(f"Submit {len(results):,} rows by the JSON API", api)
    yield Figure(f"trialbook submit, {len(results):,} rows", command)
    yield Figure("trialbook submit against the JSON API", command / api, "x", at_most=2)
