"""Ending a job that no handler can end, so that what it works on is not left running.

Each function writes as little as it can, since the handler's fuller ending may be what failed.
"""

from collections.abc import Awaitable

from app.adapters.logs import describe, log
from app.domain.errors import Unavailable
from app.domain.evaluation.evaluations import StopReason
from app.domain.harnesses.run_groups import GroupState
from app.domain.jobs import LeaseLost
from app.domain.webhooks.deliveries import ReceiverAnswer
from app.services.evaluation.endings import announce_evaluation, announce_run_group
from app.services.experts import contenders
from app.services.runtime import Tx
from app.services.webhooks import delivering
from app.services.webhooks.events import announce_goal
from app.services.work import JobContext
from app.storage import jobs, notifications
from app.storage.coverage import case_drafts
from app.storage.experts import expert_answers
from app.storage.goals import goals
from app.storage.harnesses import run_groups
from app.storage.runs import trials


async def abandon(context: JobContext, reason: str) -> None:
    """Fail the job. Its subject says why, and can be retried or resumed as after any fault."""
    job, context.failure = context.job, reason
    log.error("job abandoned", job=job.id, kind=job.kind, subject=job.subject, reason=reason)
    cause = StopReason(code="job_abandoned", message=f"A job could not be done. {reason}")
    try:
        async with context.writing() as tx:
            await _STOPS[job.subject.partition("_")[0]](context, tx, cause)
            await notifications.notify(tx, job.subject)
    except (LeaseLost, Unavailable):
        # Only this job can end its subject, so it waits until the database takes the write.
        raise
    except Exception as error:
        log.error("job's subject not ended", job=job.id, subject=job.subject, **describe(error))
        async with context.runtime.database.connect() as db:
            await jobs.fail(db, job, reason)


async def _finish_last(context: JobContext, tx: Tx) -> bool:
    """End the job, and tell whether it was its subject's last. Its other jobs go on."""
    await context.finish(tx)
    return not await jobs.any_left(tx, context.job.subject)


async def _if_possible(tx: Tx, write: Awaitable[None]) -> None:
    """The subject must end even if its history or its event cannot be written."""
    try:
        async with tx.connection.begin_nested():
            await write
    except Exception as error:
        log.error("ending not recorded", **describe(error))


async def _stop_evaluation(context: JobContext, tx: Tx, cause: StopReason) -> None:
    trial = await trials.get(tx, context.job.subject, lock=True)
    evaluation = trial.require_evaluation()
    was_last = await _finish_last(context, tx)
    if evaluation.ended:
        return
    evaluation = evaluation.but(cause=cause)
    if was_last:
        evaluation = evaluation.end()
    await trials.save(tx, trial := trial.but(evaluation=evaluation))
    if was_last:
        await _if_possible(tx, trials.end_attempt(tx, trial.id, evaluation, tx.actor.name))
        await _if_possible(tx, announce_evaluation(tx, trial, scored=False))


async def _stop_run_group(context: JobContext, tx: Tx, cause: StopReason) -> None:
    group = await run_groups.get(tx, context.job.subject, lock=True)
    state: GroupState = "stopped" if await _finish_last(context, tx) else "running"
    if group.state == "running":
        await run_groups.save(tx, group.but(state=state, cause=cause))
        if state == "stopped":
            await _if_possible(
                tx, announce_run_group(tx, group.project, group.id, stopped=True, scored=False)
            )


async def _pause_goal(context: JobContext, tx: Tx, cause: StopReason) -> None:
    goal = await goals.get(tx, context.job.subject, lock=True)
    if await _finish_last(context, tx) and goal.session.state == "running":
        await goals.save(tx, goal := goal.with_session(state="paused", cause=cause))
        await _if_possible(tx, announce_goal(tx, goal))


async def _fail_drafting(context: JobContext, tx: Tx, cause: StopReason) -> None:
    drafting = await case_drafts.get(tx, context.job.subject)
    if await _finish_last(context, tx) and drafting.outcome is None:
        await case_drafts.set_state(tx, drafting.id, "failed", cause)


async def _fail_reply(context: JobContext, tx: Tx, cause: StopReason) -> None:
    contribution_id, number = context.job.subject, context.job.payload["number"]
    await expert_answers.add_turn(
        tx, contribution_id, number, "fault", cause.message, tx.actor.name
    )
    await context.finish(tx)


async def _fail_attempt(context: JobContext, tx: Tx, cause: StopReason) -> None:
    await delivering.record_attempt(context, tx, ReceiverAnswer(error=cause.message))


# The key is the prefix of the subject's id, which is all that a job of an unknown kind tells.
_STOPS = {
    "trial": _stop_evaluation,
    "rungroup": _stop_run_group,
    "goal": _pause_goal,
    "dfg": _fail_drafting,
    "ctb": _fail_reply,
    "webhook": _fail_attempt,
    "jcmp": contenders.end_job,
}
