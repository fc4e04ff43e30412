"""Comparing a Trial's original judgments with labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import RUBRICS
from app.domain.errors import Invalid, NotFound
from app.domain.evaluation.judgments import Ruling
from app.domain.experts.agreement import (
    CELLS,
    FALSE_FAIL,
    FALSE_PASS,
    MAKERS,
    Agreement,
    AgreementQuery,
    AgreementReport,
    CorrectionCounts,
    Disagreement,
    DisagreementQuery,
    LabelSet,
    RubricAgreement,
    Votes,
    classify,
)
from app.domain.experts.held_out import are_held_out
from app.domain.experts.value_agreement import ValueAgreement
from app.domain.groups import Flags, Floats, Indexes
from app.domain.paging import Page, Paging, cursor_at
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import get_version, pair_index_of
from app.services.evaluation.evaluations import get_trial
from app.services.evaluation.outcomes import original_snapshot
from app.services.experts.trial_names import name_trials
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.evaluation import corrections
from app.storage.experts import labels

_MAX_TRIALS = 200


class _Labelled(NamedTuple):
    trial: Trial
    pair_index: PairIndex
    votes: Votes
    cells: Indexes
    rubrics: Indexes
    corrections: CorrectionCounts
    values: Floats
    """The original value of each labelled pair, or NaN."""

    def values_among(self, kept: Flags) -> ValueAgreement | None:
        return ValueAgreement.between(self.values[kept], self.votes.values[kept])


async def _labelled(tx: Tx, trial_id: str, label_set: LabelSet) -> _Labelled:
    trial = await get_trial(tx, trial_id)
    pair_index = await pair_index_of(tx, trial.version_id)
    original = await original_snapshot(tx, pair_index, trial)
    corrected = await corrections.verdicts(tx, trial_id)
    votes = await labels.votes(tx, trial_id, MAKERS[label_set])
    cells, rubrics = classify(original.outcomes, votes), pair_index.pairs.rubrics[votes.pairs]
    values = (
        np.full(len(cells), np.nan) if original.values is None else original.values[votes.pairs]
    )
    counts = CorrectionCounts.counting(original.outcomes, corrected)
    return _Labelled(trial, pair_index, votes, cells, rubrics, counts, values)


async def labelled_trials(tx: Tx, version_id: str, also: str | None) -> dict[str, str]:
    """Name, by id, a Version's newest Trials that have labels, and the Trial `also`."""
    version = await get_version(tx, version_id)
    ids = await labels.labelled_trials(tx, version.id, _MAX_TRIALS)
    if also and also not in ids:
        if (await get_trial(tx, also)).version_id != version.id:
            raise NotFound("Trial in this Version called", also)
        ids.append(also)
    return await name_trials(tx, ids)


async def report_agreement(tx: Tx, trial_id: str, query: AgreementQuery) -> AgreementReport:
    labelled = await _labelled(tx, trial_id, query.labels)
    trial, pair_index, votes, cells, rubrics, corrected, _ = labelled
    rubric_table = pair_index.rubric_table
    counts = np.zeros((len(rubric_table.rubric_keys), len(CELLS)), np.int64)
    np.add.at(counts, (rubrics, cells), 1)
    contested = np.bincount(rubrics[(votes.passes > 0) & (votes.fails > 0)], minlength=len(counts))
    shown, cursor = page_of(np.unique(rubrics), query)
    return AgreementReport(
        trial_id=trial.id,
        version_id=trial.version_id,
        revision=trial.revision,
        labels=query.labels,
        sources=await labels.origins(tx, trial_id, MAKERS[query.labels]),
        overall=Agreement.counting(
            counts[rubric_table.judged].sum(axis=0),
            int(contested[rubric_table.judged].sum()),
            values=labelled.values_among(rubric_table.judged[rubrics]),
        ),
        corrections=corrected,
        items=[
            RubricAgreement.counting(
                counts[rubric],
                int(contested[rubric]),
                rubric=rubric_table.rubric_keys[rubric],
                decided_by=rubric_table.sources[rubric],
                values=labelled.values_among(rubrics == rubric)
                if rubric_table.graded[rubric]
                else None,
            )
            for rubric in shown
        ],
        next_cursor=cursor,
    )


async def list_disagreements(tx: Tx, trial_id: str, query: DisagreementQuery) -> Page[Disagreement]:
    _, pair_index, votes, cells, rubrics, *_ = await _labelled(tx, trial_id, query.labels)
    rubric_table, differs = pair_index.rubric_table, np.isin(cells, (FALSE_FAIL, FALSE_PASS))
    if query.rubric is None:
        differs &= rubric_table.judged[rubrics]
    elif query.rubric in rubric_table.rubric_by_key:
        differs &= rubrics == rubric_table.rubric_by_key[query.rubric]
    else:
        message = f"{pair_index.version.name} has no Rubric {query.rubric!r}."
        raise Invalid.at("rubric", "unknown_rubric", message)
    if query.part:
        keys, positions = pair_index.case_index.keys, pair_index.pairs.cases[votes.pairs[differs]]
        held_out = await run_in_thread_if(len(positions) > 1000, are_held_out, keys, positions)
        differs[differs.copy()] = held_out == (query.part == "held_out")
    pairs, cursor = page_of(votes.pairs[differs], query)
    judged = await labels.judgments_of(tx, trial_id, pairs)
    rulings, values = [judged[p] for p in pairs], votes.values[np.searchsorted(votes.pairs, pairs)]
    items = await describe_disagreements(tx, pair_index, trial_id, query.labels, rulings, values)
    return Page(items=items, next_cursor=cursor)


async def describe_disagreements(
    tx: Tx,
    pair_index: PairIndex,
    trial_id: str,
    label_set: LabelSet,
    rulings: Sequence[Ruling],
    labelled_values: Floats,
) -> list[Disagreement]:
    """Set each of these rulings beside the labels that contradict it."""
    pairs, cases = [ruling.pair for ruling in rulings], pair_index.case_index
    said = await labels.on_pairs(tx, trial_id, MAKERS[label_set], pairs)
    positions, indexes = (column[pairs] for column in pair_index.pairs)
    rubric_ids = [pair_index.rubric_table.rubric_ids[index] for index in indexes]
    rubrics = await assets.contents(tx, RUBRICS, rubric_ids)
    held_out = are_held_out(cases.keys, positions)
    return [
        Disagreement(
            case_id=cases.ids[position],
            key=cases.keys[position],
            rubric=rubric.key,
            criterion=rubric.wording,
            judged="pass" if ruling.passed else "fail",
            judged_value=ruling.value,
            rationale=ruling.rationale,
            labelled="fail" if ruling.passed else "pass",
            labelled_value=None if np.isnan(value) else value,
            labels=said[ruling.pair],
            part="held_out" if is_held_out else "tuning",
            link=f"/v1/trials/{trial_id}/results/{cases.ids[position]}",
        )
        for ruling, rubric, position, value, is_held_out in zip(
            rulings, rubrics, positions, labelled_values.tolist(), held_out, strict=True
        )
    ]


def page_of(ascending: Indexes, query: Paging) -> tuple[list[int], str | None]:
    """Page by value and not by offset, since labels may arrive between two pages."""
    after = query.after(int)
    rest = ascending if after is None else ascending[ascending > after]
    page = rest[: query.limit].tolist()
    return page, cursor_at(page[-1]) if len(rest) > query.limit else None
