"""Creating Goals, and what a user can do to an Improvement Session."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from app.domain.benchmarks.layout import Layout
from app.domain.errors import Conflict, Invalid, NotFound
from app.domain.evaluation.outcomes import MISSING
from app.domain.goals.changes import breach, digest_of_parts, open_paths, variations
from app.domain.goals.claims import LEAST_CASES
from app.domain.goals.goals import (
    AdvanceGoal,
    Contract,
    EventKind,
    Goal,
    GoalBudget,
    GoalCandidate,
    GoalEvent,
    NewGoal,
    NewMessage,
    Session,
)
from app.domain.goals.search import Split, split_cases
from app.domain.goals.views import GoalReport
from app.domain.harnesses.harnesses import HarnessVersion
from app.domain.ids import new_id
from app.domain.models.providers import Blocked, Spending
from app.domain.scores.slices import Slice
from app.services.access.projects import require_open_benchmark
from app.services.agents.briefs import current_brief
from app.services.benchmarks.versions import open_layout
from app.services.evaluation.evaluations import retry_evaluation
from app.services.goals.evidence import observe, slice_of
from app.services.goals.views import report_goal
from app.services.harnesses import harnesses, run_groups
from app.services.runtime import Tx
from app.services.scores.columns import named_columns, scores_of, units_in
from app.storage import goals, jobs

_DEFAULT_PASSES = 10


async def create_goal(tx: Tx, version_id: str, new: NewGoal) -> GoalReport:
    """Pin a Goal's contract, and start its Improvement Session."""
    layout = await open_layout(tx, version_id, "editor")
    version = layout.version
    await require_open_benchmark(tx, version.project, version.benchmark)
    tx.limits.enforce("run_trials", new.settings.trials, "Trials in a Run", "settings.trials")
    try:
        start = await harnesses.get_version(tx, version.project, new.harness)
    except NotFound:
        message = f"There is no Harness Version {new.harness!r}. Give its id, or KEY@NUMBER."
        raise Invalid.at("harness", "unknown_harness", message) from None
    await harnesses.require_runnable(tx, version.project, start)
    _require_a_way_forward(tx, new, start)
    split, brief = await _split(layout, new), await current_brief(tx, version.project)
    contract = Contract.of(
        new,
        harness=start.name,
        harness_id=start.id,
        version_digest=version.digest,
        brief_id=brief.id if brief else None,
        development_cases=len(split.development),
        held_out_cases=len(split.held_out),
        budget=_budget(new, split),
    )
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
    await tell(tx, goal, "activity", _opening(contract))
    if new.starting_run:
        cases = await _cases_run(tx, layout, contract, new.starting_run, split.development)
        await observe(tx, goal, first, "start", new.starting_run, cases)
    await tx.enqueue(goal.project, goal.id, [AdvanceGoal()])
    await tx.audit(goal.project, "goal.created", goal.id)
    return await report_goal(tx, goal.id)


def _opening(contract: Contract) -> str:
    said = (
        f"Starting from {contract.harness}, with {contract.development_cases:,} development Cases "
        f"and {contract.held_out_cases:,} held out."
    )
    if contract.held_out_cases < LEAST_CASES:
        said += f" A claim takes {LEAST_CASES} held-out Cases, so this Goal cannot be achieved."
    return said


def _require_a_way_forward(tx: Tx, new: NewGoal, start: HarnessVersion) -> None:
    choices = {f"options.models[{row}]": model for row, model in enumerate(new.options.models)}
    for location, model in (choices | ({"proposer": new.proposer} if new.proposer else {})).items():
        try:
            tx.runtime.gateway.settings_of(model.provider)
        except Blocked as blocked:
            raise Invalid.at(f"{location}.provider", blocked.obstacle.code, str(blocked)) from None
    tries = list(variations(new.options, start))
    for location, _, child in tries:
        if start.model is None:
            raise Invalid.at(location, "no_model", f"{start.name} calls no model.")
        if reason := breach(new.direction, new.options, start, child):
            raise Invalid.at(location, "outside_direction", f"{reason} Change one or the other.")
    if not tries and not new.proposer:
        message = "Name a `proposer` model, or list models or settings to try in `options`."
        raise Invalid.at("proposer", "nothing_to_try", message)
    if new.proposer and not open_paths(new.direction, new.options, start):
        message = (
            f"{new.direction} leaves nothing of {start.name} to change. "
            "Choose another direction, or list `options.models`."
        )
        raise Invalid.at("direction", "nothing_to_try", message)


async def _split(layout: Layout, new: NewGoal) -> Split:
    target = Slice.of(new.target).cases(layout) & (layout.by_case.sizes > 0)
    for row, demand in enumerate(new.demands):
        units = await units_in(layout, slice_of(demand).scope(layout))
        pairs = units.pairs.take(np.flatnonzero(target)).members
        gates = demand.measure == "gate_failures"
        if not (layout.standard.gates[layout.pairs.rubrics[pairs]].any() if gates else len(pairs)):
            extra = row - len(new.criteria)
            location = f"criteria[{row}]" if extra < 0 else f"constraints[{extra}]"
            message = f"No {'gate ' * gates}Rubric of the target Cases measures {demand.text}."
            raise Invalid.at(location, "nothing_to_measure", message)
    keys = {position: layout.roster.keys[position] for position in np.flatnonzero(target).tolist()}
    if len(keys) < 2:
        message = "A Goal needs at least two Cases, since some are held out."
        raise Invalid.at("target", "too_few_cases", message)
    return split_cases(keys, new.settings.seed, new.settings.held_out, new.settings.max_cases)


def _budget(new: NewGoal, split: Split) -> GoalBudget:
    one_pass, final = (new.settings.trials * len(cases) for cases in split)
    least, asked = 2 * final + 2 * one_pass, new.budget.evaluations
    if asked is not None and asked < least:
        message = (
            f"This Goal needs at least {least:,} evaluations: {2 * final:,} for the final "
            "comparison, and two passes over the development Cases. Raise the budget, or lower "
            "`settings.max_cases`."
        )
        raise Invalid.at("budget.evaluations", "budget_too_small", message)
    return new.budget.but(evaluations=asked or 2 * final + _DEFAULT_PASSES * one_pass)


async def _cases_run(
    tx: Tx, layout: Layout, contract: Contract, run_id: str, development: list[int]
) -> list[int]:
    """The development Cases that a Run of the starting Version has results for."""
    (column,) = await named_columns(tx, layout, [run_id], "starting_run")
    run, settings = column.run, contract.settings
    outcomes = (await scores_of(tx, layout, column)).outcome
    cases = [position for position in development if outcomes[position] != MISSING]
    if column.single or run.source != "managed" or run.origin["harness_id"] != contract.harness_id:
        fault = f"is no Run of {contract.harness}"
    elif (run.planned_trials, run.aggregation) != (settings.trials, settings.aggregation):
        fault = "has other `trials` or another `aggregation` than the Goal's settings"
    elif not all(trial.evaluation and trial.evaluation.ended for trial in column.trials):
        fault = "has not been evaluated yet"
    elif not cases:
        fault = "has no result for a development Case"
    else:
        return cases
    message = f"{run_id} {fault}. Name another, or leave it out."
    raise Invalid.at("starting_run", "unsuitable_run", message)


async def tell(
    tx: Tx, goal: Goal, kind: EventKind, text: str, candidate: int | None = None
) -> GoalEvent:
    """Add to a locked Goal's chronology."""
    return await goals.add_event(tx, goal.id, kind, text, tx.actor.name, candidate)


async def send_message(tx: Tx, goal_id: str, message: NewMessage) -> GoalEvent:
    """Answer the open question, or steer the proposals to come. The contract never changes."""
    goal = await _lock_open(tx, goal_id)
    waiting = goal.session.state == "waiting"
    event = await tell(tx, goal, "answer" if waiting else "steering", message.text)
    if waiting:
        await _go_on(tx, goal)
    await tx.audit(goal.project, f"goal.{'answered' if waiting else 'steered'}", goal_id)
    return event


async def resume_goal(tx: Tx, goal_id: str) -> GoalReport:
    """Go on with a paused Session. One that is running is unchanged."""
    goal = await _lock_open(tx, goal_id)
    if goal.session.state == "waiting":
        raise Conflict("answer_needed", "The Session waits for an answer. Send it a message.")
    if goal.session.state == "paused":
        await tell(tx, goal, "activity", "Resumed.")
        await _go_on(tx, goal)
        await tx.audit(goal.project, "goal.resumed", goal_id)
    return await report_goal(tx, goal_id)


async def conclude_goal(tx: Tx, goal_id: str) -> GoalReport:
    """End the search, and take its best candidate to the held-out Cases."""
    goal = await _lock_open(tx, goal_id)
    if not goal.session.search_ended:
        goal = goal.with_session(search_ended="A user ended the search.")
        await tell(tx, goal, "activity", "Ended the search.")
        await tx.audit(goal.project, "goal.concluded", goal_id)
    await (goals.save(tx, goal) if goal.session.state == "running" else _go_on(tx, goal))
    return await report_goal(tx, goal_id)


async def stop_goal(tx: Tx, goal_id: str) -> GoalReport:
    """Stop for good, with no claim. Every candidate, Run and receipt stays."""
    goal = await _lock_open(tx, goal_id)
    await jobs.cancel(tx, goal_id)
    if launch := goal.session.launch:
        # It may have executed every Case already.
        with suppress(Conflict):
            await run_groups.cancel_run_group(tx, launch.run_group_id)
        spent = (await run_groups.report_run_group(tx, launch.run_group_id)).spent
        total = goal.session.harness_spent.plus(Spending(**dict(spent)))
        goal = goal.with_session(harness_spent=total)
    if (newest := (await goals.candidates(tx, goal_id))[-1]).status == "screening":
        reason = "The Session was stopped during its screen."
        await goals.save_candidate(tx, goal_id, newest.but(status="discarded", reason=reason))
    goal = goal.with_session(state="stopped", launch=None, cause=None, question=None)
    await goals.save(tx, goal.but(outcome="inconclusive"))
    await tell(tx, goal, "conclusion", "Stopped with no final comparison, so nothing is claimed.")
    await tx.audit(goal.project, "goal.stopped", goal_id)
    return await report_goal(tx, goal_id)


async def _go_on(tx: Tx, goal: Goal) -> None:
    if launch := goal.session.launch:
        group = await run_groups.report_run_group(tx, launch.run_group_id)
        if group.state == "stopped":
            await run_groups.resume_run_group(tx, group.id)
        for trial in group.trials:
            if trial.evaluation and trial.evaluation.state == "admission_failed":
                await retry_evaluation(tx, trial.id)
    await goals.save(tx, goal.with_session(state="running", cause=None, question=None))
    await tx.enqueue(goal.project, goal.id, [AdvanceGoal()])


async def _lock_open(tx: Tx, goal_id: str) -> Goal:
    goal = await goals.lock(tx, goal_id)
    tx.actor.require("editor", goal.project, ("Goal", goal_id))
    if goal.session.ended:
        detail = f"The Session has {goal.session.state}. Start a new Goal from one of its Versions."
        raise Conflict("session_ended", detail)
    return goal
