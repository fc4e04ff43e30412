"""Creating Goals, and what a user can do to an Improvement Session."""

from contextlib import suppress
from datetime import UTC, datetime

from app.domain.errors import Conflict
from app.domain.evaluation.evaluations import StopReason
from app.domain.goals.changes import digest_of_parts
from app.domain.goals.goals import (
    AdvanceGoal,
    EventKind,
    Goal,
    GoalCandidate,
    GoalEvent,
    NewGoal,
    NewMessage,
    Session,
)
from app.domain.goals.views import GoalReport
from app.domain.ids import new_id
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.versions import open_pair_index
from app.services.evaluation.evaluations import retry_evaluation
from app.services.goals.contracts import build_contract, cases_run
from app.services.goals.evidence import observe
from app.services.goals.views import report_goal
from app.services.harnesses import run_groups
from app.services.runtime import Tx
from app.services.webhooks.events import announce_goal
from app.storage import jobs
from app.storage.goals import goals


async def create_goal(tx: Tx, version_id: str, new: NewGoal) -> GoalReport:
    """Pin a Goal's contract, and start its Improvement Session."""
    pair_index = await open_pair_index(tx, version_id)
    version = pair_index.version
    await require_open_benchmark(tx, version.project, version.benchmark)
    contract, start, split, opening = await build_contract(tx, pair_index, new)
    goal = Goal(
        id=new_id("goal"),
        project=version.project,
        benchmark=version.benchmark,
        version_id=version_id,
        contract=contract,
        session=Session(id=new_id("session")),
        outcome=None,
        claim=None,
        author=tx.actor.name,
        created_at=datetime.now(UTC),
    )
    first = GoalCandidate(
        number=0,
        parent=None,
        status="kept",
        summary="The starting Version.",
        harness_id=start.id,
        harness=start.name,
        digest=digest_of_parts(start),
    )
    await goals.add(tx, goal, split)
    await goals.save_candidate(tx, goal.id, first)
    await record_event(tx, goal, "activity", opening)
    if new.starting_run:
        cases = await cases_run(tx, pair_index, contract, new.starting_run, split.development)
        await observe(tx, goal, first, "start", new.starting_run, cases)
    await tx.enqueue(goal.project, goal.id, [AdvanceGoal()])
    await tx.audit(goal.project, "goal.created", goal.id)
    return await report_goal(tx, goal.id)


async def record_event(
    tx: Tx, goal: Goal, kind: EventKind, text: str, candidate: int | None = None
) -> GoalEvent:
    """Record an event of a locked Goal."""
    return await goals.add_event(tx, goal.id, kind, text, tx.actor.name, candidate)


async def send_message(tx: Tx, goal_id: str, message: NewMessage) -> GoalEvent:
    """Answer the open question, or steer the proposals to come. The contract never changes."""
    goal = await _lock_open(tx, goal_id)
    waiting = goal.session.state == "waiting"
    event = await record_event(tx, goal, "answer" if waiting else "steering", message.text)
    if waiting:
        await _resume(tx, goal)
    await tx.audit(goal.project, f"goal.{'answered' if waiting else 'steered'}", goal_id)
    return event


async def resume_goal(tx: Tx, goal_id: str) -> GoalReport:
    """Go on with a paused Session. One that is running is unchanged."""
    goal = await _lock_open(tx, goal_id)
    if goal.session.state == "waiting":
        raise Conflict("answer_needed", "The Session waits for an answer. Send it a message.")
    if goal.session.state == "paused":
        await record_event(tx, goal, "activity", "Resumed.")
        await _resume(tx, goal)
        await tx.audit(goal.project, "goal.resumed", goal_id)
    return await report_goal(tx, goal_id)


async def conclude_goal(tx: Tx, goal_id: str) -> GoalReport:
    """End the search, and evaluate its best candidate on the held-out Cases."""
    goal = await _lock_open(tx, goal_id)
    if not goal.session.search_ended:
        goal = goal.with_session(search_ended="A user ended the search.")
        await record_event(tx, goal, "activity", "Ended the search.")
        await tx.audit(goal.project, "goal.concluded", goal_id)
    await (goals.save(tx, goal) if goal.session.state == "running" else _resume(tx, goal))
    return await report_goal(tx, goal_id)


async def stop_goal(tx: Tx, goal_id: str) -> GoalReport:
    """Stop for good, with no claim. Every candidate, Run and receipt stays."""
    goal = await _lock_open(tx, goal_id)
    await jobs.cancel(tx, goal_id)
    await goals.save(tx, goal := await stopped(tx, goal, "Stopped"))
    await announce_goal(tx, goal)
    await tx.audit(goal.project, "goal.stopped", goal_id)
    return await report_goal(tx, goal_id)


async def paused(tx: Tx, goal: Goal, cause: StopReason) -> Goal:
    """Pause a locked Goal, which the caller then saves."""
    await record_event(tx, goal, "activity", f"Paused. {cause.message}")
    return goal.with_session(state="paused", cause=cause)


async def stopped(tx: Tx, goal: Goal, how: str) -> Goal:
    """Stop a locked Goal's work. The caller then saves the Goal."""
    if launch := goal.session.launch:
        # The Run Group may have executed every Case already.
        with suppress(Conflict):
            await run_groups.cancel_run_group(tx, launch.run_group_id)
        goal = goal.after_launch((await run_groups.report_run_group(tx, launch.run_group_id)).spent)
    if (newest := (await goals.candidates(tx, goal.id))[-1]).status == "screening":
        reason = "The Session was stopped during its screen."
        await goals.save_candidate(tx, goal.id, newest.but(status="discarded", reason=reason))
    await record_event(
        tx, goal, "conclusion", f"{how}. With no final comparison, nothing is claimed."
    )
    goal = goal.with_session(state="stopped", cause=None, question=None)
    return goal.but(outcome="inconclusive")


async def _resume(tx: Tx, goal: Goal) -> None:
    if launch := goal.session.launch:
        group = await run_groups.report_run_group(tx, launch.run_group_id)
        if group.state == "stopped":
            await run_groups.resume_run_group(tx, group.id)
        for trial in group.trials:
            if trial.evaluation:
                await retry_evaluation(tx, trial.id)
    await goals.save(tx, goal.with_session(state="running", cause=None, question=None))
    await tx.enqueue(goal.project, goal.id, [AdvanceGoal()])


async def _lock_open(tx: Tx, goal_id: str) -> Goal:
    goal = await goals.get(tx, goal_id, lock=True)
    tx.actor.require("editor", goal.project, ("Goal", goal_id))
    if goal.session.ended:
        detail = f"The Session has {goal.session.state}. Start a new Goal from one of its Versions."
        raise Conflict("session_ended", detail)
    return goal
