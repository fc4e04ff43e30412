"""Reading a judge comparison: its ranking, and the tuning pairs on which a contender is wrong."""

import asyncio

import numpy as np

from app.domain.evaluation.judgments import Ruling
from app.domain.evaluation.outcomes import JUDGE_ERROR, PASS
from app.domain.experts.agreement import FALSE_FAIL, FALSE_PASS, classify
from app.domain.experts.judge_comparisons import ContenderDisagreement, ContenderQuery
from app.domain.experts.judge_rankings import JudgeComparisonReport, build_report
from app.domain.paging import Page
from app.services.experts.agreement import describe_disagreements, page_of
from app.services.experts.contenders import labelled_pairs_of
from app.services.runtime import Caller, Tx
from app.storage.experts import judge_comparisons


async def report_comparison(tx: Tx, comparison_id: str) -> JudgeComparisonReport:
    comparison = await judge_comparisons.get(tx, comparison_id)
    labelled = await labelled_pairs_of(tx, comparison)
    stored = await judge_comparisons.read_answers(tx, comparison, len(labelled))
    in_error = (stored.outcomes == JUDGE_ERROR) & ~labelled.held_out
    firsts = [(own, int(items.argmax())) for own, items in enumerate(in_error) if items.any()]
    said = await judge_comparisons.rationales(tx, comparison.id, firsts) if firsts else {}
    errors = {own: said[own, item] for own, item in firsts}
    tried = await judge_comparisons.count_tried(tx, comparison.project, labelled.rubric_keys)
    return await asyncio.to_thread(build_report, comparison, labelled, stored, errors, tried)


async def wait_for_comparison(
    caller: Caller, comparison_id: str, seconds: float
) -> JudgeComparisonReport:
    """The comparison once it has ended, or as it is after `seconds`."""
    if seconds:
        await caller.wait_for(
            comparison_id,
            lambda tx: judge_comparisons.get(tx, comparison_id),
            lambda comparison: comparison.state != "running",
            seconds,
        )
    async with caller.reading() as tx:
        return await report_comparison(tx, comparison_id)


async def list_tuning_disagreements(
    tx: Tx, comparison_id: str, query: ContenderQuery
) -> Page[ContenderDisagreement]:
    comparison = await judge_comparisons.get(tx, comparison_id)
    place = comparison.place_of(query.contender)
    labelled = await labelled_pairs_of(tx, comparison)
    stored = await judge_comparisons.read_answers(tx, comparison, len(labelled))
    askers = labelled.askers(comparison.contenders)[place]
    own = askers, np.arange(len(labelled))
    outcomes, values = stored.outcomes[own], stored.values[own]
    differs = np.isin(classify(outcomes, labelled.votes), (FALSE_FAIL, FALSE_PASS))
    items, cursor = page_of(np.flatnonzero(differs & ~labelled.held_out), query)
    asked = {item: (int(askers[item]), item) for item in items}
    said = await judge_comparisons.rationales(tx, comparison.id, asked.values())
    wordings, listed = comparison.contenders[place].rubrics, []
    for trial in np.unique(labelled.trials[items]):
        trial_id, some = (
            comparison.trial_ids[trial],
            [i for i in items if labelled.trials[i] == trial],
        )
        rulings = [
            Ruling(
                int(labelled.pairs[item]),
                bool(outcomes[item] == PASS),
                said[asked[item]],
                value=None if np.isnan(values[item]) else float(values[item]),
            )
            for item in some
        ]
        for found in await describe_disagreements(
            tx,
            labelled.pair_index,
            trial_id,
            comparison.labels,
            rulings,
            labelled.votes.values[some],
        ):
            wording = wordings.get(found.rubric)
            criterion = (wording.criterion if wording else None) or found.criterion
            listed.append(ContenderDisagreement.of(found, trial_id=trial_id, criterion=criterion))
    return Page(items=listed, next_cursor=cursor)
