"""The job that takes one step of an Improvement Session.

A step commits its effects together with the job for the next, so a crash repeats nothing.
"""

from app.domain.errors import Conflict, Invalid
from app.domain.evaluation.evaluations import StopReason
from app.domain.goals.goals import AdvanceGoal, Goal, Launch, Purpose
from app.domain.goals.search import EndSearch, Evaluate, Propose, Search
from app.domain.harnesses.harnesses import HARNESSES
from app.domain.harnesses.run_groups import LaunchPlan
from app.domain.jobs import LeaseLost
from app.domain.models.providers import Blocked
from app.services.goals.goals import paused, record_event
from app.services.goals.launches import take_results
from app.services.goals.proposals import (
    Request,
    ask_proposer,
    prepare_request,
    take_reply,
    try_an_option,
)
from app.services.goals.views import search_of
from app.services.harnesses import run_groups
from app.services.runtime import Tx
from app.services.webhooks.events import announce_goal
from app.services.work import JobContext, save_answers
from app.storage import assets
from app.storage.goals import goals

# The end of a Run wakes the job at once. After this long it makes way for other Goals.
_WATCH_SECONDS = 2


async def advance_goal(context: JobContext, _: AdvanceGoal) -> None:
    async with context.reading() as tx:
        launch = (await goals.get(tx, context.job.subject)).session.launch
    if launch:
        await run_groups.wait_for_run_group(context, launch.run_group_id, _WATCH_SECONDS)
        async with context.writing() as tx:
            goal = await take_results(tx, await _lock(tx, context), launch)
            if goal.session.launch or goal.session.state != "running":
                return await _end_step(context, tx, goal)
            await goals.save(tx, goal)
    try:
        async with context.writing() as tx:
            goal, request = await _move(tx, await _lock(tx, context))
            if request is None:
                return await _end_step(context, tx, goal)
            # The proposal is counted first, so that the budget holds even if the reply is lost.
            await goals.save(tx, goal.with_session(proposals=goal.session.proposals + 1))
        reply = await ask_proposer(context, request)

        async def store(tx: Tx) -> None:
            await _end_step(
                context, tx, await take_reply(tx, await _lock(tx, context), request, reply)
            )

        await save_answers(context, store)
    except Blocked as blocked:
        await _pause_job(context, blocked.stop_reason)
    except (Conflict, Invalid) as refusal:
        await _pause_job(context, StopReason(code=refusal.code, message=refusal.detail))


async def give_up(context: JobContext, reason: str) -> None:
    message = (
        f"The step failed {context.job.failures} times in a row. {reason} Resume to try again."
    )
    await _pause_job(context, StopReason(code="repeated_failure", message=message))


async def _lock(tx: Tx, context: JobContext) -> Goal:
    goal = await goals.get(tx, context.job.subject, lock=True)
    if goal.session.state != "running":
        raise LeaseLost
    return goal


async def _end_step(context: JobContext, tx: Tx, goal: Goal) -> None:
    await goals.save(tx, goal)
    if goal.session.state == "running":
        await tx.enqueue(goal.project, goal.id, [AdvanceGoal()])
    else:
        await announce_goal(tx, goal)
    await context.finish(tx)


async def _pause_job(context: JobContext, cause: StopReason) -> None:
    async with context.writing() as tx:
        await _end_step(context, tx, await paused(tx, await _lock(tx, context), cause))


async def _move(tx: Tx, goal: Goal) -> tuple[Goal, Request | None]:
    search, seen = await search_of(tx, goal)
    move: Evaluate | Propose | EndSearch | Request | None = search.next_move()
    if isinstance(move, Propose):
        if await try_an_option(tx, goal, search):
            return goal, None
        move = await prepare_request(tx, goal, search, seen, move)
    match move:
        case Request():
            return goal, move
        case EndSearch(reason):
            await record_event(tx, goal, "activity", f"The search has ended. {reason}")
            return goal.with_session(search_ended=reason), None
        case Evaluate(candidate, purpose, positions):
            return await _launch(tx, goal, search, [candidate], purpose, positions), None
    said = f"Taking candidate {search.leader} to the held-out Cases, which are used this once."
    await record_event(tx, goal, "activity", said, search.leader)
    held_out = (await goals.split(tx, goal.id)).held_out
    return await _launch(tx, goal, search, sorted({0, search.leader}), "final", held_out), None


async def _launch(
    tx: Tx, goal: Goal, search: Search, numbers: list[int], purpose: Purpose, cases: list[int]
) -> Goal:
    settings = goal.contract.settings
    used = goal.session.evaluations + len(numbers) * len(cases) * settings.trials
    ids = [search.candidates[number].harness_id or "" for number in numbers]
    versions = {version.id: version for version in await assets.revisions(tx, HARNESSES, ids)}
    group = await run_groups.launch(
        *(tx, goal.version_id, [versions[harness_id] for harness_id in ids]),
        LaunchPlan(trials=settings.trials, aggregation=settings.aggregation),
        positions=cases,
        origin={"goal_id": goal.id},
    )
    launch = Launch(run_group_id=group.id, purpose=purpose, candidates=numbers)
    return goal.with_session(evaluations=used, launch=launch)
