"""A Contribution, judge agreement, reconciling and references, on a Version of 100,000 Cases.

The Contribution is as large as one can be: 50 case reviews of 500 Cases. An answer is timed as the
median of 100, and a proposal as the median of the last 20 of 100. Agreement is read over 50,000
imported labels, and the reference is 9 MB of Markdown in 18,000 paragraphs. Version diffs and
re-evaluation are in `governance`.
"""

import json
import random
import statistics
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from benchmarks.analyses import read
from benchmarks.bench import Bench
from benchmarks.data import CHECKS, make_cases, verify
from benchmarks.figures import Figure
from benchmarks.timing import batches, timed
from benchmarks.trialbook import BATCH_SIZE, BENCHMARK, POLICY, Run, Trialbook
from benchmarks.web import Client, encode

_RUBRIC = "confirms"
_NEEDLE = "quincunx"


async def measure(bench: Bench) -> AsyncIterator[Figure]:
    api = bench.trialbook
    run = await api.scored_run(await api.load(make_cases(bench.size(100_000))))
    for figures in (
        _agreement(api, run),
        _contribution(api, run, bench.size(500), bench.size(100)),
        _references(api, run.version.project, bench.size(18_000)),
    ):
        async for figure in figures:
            yield figure


async def _agreement(api: Trialbook, run: Run) -> AsyncIterator[Figure]:
    """Every other result is labelled a pass, so each that fails the check is a disagreement."""
    path, labelled = f"/v1/trials/{run.trial_id}", run.results[::2]
    source, times = {"made_by": "model", "name": "always-passes"}, []
    parts = batches(labelled, BATCH_SIZE)
    for part in parts:
        labels = [{"case": r.case.key, "rubric": _RUBRIC, "outcome": "pass"} for r in part]
        body = encode({"source": source, "labels": labels})
        times.append((await timed(api.send(f"{path}/labels", body)))[0])
    yield Figure(f"Import {len(parts[0]):,} labels", statistics.median(times))

    failing = [result.case.key for result in labelled if not result.passes(_RUBRIC)]
    seconds, report = await read(api, f"{path}/agreement", [("labels", "model")])
    verify("labels agreed with", report["items"][0]["agreed"], len(labelled) - len(failing))
    yield Figure(f"Judge agreement over {len(labelled):,} labels", seconds)
    query = [("labels", "model"), ("rubric", _RUBRIC)]
    seconds, page = await read(api, f"{path}/disagreements", query)
    verify("disagreements", [item["key"] for item in page["items"]], failing[:100])
    yield Figure(f"A page of disagreements among {len(labelled):,} labels", seconds)


async def _contribution(api: Trialbook, run: Run, cases: int, steps: int) -> AsyncIterator[Figure]:
    project, shown = f"/v1/projects/{run.version.project}", run.results[:cases]
    request = {
        "title": "Stock counts",
        "objective": "Say whether each count is sound.",
        "recipient": {"name": "Benchmark script"},
        "cases": [result.case.key for result in shown],
        "tasks": [{"type": "checkpoint"}, *[{"type": "case_review", "run": run.id}] * 49],
    }
    seconds, asked = await timed(
        api.post(f"{project}/benchmarks/{BENCHMARK}/contributions", request)
    )
    yield Figure(f"Ask for a Contribution of 50 Tasks on {cases} Cases", seconds)

    path, token = f"/v1/contributions/{asked['id']}", asked["invitation"]["token"]
    async with Client(api.server.url, {"Authorization": f"Bearer {token}"}) as expert:
        for state in ("first read", "again"):
            seconds, overview = await timed(expert.get(path))
            verify("answers needed", overview["tasks"][1]["answers_needed"], cases)
            yield Figure(f"Its overview, {state}", seconds)
        drafts = [{"kind": "rubric", "text": f"Counts shelf {n}."} for n in range(steps)]
        times, artifacts = await _each(expert, f"{path}/tasks/1/artifacts", drafts)
        yield Figure("Propose an artifact", statistics.median(times[-20:]))
        await expert.post(f"{path}/tasks/1/finish", {})
        answers = [
            {
                "case": r.case.key,
                "criteria": {k: "met" if r.passes(k) else "not_met" for k in CHECKS},
            }
            for r in shown[:steps]
        ]
        times, screens = await _each(expert, f"{path}/tasks/2/answers", answers)
        verify("Cases answered", screens[-1]["answered"], steps)
        yield Figure("Answer a case review, and get the next Case", statistics.median(times))

    seconds, record = await read(api, f"{path}/tasks/2/record")
    verify("answers on record", len(record["answers"]), steps)
    yield Figure(f"The record of {steps} answers", seconds)
    report = await api.get(f"/v1/trials/{run.trial_id}/agreement")
    verify("agreement", [item["agreed"] for item in report["items"]], [steps] * len(CHECKS))
    seconds, queue = await read(api, f"{project}/artifacts")
    verify("the queue", [a["id"] for a in queue["items"]], [a["id"] for a in artifacts])
    yield Figure(f"The queue of {steps} artifacts", seconds)
    reconciliation = f"{path}/artifacts/{artifacts[0]['id']}/reconciliation"
    seconds, done = await timed(api.post(reconciliation, {"decision": "accept", "policy": POLICY}))
    published = await api.get(f"{project}/rubrics/{done['reconciliation']['key']}")
    verify("the published criterion", published["criterion"], drafts[0]["text"])
    yield Figure("Reconcile an artifact", seconds)


async def _each(client: Client, path: str, bodies: list[Any]) -> tuple[list[float], list[Any]]:
    done = [await timed(client.post(path, body)) for body in bodies]
    return [seconds for seconds, _ in done], [answer for _, answer in done]


async def _references(api: Trialbook, project: str, count: int) -> AsyncIterator[Figure]:
    path, paragraphs = f"/v1/projects/{project}", _paragraphs(count)
    paragraphs[count // 2] += f" A {_NEEDLE}."
    sections = batches(paragraphs, 10)
    text = "".join(f"## Part {n}\n\n" + "\n\n".join(s) + "\n\n" for n, s in enumerate(sections))
    for state in ("new", "unchanged"):
        form = aiohttp.FormData()
        form.add_field("file", text.encode(), filename="manual.md")
        seconds, answer = await timed(api.request("POST", f"{path}/reference-materials", data=form))
        material = json.loads(answer)
        verify("blocks, generation", (material["block_count"], material["generation"]), (count, 1))
        yield Figure(f"Upload {len(text) / 1e6:.0f} MB of Markdown, {state}", seconds)

    for kind, word, blocks in (("one block", _NEEDLE, 1), ("every block", "depot", min(count, 20))):
        seconds, page = await read(api, f"{path}/reference-search", [("q", word)])
        verify("blocks found", [word in block["text"] for block in page["items"]], [True] * blocks)
        yield Figure(f"Search {count:,} blocks for a word in {kind}", seconds)


def _paragraphs(count: int) -> list[str]:
    """From 20,000 made-up words, a few of which are common, as in real prose."""
    rng = random.Random(count)
    words = ["".join(rng.choices("abcdefghiklmnop", k=rng.randint(3, 10))) for _ in range(20_000)]
    drawn = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=64 * count)
    return [f"The depot\N{RIGHT SINGLE QUOTATION MARK}s {' '.join(p)}." for p in batches(drawn, 64)]
