"""Judge-bound throughput with one worker and with two, beside an API process of its own.

The provider allows more calls in flight than one worker can keep going, so the workers are the
limit. Each figure is of 10,000 new judgments, from submission to a readable score.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from app.adapters.embedded import embedded_servers
from benchmarks.bench import Bench
from benchmarks.data import make_cases, make_results, pass_rate, verify
from benchmarks.figures import Figure
from benchmarks.mock_judge import CRITERION, MODEL
from benchmarks.processes import Server, environment, free_port
from benchmarks.trialbook import ADMIN_TOKEN, COMMAND, POLICY, PROVIDER, Trialbook


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    folder, port, count = bench.scratch / "apart", free_port(), bench.size(10_000)
    provider = {"kind": "openai", "base_url": f"{bench.judge.url}/v1", "concurrency": 600}
    rubric = {"key": "confirms", "policy": POLICY, "criterion": CRITERION}
    async with AsyncExitStack() as stack:
        store = stack.enter_context(embedded_servers(folder / "data"))
        settings = {
            "TRIALBOOK_DATABASE_URL": store.database_url,
            "TRIALBOOK_REDIS_URL": store.redis_url,
            "TRIALBOOK_ADMIN_TOKEN": ADMIN_TOKEN,
            "TRIALBOOK_PROVIDERS": json.dumps({PROVIDER: provider}),
        }
        command = [str(COMMAND), "api", "--port", str(port)]
        api = Server(command, port=port, ready_path="/readyz", folder=folder, settings=settings)
        trialbook = await stack.enter_async_context(Trialbook(await stack.enter_async_context(api)))

        async def rate_with_another_worker() -> float:
            await _start_worker(stack, settings)
            judge = {"provider": PROVIDER, "model": MODEL}
            version = await trialbook.load(make_cases(count), [rubric], judge=judge)
            results = make_results(version.cases)
            run = await trialbook.submit(version, results, complete=True)
            verify(
                "score", (await trialbook.summary(run.id))["score"], pass_rate(results, "confirms")
            )
            return count / run.seconds

        one, two = await rate_with_another_worker(), await rate_with_another_worker()
    yield Figure("Judgments with two workers", two, "/s", "one worker", one, times_better=1)


async def _start_worker(stack: AsyncExitStack, settings: dict[str, str]) -> None:
    worker = await asyncio.create_subprocess_exec(
        COMMAND, "worker", env=environment(settings), stderr=asyncio.subprocess.PIPE
    )
    stack.push_async_callback(worker.communicate)
    stack.callback(worker.terminate)
    assert worker.stderr is not None
    verify("worker started", b"worker started" in await worker.stderr.readline(), True)
