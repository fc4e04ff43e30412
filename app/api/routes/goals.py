from pydantic import Field

from app.api.operations import Routes
from app.domain.goals.goals import Goal, GoalEvent, NewGoal, NewMessage
from app.domain.goals.views import Evolution, GoalHarnesses, GoalReport, GoalResults
from app.domain.model import Params
from app.domain.paging import Page, Paging
from app.services.goals import goals
from app.services.goals import views as goal_views
from app.services.runtime import Caller, Tx

routes = Routes("Goals")

GOAL = "/v1/goals/{goal}"


class GoalWaiting(Params):
    wait: float = Field(0, ge=0, le=600)
    """Hold the request while the Session is running, for this many seconds at most."""


@routes.post("/v1/benchmark-versions/{version}/goals", "editor", status=201)
async def create_goal(tx: Tx, version: str, new: NewGoal) -> GoalReport:
    """Pin a Goal's contract, and start its Improvement Session."""
    return await goals.create_goal(tx, version, new)


@routes.get("/v1/projects/{project}/goals", "viewer")
async def list_goals(tx: Tx, project: str, paging: Paging) -> Page[Goal]:
    """Newest first."""
    return await goal_views.list_goals(tx, project, paging)


@routes.get(GOAL, "viewer")
async def get_goal(caller: Caller, goal: str, query: GoalWaiting) -> GoalReport:
    """Its contract, its Session's state, its outcome and its latest events."""
    return await goal_views.wait_for_goal(caller, goal, query.wait)


@routes.get(f"{GOAL}/results", "viewer")
async def get_goal_results(tx: Tx, goal: str) -> GoalResults:
    """The claim on the held-out Cases with its receipts, and the current frontier."""
    return await goal_views.read_results(tx, goal)


@routes.get(f"{GOAL}/evolution", "viewer")
async def get_goal_evolution(tx: Tx, goal: str) -> Evolution:
    """Every candidate, with its parent, diff, measurements and receipts."""
    return await goal_views.read_evolution(tx, goal)


@routes.get(f"{GOAL}/harnesses", "viewer")
async def get_goal_harnesses(tx: Tx, goal: str) -> GoalHarnesses:
    """The starting Harness Version, and those that the Session saved."""
    return await goal_views.read_harnesses(tx, goal)


@routes.get(f"{GOAL}/events", "viewer")
async def list_goal_events(tx: Tx, goal: str, paging: Paging) -> Page[GoalEvent]:
    """The conversation and the chronology, oldest first."""
    return await goal_views.list_events(tx, goal, paging)


@routes.post(f"{GOAL}/messages", "editor", status=201)
async def send_goal_message(tx: Tx, goal: str, message: NewMessage) -> GoalEvent:
    """Answer the open question, or steer the proposals to come."""
    return await goals.send_message(tx, goal, message)


@routes.post(f"{GOAL}/resume", "editor")
async def resume_goal(tx: Tx, goal: str) -> GoalReport:
    """Go on with a paused Session."""
    return await goals.resume_goal(tx, goal)


@routes.post(f"{GOAL}/conclude", "editor")
async def conclude_goal(tx: Tx, goal: str) -> GoalReport:
    """End the search, and take its best candidate to the held-out Cases."""
    return await goals.conclude_goal(tx, goal)


@routes.post(f"{GOAL}/stop", "editor")
async def stop_goal(tx: Tx, goal: str) -> GoalReport:
    """Stop for good, with no claim. Every candidate, Run and receipt stays."""
    return await goals.stop_goal(tx, goal)
