"""Resuming, cancelling or retrying a Run Group's work, together with a Goal paused on it.

A running Goal watches its Run Group, and a paused one does not.
"""

from app.domain.goals.goals import Goal
from app.domain.harnesses.run_groups import RunGroupReport
from app.domain.runs.trials import Trial
from app.services.evaluation import evaluations
from app.services.goals.goals import resume_goal, stop_goal
from app.services.harnesses import run_groups
from app.services.runtime import Tx
from app.storage.goals import goals
from app.storage.runs import runs


async def resume_run_group(tx: Tx, group_id: str) -> RunGroupReport:
    group = await run_groups.report_run_group(tx, group_id)
    if (goal := await _paused_on(tx, group)) and group.state == "stopped":
        await resume_goal(tx, goal.id)
    return await run_groups.resume_run_group(tx, group_id)


async def cancel_run_group(tx: Tx, group_id: str) -> RunGroupReport:
    goal = await _paused_on(tx, await run_groups.report_run_group(tx, group_id))
    cancelled = await run_groups.cancel_run_group(tx, group_id)
    if goal:
        await stop_goal(tx, goal.id)
    return cancelled


async def retry_evaluation(tx: Tx, trial_id: str) -> Trial:
    trial = await evaluations.get_trial(tx, trial_id)
    group_id = (await runs.get(tx, trial.run_id)).origin.get("run_group_id")
    if group_id and trial.evaluation and trial.evaluation.state != "completed":
        group = await run_groups.report_run_group(tx, group_id)
        # A re-evaluation keeps the origin, and is no part of the Run Group.
        is_member = any(member.run_id == trial.run_id for member in group.members)
        if is_member and (goal := await _paused_on(tx, group)):
            await resume_goal(tx, goal.id)
    return await evaluations.retry_evaluation(tx, trial_id)


async def _paused_on(tx: Tx, group: RunGroupReport) -> Goal | None:
    """Find the Goal paused on this Run Group. It is locked first, as in the Goal's own steps."""
    if "goal_id" not in group.origin:
        return None
    goal = await goals.get(tx, group.origin["goal_id"], lock=True)
    launch = goal.session.launch
    is_awaited = launch is not None and launch.run_group_id == group.id
    return goal if is_awaited and goal.session.state == "paused" else None
