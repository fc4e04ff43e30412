"""W8: managed Runs, from the launch to a readable score.

A trivial code Harness echoes each Case's input, each in a fresh fork, beside a bare Python process
that only forks and waits as many times. A Harness without code, and one with, then ask a mock model
that answers in 200 ms, with 100 calls in flight; the provider's rate is what those two figures
allow. Code needs bubblewrap.
"""

import asyncio
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping

from benchmarks.bench import Bench
from benchmarks.data import JUDGE_CALLS_IN_FLIGHT
from benchmarks.figures import Figure
from benchmarks.harness_runs import (
    ASKING_HARNESS,
    HAS_REPLY,
    PROMPT_HARNESS,
    code_harness,
    load_checked,
    time_harness,
)
from benchmarks.mock_judge import DELAY_SECONDS
from benchmarks.timing import median

_FORK_AND_WAIT = """
import os, sys, time
start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
print(time.perf_counter() - start)
"""


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook, harnesses = bench.trialbook, dict[str, Mapping[str, object]](prompt=PROMPT_HARNESS)
    if shutil.which("bwrap"):
        harnesses["code"] = ASKING_HARNESS
        count = bench.size(10_000)
        version = await load_checked(
            trialbook, count, {"type": "equals", "value_from": "content.input"}
        )
        bare = await median(lambda: asyncio.to_thread(_fork_and_wait, count), 3)
        ours = await time_harness(trialbook, version, "echo", code_harness("case['input']"))
        name = f"W8 {count:,} trivial Cases, each in a fresh fork"
        yield Figure(name, count / ours, "/s", "bare forks", count / bare, times_better=0.5)

    count, possible = bench.size(5_000), JUDGE_CALLS_IN_FLIGHT / DELAY_SECONDS
    version = await load_checked(trialbook, count, HAS_REPLY)
    for key, parts in harnesses.items():
        rate = count / await time_harness(trialbook, version, key, parts)
        name = f"W8 model-bound {key} Harness, {count:,} Cases"
        yield Figure(name, rate, "/s", "provider", possible, times_better=0.8)


def _fork_and_wait(count: int) -> float:
    """In a process of its own, since a fork costs more the larger its parent is."""
    command = [sys.executable, "-I", "-S", "-c", _FORK_AND_WAIT, str(count)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)
