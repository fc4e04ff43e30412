"""Reading Goals."""

from collections.abc import Sequence

from app.domain.goals.goals import Goal, GoalEvent
from app.domain.goals.search import Observation, Search
from app.domain.goals.views import (
    CandidateReport,
    Evolution,
    GoalHarness,
    GoalHarnesses,
    GoalReport,
    GoalResults,
)
from app.domain.harnesses.harnesses import HARNESSES
from app.domain.paging import Page, Paging
from app.services.benchmarks.versions import pair_index_of
from app.services.runtime import Caller, Tx
from app.storage import assets
from app.storage.goals import goals
from app.storage.harnesses import run_groups
from app.storage.runs import trials

_LATEST_EVENTS = 200


async def get_goal(tx: Tx, goal_id: str) -> Goal:
    goal = await goals.get(tx, goal_id)
    tx.actor.require("viewer", goal.project, ("Goal", goal_id))
    return goal


async def list_events(tx: Tx, goal_id: str, paging: Paging) -> Page[GoalEvent]:
    await get_goal(tx, goal_id)
    return await goals.events(tx, goal_id, paging)


async def search_of(tx: Tx, goal: Goal) -> tuple[Search, list[Observation]]:
    """Rebuild a Goal's search from its stored rows. The caller has already checked access."""
    keys = (await pair_index_of(tx, goal.version_id)).case_index.keys
    cases = {keys[position]: position for position in (await goals.split(tx, goal.id)).development}
    candidates, seen = await goals.candidates(tx, goal.id), await goals.observations(tx, goal.id)
    return Search(goal.contract, goal.session, cases, candidates, seen), seen


async def report_goal(tx: Tx, goal_id: str) -> GoalReport:
    goal = await get_goal(tx, goal_id)
    search, _ = await search_of(tx, goal)
    if launch := goal.session.launch:
        # The Session records what its Run Group spent only once that has ended.
        spent = (await run_groups.get(tx, launch.run_group_id)).spent
        goal = goal.after_launch(spent).with_session(launch=launch)
    return GoalReport(
        **dict(goal),
        starting_measurements=search.measurements(0),
        events=await goals.latest_events(tx, goal_id, _LATEST_EVENTS),
    )


async def wait_for_goal(caller: Caller, goal_id: str, seconds: float) -> GoalReport:
    """The Goal once its Session is no longer running, or as it is after `seconds`."""
    # The report rebuilds the search, so it is made once, after the wait.
    await caller.wait_for(
        goal_id,
        lambda tx: get_goal(tx, goal_id),
        lambda goal: goal.session.state != "running",
        seconds,
    )
    async with caller.reading() as tx:
        return await report_goal(tx, goal_id)


async def read_results(tx: Tx, goal_id: str) -> GoalResults:
    goal = await get_goal(tx, goal_id)
    search, seen = await search_of(tx, goal)
    receipts = [one.receipt for one in seen if one.receipt.purpose == "final"]
    revisions = {s.trial_id: s.revision for receipt in receipts for s in receipt.snapshots}
    now = await trials.get_many(tx, list(revisions))
    return GoalResults(
        goal_id=goal_id,
        outcome=goal.outcome,
        claim=goal.claim,
        receipts=receipts,
        outdated=any(trial.revision != revisions[trial.id] for trial in now),
        frontier=[report for report in _reports(goal, search, seen) if report.on_frontier],
    )


async def read_evolution(tx: Tx, goal_id: str) -> Evolution:
    goal = await get_goal(tx, goal_id)
    search, seen = await search_of(tx, goal)
    target = search.main_score[1].limit if search.main_score else None
    return Evolution(goal_id=goal_id, target_score=target, candidates=_reports(goal, search, seen))


async def read_harnesses(tx: Tx, goal_id: str) -> GoalHarnesses:
    """The starting Version, and every Version that the Session saved."""
    reports = (await read_evolution(tx, goal_id)).candidates
    ids = {report.harness_id for report in reports if report.harness_id}
    versions = {found.id: found for found in await assets.revisions(tx, HARNESSES, list(ids))}
    items = [
        GoalHarness(candidate=r, version=versions[r.harness_id]) for r in reports if r.harness_id
    ]
    return GoalHarnesses(goal_id=goal_id, items=items)


def _reports(goal: Goal, search: Search, seen: Sequence[Observation]) -> list[CandidateReport]:
    reports = []
    for candidate in search.candidates:
        number = candidate.number
        own = [one for one in seen if one.receipt.candidate == number]
        used = [one.evaluations for one in own if one.receipt.purpose != "final"]
        report = CandidateReport(
            **dict(candidate),
            on_frontier=number in search.frontier,
            selected=goal.claim is not None and goal.claim.candidate == number,
            cases_measured=search.cases_measured(number),
            measurements=search.measurements(number),
            estimated_score=search.estimated_score(number),
            evaluations=max(used, default=0),
            receipts=[one.receipt for one in own],
        )
        reports.append(report)
    return reports
