"""Estimating the labellers' score from an audit's labels."""

from collections.abc import Sequence

import numpy as np

from app.domain.audits.audits import Audit, AuditEstimate, AuditQuery, AuditReport, SampledCase
from app.domain.audits.estimates import difference
from app.domain.audits.gating import AuditedScore
from app.domain.audits.labelled_trials import LabelledTrial
from app.domain.audits.samples import Sample, drawable_cases
from app.domain.benchmarks.standards import RUBRICS
from app.domain.evaluation.outcomes import ResultSnapshot
from app.domain.experts.agreement import MAKERS, LabelSet
from app.domain.runs.trials import Trial
from app.services.audits.drawing import baseline_trial
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.outcomes import original_snapshot
from app.services.runs.columns import cached_view, is_large
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.audits import audits
from app.storage.experts import labels
from app.storage.runs import trials


async def report_audit(tx: Tx, audit_id: str, query: AuditQuery) -> AuditReport:
    audit = await audits.get(tx, audit_id)
    sample, labelled = await _labelled_sample(tx, audit, query.labels)
    pair_index, baseline = sample.pair_index, None
    if ref := query.baseline or audit.baseline_trial_id:
        baseline = await baseline_trial(tx, pair_index, audit.trial_id, ref)
        original = await original_snapshot(tx, pair_index, baseline)
        labelled_baseline = await _labelled_trial(tx, sample, baseline, original, query.labels)
    sources = await labels.origins(tx, audit.trial_id, MAKERS[query.labels], sample.pairs.tolist())
    reviews = await audits.reviews(tx, audit.id)
    window, cursor = query.window(len(audit.rubrics))

    def report() -> AuditReport:
        scores, changed = sample.case_scores(labelled), None
        if baseline:
            changes = scores.less(sample.case_scores(labelled_baseline))
            changed = difference(sample.estimate(changes, query.width), baseline.id)
        rubrics = np.flatnonzero(sample.audited)[window.start : window.stop].tolist()
        keys, ids = pair_index.listing("cases")
        return AuditReport.of(
            dict(audit) | dict(sample.estimate(scores, query.width)),
            items=[sample.estimate_rubric(labelled, rubric, query.width) for rubric in rubrics],
            next_cursor=cursor,
            width=query.width,
            difference=changed,
            cases=[
                SampledCase(key=keys[at], case_id=ids[at], labelled=bool(scores.settled[at]))
                for at in sample.positions.tolist()
            ],
            sources=sources,
            reviews=reviews,
        )

    return await run_in_thread_if(is_large(pair_index) or len(window) > 5, report)


async def audited_score(tx: Tx, audit: Audit, label_set: LabelSet = "human") -> AuditedScore:
    """Estimate the whole Trial's score alone."""

    async def load() -> AuditEstimate:
        sample, labelled = await _labelled_sample(tx, audit, label_set)
        return await run_in_thread_if(
            is_large(sample.pair_index),
            lambda: sample.estimate(sample.case_scores(labelled), AuditQuery().width),
        )

    key = "audited score", audit.id, label_set, await labels.state_of(tx, audit.trial_id)
    return AuditedScore(audit, await cached_view(tx, key, load, lambda _: 2000))


async def audited_runs(tx: Tx, run_ids: Sequence[str]) -> dict[str, AuditedScore]:
    """Estimate, by id, those of these Runs whose first Trial has an audit that a gate reads."""
    found = await audits.gating_of_runs(tx, run_ids)
    return {run_id: await audited_score(tx, audit) for run_id, audit in found.items()}


async def _labelled_sample(
    tx: Tx, audit: Audit, label_set: LabelSet
) -> tuple[Sample, LabelledTrial]:
    pair_index = await pair_index_of(tx, audit.version_id)
    trial = await trials.get(tx, audit.trial_id)
    original = await original_snapshot(tx, pair_index, trial)
    audited = np.isin(pair_index.rubric_table.rubric_keys, audit.rubrics)
    positions = np.array(await audits.positions(tx, audit.id))
    sample = Sample(pair_index, audited, drawable_cases(pair_index, original, audited), positions)
    return sample, await _labelled_trial(tx, sample, trial, original, label_set)


async def _labelled_trial(
    tx: Tx, sample: Sample, trial: Trial, original: ResultSnapshot, label_set: LabelSet
) -> LabelledTrial:
    pair_index, table = sample.pair_index, sample.pair_index.rubric_table
    makers, pairs = MAKERS[label_set], sample.pairs.tolist()
    votes = await labels.votes(tx, trial.id, makers, pairs, heed_dissent=True)
    bare = np.unique(pair_index.pairs.rubrics[votes.pairs[np.isnan(votes.values)]])
    with_levels = bare[(table.graded & table.judged)[bare]].tolist()
    rubrics = await assets.contents(tx, RUBRICS, [table.rubric_ids[at] for at in with_levels])
    scales = dict(zip(with_levels, rubrics, strict=True))
    arguments = pair_index, original, sample.audited, votes, scales
    return await run_in_thread_if(is_large(pair_index), LabelledTrial.of, *arguments)
