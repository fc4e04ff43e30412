from fastapi import APIRouter
from pydantic import Field

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.goals.goals import Goal, GoalEvent, NewGoal, NewMessage
from app.domain.goals.views import Evolution, GoalHarnesses, GoalReport, GoalResults
from app.domain.model import Params
from app.domain.paging import Page, Paging
from app.services.goals import goals
from app.services.goals import views as goal_views
from app.storage.goals import goals as stored_goals

router = APIRouter(tags=["Goals"], route_class=Route)

GOAL = "/v1/goals/{goal}"


class GoalWaiting(Params):
    wait: float = Field(0, ge=0, le=600)
    """Hold the request while the Session is running, for this many seconds at most."""


@router.post(
    "/v1/benchmark-versions/{version}/goals", status_code=201, dependencies=[require("editor")]
)
async def create_goal(tx: WriteTx, version: str, new: NewGoal) -> GoalReport:
    """Pin a Goal's contract, and start its Improvement Session."""
    return await goals.create_goal(tx, version, new)


@router.get("/v1/projects/{project}/goals", dependencies=[require("viewer")])
async def list_goals(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Goal]:
    """List a Project's Goals, newest first."""
    return await stored_goals.page(tx, project, paging)


@router.get(GOAL, dependencies=[require("viewer")])
async def get_goal(caller: CurrentCaller, goal: str, query: InQuery[GoalWaiting]) -> GoalReport:
    """Get a Goal's contract, its Session's state, its outcome and its latest events."""
    return await goal_views.wait_for_goal(caller, goal, query.wait)


@router.get(f"{GOAL}/results", dependencies=[require("viewer")])
async def get_goal_results(tx: ReadTx, goal: str) -> GoalResults:
    """Get a Goal's claim on the held-out Cases with its receipts, and the current frontier."""
    return await goal_views.read_results(tx, goal)


@router.get(f"{GOAL}/evolution", dependencies=[require("viewer")])
async def get_goal_evolution(tx: ReadTx, goal: str) -> Evolution:
    """Get every candidate of a Goal, with its parent, diff, measurements and receipts."""
    return await goal_views.read_evolution(tx, goal)


@router.get(f"{GOAL}/harnesses", dependencies=[require("viewer")])
async def get_goal_harnesses(tx: ReadTx, goal: str) -> GoalHarnesses:
    """Get a Goal's starting Harness Version, and those that its Session saved."""
    return await goal_views.read_harnesses(tx, goal)


@router.get(f"{GOAL}/events", dependencies=[require("viewer")])
async def list_goal_events(tx: ReadTx, goal: str, paging: InQuery[Paging]) -> Page[GoalEvent]:
    """List a Goal's messages and other events, oldest first."""
    return await goal_views.list_events(tx, goal, paging)


@router.post(f"{GOAL}/messages", status_code=201, dependencies=[require("editor")])
async def send_goal_message(tx: WriteTx, goal: str, message: NewMessage) -> GoalEvent:
    """Answer a Goal's open question, or steer its next proposals."""
    return await goals.send_message(tx, goal, message)


@router.post(f"{GOAL}/resume", dependencies=[require("editor")])
async def resume_goal(tx: WriteTx, goal: str) -> GoalReport:
    """Resume a Goal's paused Session."""
    return await goals.resume_goal(tx, goal)


@router.post(f"{GOAL}/conclude", dependencies=[require("editor")])
async def conclude_goal(tx: WriteTx, goal: str) -> GoalReport:
    """End a Goal's search, and test its best candidate on the held-out Cases."""
    return await goals.conclude_goal(tx, goal)


@router.post(f"{GOAL}/stop", dependencies=[require("editor")])
async def stop_goal(tx: WriteTx, goal: str) -> GoalReport:
    """Stop a Goal for good, with no claim. Every candidate, Run and receipt stays."""
    return await goals.stop_goal(tx, goal)
