"""The job that runs checks."""

from collections import defaultdict

from app.domain.checks.findings import Subject
from app.domain.checks.models import needs_case, needs_trajectory
from app.domain.evaluation.judgments import Ruling
from app.domain.jobs import RunChecks
from app.domain.runs.results import StoredResult
from app.services.evaluation.recording import finish, pending_batch, record
from app.services.work import JobContext
from app.storage.runs import trials


def subject_of(result: StoredResult, case: bytes | None, checks: list[int]) -> Subject:
    assert result.response is not None, "a failed execution is never checked"
    measures = (result.latency_ms, result.cost, result.tokens)
    return Subject(checks, case, result.response, result.trajectory, *measures)


async def run_checks(context: JobContext, chunk: RunChecks) -> None:
    async with context.reading() as tx:
        batch = await pending_batch(tx, context.job.subject, chunk, judged=False)
        checks = [rubric.check for rubric in batch.rubrics.values() if rubric.check]
        results = await batch.results(tx, trajectories=any(map(needs_trajectory, checks)))
        cases = await batch.cases(tx) if any(map(needs_case, checks)) else {}

    place = {index: place for place, index in enumerate(batch.rubrics)}
    pairs, wanted = batch.each(), defaultdict(list)
    for _, position, rubric in pairs:
        wanted[position].append(place[rubric])
    subjects = [subject_of(results[p], cases.get(p), places) for p, places in wanted.items()]
    findings = await context.runtime.checker.run(checks, subjects)
    rulings = [
        Ruling(pair, None if met is None else batch.rubrics[rubric].passes(met), rationale)
        for (pair, _, rubric), (met, rationale) in zip(pairs, findings, strict=True)
    ]

    async with context.writing() as tx:
        trial = await trials.get(tx, context.job.subject, lock=True)
        await finish(context, tx, await record(tx, trial, rulings))
