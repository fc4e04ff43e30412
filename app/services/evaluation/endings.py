"""Announcing the end of an evaluation or a Run Group to webhooks, with the scores as they are."""

import asyncio

from app.domain.harnesses.run_groups import RunGroupReport
from app.domain.runs.trials import Trial
from app.domain.scores.columns import Column
from app.domain.scores.scoring import score
from app.domain.scores.summaries import Summary, overall
from app.domain.webhooks.events import (
    EvaluationData,
    EvaluationFinished,
    RunGroupData,
    RunGroupFinished,
    ScoredRun,
)
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.outcomes import snapshots_of
from app.services.runtime import Tx
from app.services.webhooks import events
from app.storage.harnesses import run_groups
from app.storage.runs import runs, trials
from app.storage.webhooks import webhooks


async def announce_evaluation(tx: Tx, trial: Trial, *, scored: bool = True) -> None:
    """Announce a saved Trial whose evaluation has just ended, and its Run Group if that has too."""
    if not await webhooks.count(tx, trial.project):
        return
    run, evaluation = await runs.get(tx, trial.run_id), trial.require_evaluation()
    # A re-evaluation keeps the origin, and is no part of the Run Group.
    group_id = None if run.original_id else run.origin.get("run_group_id")
    if webhook_ids := await webhooks.subscribers(tx, trial.project, "evaluation.finished"):
        data = EvaluationData(
            project=trial.project,
            version_id=trial.version_id,
            goal_id=run.origin.get("goal_id"),
            cause=evaluation.cause.code if evaluation.cause else None,
            run_id=run.id,
            trial_id=trial.id,
            run_group_id=group_id,
            candidate=run.candidate.name,
            revision=run.candidate.revision,
            state=evaluation.state,
            attempt=evaluation.attempt,
            summary=await _summary(tx, Column(run, [trial], single=True)) if scored else None,
        )
        await events.send(tx, webhook_ids, EvaluationFinished(data=data))
    if group_id:
        await announce_run_group(tx, trial.project, group_id, scored=scored)


async def announce_run_group(
    tx: Tx, project: str, group_id: str, *, stopped: bool = False, scored: bool = True
) -> None:
    """Announce a saved Run Group if it has just `stopped`, or if nothing of it is left to do."""
    if not (webhook_ids := await webhooks.subscribers(tx, project, "run_group.finished")):
        return
    # Its execution and its evaluations may end at once. In turns, only the last sees them all.
    await tx.lock("run group's end", group_id)
    group = await run_groups.get(tx, group_id)
    by_run = await trials.of_runs(tx, [member.run_id for member in group.members])
    report = RunGroupReport.on(group, [trial for found in by_run.values() for trial in found])
    if not (stopped or report.settled):
        return
    found = await runs.get_many(tx, list(by_run)) if scored else []
    summaries = {run.id: await _summary(tx, Column(run, by_run[run.id])) for run in found}
    data = RunGroupData(
        project=project,
        version_id=group.version_id,
        goal_id=group.origin.get("goal_id"),
        cause=group.cause.code if group.cause else None,
        run_group_id=group_id,
        state=report.state,
        runs=[ScoredRun.of(m, summary=summaries.get(m.run_id)) for m in group.members],
    )
    await events.send(tx, webhook_ids, RunGroupFinished(data=data))


async def _summary(tx: Tx, column: Column) -> Summary | None:
    # A Goal's Run may be on its held-out Cases.
    if "goal_id" in column.run.origin:
        return None
    pair_index = await pair_index_of(tx, column.run.version_id)
    snapshots = await snapshots_of(tx, pair_index, column.trials)
    rule = column.planned_trials, column.run.aggregation
    return await asyncio.to_thread(
        lambda: overall(score(pair_index, pair_index.by_case, snapshots, *rule))
    )
