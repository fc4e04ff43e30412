"""Turning a batch's pairs into questions for the judge."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.standards import POLICIES, Policy, Rubric
from app.domain.evaluation.judge_prompt import Question, describe_result, describe_standard
from app.domain.evaluation.judgments import JudgeCall, Ruling
from app.services.benchmarks.citations import require_blocks
from app.services.evaluation.recording import Batch
from app.services.runtime import Tx
from app.storage import assets

NO_TRAJECTORY = "This Rubric is about the trajectory, and the result recorded none."


class Asked(NamedTuple):
    question: Question
    pairs: list[tuple[int, Rubric]]
    """Every pair whose question is exactly this one."""


async def describe_standards(
    tx: Tx, project: str, rules: Sequence[tuple[Policy, Rubric]]
) -> list[str]:
    cited = {f"{rubric.key}.cites": rubric.cites for _, rubric in rules}
    blocks = await require_blocks(tx, project, cited)
    return [
        describe_standard(policy, rubric, [blocks[block].cited() for block in rubric.cites])
        for policy, rubric in rules
    ]


async def questions_for(tx: Tx, batch: Batch) -> tuple[dict[bytes, Asked], list[Ruling]]:
    """The distinct questions by fingerprint, and errors for the pairs that cannot be asked."""
    rubric_table, judge = batch.pair_index.rubric_table, batch.pair_index.version.judge
    assert judge is not None, "a Version with judged Rubrics has a judge"
    policy_ids = [rubric_table.policy_ids[rubric_table.policies[index]] for index in batch.rubrics]
    distinct = list(set(policy_ids))
    policies = dict(zip(distinct, await assets.contents(tx, POLICIES, distinct), strict=True))
    rules = [(policies[p], r) for p, r in zip(policy_ids, batch.rubrics.values(), strict=True)]
    texts = await describe_standards(tx, batch.pair_index.version.project, rules)
    standards = dict(zip(batch.rubrics, texts, strict=True))
    trajectories = any(rubric.uses_trajectory for rubric in batch.rubrics.values())
    results, cases = await batch.results(tx, trajectories=trajectories), await batch.cases(tx)

    pairs = batch.each()
    uses = Counter((position, batch.rubrics[index].uses_trajectory) for _, position, index in pairs)
    described = {
        (position, with_trajectory): describe_result(
            Case.model_validate_json(cases[position]),
            results[position].response or b"",
            results[position].trajectory if with_trajectory else None,
        )
        for position, with_trajectory in uses
    }
    asked: dict[bytes, Asked] = {}
    errors = []
    # Every Case's first Rubric goes before any second, which then finds its prefix cached.
    offsets = batch.pair_index.by_case.offsets
    for pair, position, index in sorted(pairs, key=lambda each: each[0] - offsets[each[1]]):
        rubric = batch.rubrics[index]
        if rubric.uses_trajectory and results[position].trajectory is None:
            errors.append(Ruling(pair, None, NO_TRAJECTORY, JudgeCall.of(judge)))
            continue
        view = position, rubric.uses_trajectory
        question = Question(described[view], standards[index], shared=uses[view] > 1)
        asked.setdefault(question.fingerprint(judge), Asked(question, [])).pairs.append(
            (pair, rubric)
        )
    return asked, errors
