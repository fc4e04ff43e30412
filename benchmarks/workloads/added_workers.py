"""A code Harness on one, two and four workers, beside an API process of its own.

Each worker may keep ten sandboxes, and the model takes 200 ms, so a worker's own limit bounds the
work at 50 Cases a second. Work that the processors bound cannot gain from workers that share them.
Each figure is of 2,000 Cases, from the launch to a readable score. It needs bubblewrap.
"""

import asyncio
import json
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from app.adapters.embedded import embedded_servers
from benchmarks.bench import Bench
from benchmarks.data import verify
from benchmarks.figures import Figure
from benchmarks.harness_runs import ASKING_HARNESS, HAS_REPLY, load_checked, time_harness
from benchmarks.processes import Server, environment, free_port
from benchmarks.trialbook import ADMIN_TOKEN, COMMAND, PROVIDER, Trialbook

_TARGETS = {2: 1.7, 4: 3.0}


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    if not shutil.which("bwrap"):
        return
    folder, port, count = bench.scratch / "apart", free_port(), bench.size(2_000)
    provider = {"kind": "openai", "base_url": f"{bench.judge.url}/v1", "concurrency": 600}
    async with AsyncExitStack() as stack:
        store = stack.enter_context(embedded_servers(folder / "data"))
        settings = {
            "TRIALBOOK_DATABASE_URL": store.database_url,
            "TRIALBOOK_REDIS_URL": store.redis_url,
            "TRIALBOOK_SANDBOX_COUNT": "10",
            "TRIALBOOK_ADMIN_TOKEN": ADMIN_TOKEN,
            "TRIALBOOK_PROVIDERS": json.dumps({PROVIDER: provider}),
        }
        command = [str(COMMAND), "api", "--port", str(port)]
        api = Server(command, port=port, ready_path="/readyz", folder=folder, settings=settings)
        trialbook = await stack.enter_async_context(Trialbook(await stack.enter_async_context(api)))
        version, rates = await load_checked(trialbook, count, HAS_REPLY), {}
        for workers in range(1, max(_TARGETS) + 1):
            await _start_worker(stack, settings)
            if workers == 1 or workers in _TARGETS:
                key = f"on-{workers}"
                rates[workers] = count / await time_harness(trialbook, version, key, ASKING_HARNESS)
    for workers, target in _TARGETS.items():
        name = f"A code Harness on {workers} workers"
        yield Figure(name, rates[workers], "/s", "one worker", rates[1], times_better=target)


async def _start_worker(stack: AsyncExitStack, settings: dict[str, str]) -> None:
    worker = await asyncio.create_subprocess_exec(
        COMMAND, "worker", env=environment(settings), stderr=asyncio.subprocess.PIPE
    )
    stack.push_async_callback(worker.communicate)
    stack.callback(worker.terminate)
    assert worker.stderr is not None
    verify("worker started", b"worker started" in await worker.stderr.readline(), True)
