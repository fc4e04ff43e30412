"""The coverage report of a Snapshot, against a Story that asks for every combination of facets.

A warm time is the median of 20 reads, and a cold time is the first read after a restart.
"""

import json
import statistics
from collections import Counter
from collections.abc import AsyncIterator
from itertools import product

from benchmarks.bench import Bench
from benchmarks.data import LANGUAGES, SCENARIOS, TOPICS, make_cases, verify
from benchmarks.figures import Figure
from benchmarks.timing import timed
from benchmarks.trialbook import BENCHMARK, Trialbook, Version

READS = 20


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    trialbook = bench.trialbook
    for count in (bench.size(10_000), bench.size(100_000)):
        version = await trialbook.load(make_cases(count))
        await _declare(trialbook, version)
        snapshot = (await trialbook.get(version.path))["snapshot_id"]
        await trialbook.server.restart()
        cold, *warm = [await _read(trialbook, version, snapshot) for _ in range(READS + 1)]
        yield Figure(f"Coverage report, {count:,} Cases, cold", cold, "s")
        yield Figure(f"Coverage report, {count:,} Cases, warm", statistics.median(warm), "s")


async def _declare(trialbook: Trialbook, version: Version) -> None:
    path = f"/v1/projects/{version.project}"
    language = {"key": "language", "values": [{"value": value} for value in LANGUAGES]}
    await trialbook.post(f"{path}/dimensions", {"dimensions": [language]})
    for kind, keys in (("topics", TOPICS), ("scenarios", SCENARIOS)):
        await trialbook.post(f"{path}/{kind}", {kind: [{"key": key} for key in keys]})
    # No combination can meet this, so each is reported with its count.
    every = {"key": "every", "for_each": ["dimension:language", "topic", "scenario"]}
    requirements = [every | {"min_share": 0.9}, {"key": "topics", "for_each": ["topic"]}]
    await trialbook.post(
        f"{path}/benchmarks/{BENCHMARK}/coverage-stories",
        {"coverage_stories": [{"key": "launch", "requirements": requirements}]},
    )


async def _read(trialbook: Trialbook, version: Version, snapshot: str) -> float:
    path = f"/v1/dataset-snapshots/{snapshot}/coverage"
    seconds, answer = await timed(trialbook.download(path, [("limit", "1000")]))
    every, _ = json.loads(answer)["stories"][0]["requirements"]
    counts = Counter((case.language, case.topic, case.scenario) for case in version.cases)
    expected = sorted(counts[each] for each in product(LANGUAGES, TOPICS, SCENARIOS))
    verify("Cases of each combination", [gap["cases"] for gap in every["gaps"]], expected[:1000])
    return seconds
