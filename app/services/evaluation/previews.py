"""Trying a draft Rubric on a few responses."""

import asyncio
from collections.abc import Sequence
from functools import partial

from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.standards import POLICIES, Policy, Rubric
from app.domain.checks.python import PythonCheck
from app.domain.checks.similarity import SimilarityCheck
from app.domain.errors import Conflict, Invalid
from app.domain.evaluation.judge_prompt import Question, Shown, describe_result, lacking
from app.domain.evaluation.judgments import Ruling
from app.domain.evaluation.previews import (
    PreviewedJudgment,
    RubricDraft,
    RubricPreview,
    RubricTrial,
)
from app.domain.jobs import TryAgain
from app.domain.models.providers import Blocked
from app.domain.runs.results import StoredResult
from app.services.benchmarks.citations import require_blocks
from app.services.evaluation.checking import check_pairs
from app.services.evaluation.judging import call_judge, ruling_of
from app.services.evaluation.questions import describe_standards
from app.services.evaluation.scorers import Scoring
from app.services.evaluation.similarity import Comparisons
from app.services.models.budgets import require_room
from app.services.runtime import Caller, Tx, running
from app.storage import assets

Examples = Sequence[tuple[Case, StoredResult]]


async def preview_rubric(caller: Caller, project: str, draft: RubricTrial) -> RubricPreview:
    async with caller.reading() as tx:
        examples = [
            (
                example.case or await _stored_case(tx, project, row, example.case_key),
                example.stored(row),
            )
            for row, example in enumerate(draft.examples)
        ]
    return await preview_on(caller, project, draft, examples)


async def preview_on(
    caller: Caller, project: str, draft: RubricDraft, examples: Examples
) -> RubricPreview:
    async with caller.reading() as tx:
        await require_blocks(tx, project, {"rubric.cites": draft.rubric.cites})
    try:
        if draft.rubric.check:
            rulings = await _check(caller, project, draft.rubric, examples)
        else:
            rulings = await _judge(caller, project, draft, examples)
    except Blocked as blocked:
        raise Conflict(blocked.stop_reason.code, blocked.stop_reason.message) from None
    return RubricPreview(
        items=[
            PreviewedJudgment(
                case_key=case.key,
                outcome=ruling.outcome,
                value=ruling.value_under(draft.rubric.points > 0),
                rationale=ruling.rationale,
                judge=ruling.judge,
            )
            for (case, _), ruling in zip(examples, rulings, strict=True)
        ]
    )


async def _stored_case(tx: Tx, project: str, row: int, ref: str | None) -> Case:
    if found := await assets.find(tx, project, CASES, ref or ""):
        return Case.of(found)
    raise Invalid.at(
        f"examples[{row}].case_key", "unknown_case", f"The Project has no Case {ref!r}."
    )


async def _check(caller: Caller, project: str, rubric: Rubric, examples: Examples) -> list[Ruling]:
    results = {row: result for row, (_, result) in enumerate(examples)}
    cases = {row: case.stored() for row, (case, _) in enumerate(examples)}
    pairs = [(row, row, 0) for row in results]
    if isinstance(rubric.check, PythonCheck):
        scoring = Scoring(project, {0: rubric}, pairs, results, cases)
        async with running(*(scoring.work() for _ in pairs)) as tasks:
            await asyncio.gather(*tasks)
        if scoring.blocked:
            raise scoring.blocked[0]
        return sorted(scoring.rulings, key=lambda ruling: ruling.pair)
    if isinstance(rubric.check, SimilarityCheck):
        comparisons = await Comparisons.of(
            caller.runtime.checker, {0: rubric}, pairs, results, cases
        )
        return await _compare(caller, project, comparisons)
    return await check_pairs(caller.runtime.checker, {0: rubric}, pairs, results, cases)


async def _compare(caller: Caller, project: str, comparisons: Comparisons) -> list[Ruling]:
    """Stored embeddings are used. New ones are not kept, since a preview writes nothing."""
    async with caller.reading() as tx:
        await comparisons.reuse(tx, project)
    try:
        async with caller.runtime.gateway.meter(project) as meter:
            await comparisons.embed(caller.runtime.gateway, meter, partial(asyncio.sleep, 0))
    except TryAgain as fault:
        raise Blocked("provider_unavailable", f"{fault} Try again when it is well.") from None
    return sorted(comparisons.rulings(), key=lambda ruling: ruling.pair)


async def _judge(
    caller: Caller, project: str, draft: RubricDraft, examples: Examples
) -> list[Ruling]:
    rubric, judge = draft.rubric, draft.judge
    if judge is None:
        raise Invalid.at("judge", "judge_required", "The Rubric has no check, so name a `judge`.")
    async with caller.reading() as tx:
        await require_room(tx, project, judge.provider, judge.model, calls=len(examples))
        policy = await _policy(tx, project, draft)
        (standard,) = await describe_standards(tx, project, [(policy, rubric)])

    stops: list[Blocked] = []

    async def rule(case: Case, result: StoredResult) -> Ruling:
        described = await asyncio.to_thread(describe_result, case, result, Shown.by(rubric))
        if fault := lacking(rubric, case, result) or described.fault:
            return Ruling(0, None, fault)
        question = Question.about(rubric, described, standard)
        try:
            return ruling_of(0, rubric, await call_judge(meter, judge, question), judge)
        except Blocked as blocked:
            stops.append(blocked)
            return Ruling(0, None, str(blocked))

    async with (
        caller.runtime.gateway.meter(project) as meter,
        running(*(rule(case, result) for case, result in examples)) as tasks,
    ):
        rulings = list(await asyncio.gather(*tasks))
    # Verdicts that were paid for are shown, even if the other calls were blocked.
    if stops and all(ruling.passed is None for ruling in rulings):
        raise stops[0]
    return rulings


async def _policy(tx: Tx, project: str, draft: RubricDraft) -> Policy | None:
    key = draft.rubric.policy
    if draft.statement:
        return Policy(key=key or draft.rubric.key, statement=draft.statement)
    if key is None:
        return None
    if policy := await assets.find(tx, project, POLICIES, key):
        return policy
    message = f"The Project has no Policy {key!r}. Publish it, or give a draft `statement`."
    raise Invalid.at("rubric.policy", "unknown_policy", message)
