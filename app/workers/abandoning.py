"""Ending a job that no handler can end, so that what it works on is not left running.

Each function writes as little as it can, since the handler's fuller ending may be what failed.
"""

from contextlib import suppress

from app.domain.evaluation.evaluations import StopReason
from app.domain.harnesses.run_groups import GroupState
from app.services.runtime import Tx
from app.services.work import JobContext
from app.storage import jobs, notifications
from app.storage.coverage import case_drafts
from app.storage.experts import expert_answers
from app.storage.goals import goals
from app.storage.harnesses import run_groups
from app.storage.runs import trials


async def abandon(work: JobContext, reason: str) -> None:
    """End the job. Its subject says why, and can be retried or resumed as after any fault."""
    cause = StopReason(code="job_abandoned", message=f"A job could not be done. {reason}")
    async with work.writing() as tx:
        stop = _STOPS[work.job.subject.partition("_")[0]]
        await stop(work, tx, cause)
        await notifications.notify(tx, work.job.subject)


async def _finish_last(work: JobContext, tx: Tx) -> bool:
    """End the job, and tell whether it was its subject's last. Healthy ones go on."""
    await work.finish(tx)
    return not await jobs.any_left(tx, work.job.subject)


async def _stop_evaluation(work: JobContext, tx: Tx, cause: StopReason) -> None:
    trial = await trials.lock(tx, work.job.subject)
    evaluation = trial.require_evaluation()
    was_last = await _finish_last(work, tx)
    if evaluation.ended:
        return
    evaluation = evaluation.but(cause=cause)
    if was_last:
        evaluation = evaluation.end()
        # The evaluation must end even if its history cannot be written.
        with suppress(Exception):
            async with tx.connection.begin_nested():
                await trials.end_attempt(tx, trial.id, evaluation, tx.actor.name)
    await trials.save(tx, trial.but(evaluation=evaluation))


async def _stop_run_group(work: JobContext, tx: Tx, cause: StopReason) -> None:
    group = await run_groups.lock(tx, work.job.subject)
    state: GroupState = "stopped" if await _finish_last(work, tx) else "running"
    if group.state == "running":
        await run_groups.save(tx, group.but(state=state, cause=cause))


async def _pause_goal(work: JobContext, tx: Tx, cause: StopReason) -> None:
    goal = await goals.lock(tx, work.job.subject)
    if await _finish_last(work, tx) and goal.session.state == "running":
        await goals.save(tx, goal.with_session(state="paused", cause=cause))


async def _fail_drafting(work: JobContext, tx: Tx, cause: StopReason) -> None:
    drafting = await case_drafts.get(tx, work.job.subject)
    if await _finish_last(work, tx) and drafting.outcome is None:
        await case_drafts.set_state(tx, drafting.id, "failed", cause)


async def _fail_reply(work: JobContext, tx: Tx, cause: StopReason) -> None:
    task = work.job.payload["number"]
    await expert_answers.add_turn(tx, work.job.subject, task, "fault", cause.message, tx.actor.name)
    await work.finish(tx)


# By the prefix of the subject's id, which is all that a job of an unknown kind tells.
_STOPS = {
    "trial": _stop_evaluation,
    "rungroup": _stop_run_group,
    "goal": _pause_goal,
    "dfg": _fail_drafting,
    "ctb": _fail_reply,
}
