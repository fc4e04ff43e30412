"""Goals: the contract and its conversation, the Results, the Evolution and the Harnesses."""

from fastapi import Response

from app.console.inputs import validated
from app.console.rendering import Screen, see_other
from app.console.routing import Pages
from app.domain.agents.directions import DIRECTIONS
from app.domain.goals.goals import NewMessage
from app.domain.model import Params
from app.domain.paging import Paging
from app.services.goals import goals
from app.services.goals import views as goal_views
from app.services.runtime import Tx

pages = Pages()
GOAL = "/console/goals/{goal}"


class Message(Params):
    text: str = ""


@pages.get("/console/projects/{project}/goals", "viewer")
async def list_goals(tx: Tx, project: str, paging: Paging) -> Screen:
    return Screen("goals/list.html", goals=await goal_views.list_goals(tx, project, paging))


@pages.get(GOAL, "viewer")
async def show_goal(tx: Tx, goal: str) -> Screen:
    report = await goal_views.report_goal(tx, goal)
    return Screen("goals/goal.html", goal=report, directions=DIRECTIONS)


@pages.get(f"{GOAL}/results", "viewer")
async def show_goal_results(tx: Tx, goal: str) -> Screen:
    results = await goal_views.read_results(tx, goal)
    return Screen("goals/results.html", goal=await goal_views.get_goal(tx, goal), results=results)


@pages.get(f"{GOAL}/evolution", "viewer")
async def show_goal_evolution(tx: Tx, goal: str) -> Screen:
    found = await goal_views.read_evolution(tx, goal)
    return Screen("goals/evolution.html", goal=await goal_views.get_goal(tx, goal), evolution=found)


@pages.get(f"{GOAL}/harnesses", "viewer")
async def show_goal_harnesses(tx: Tx, goal: str) -> Screen:
    saved = await goal_views.read_harnesses(tx, goal)
    return Screen("goals/harnesses.html", goal=await goal_views.get_goal(tx, goal), saved=saved)


@pages.post(f"{GOAL}/messages", "editor")
async def send_goal_message(tx: Tx, goal: str, form: Message) -> Response:
    await goals.send_message(tx, goal, validated(NewMessage, text=form.text))
    return see_other(GOAL.format(goal=goal))


@pages.post(f"{GOAL}/resume", "editor")
async def resume_goal(tx: Tx, goal: str) -> Response:
    await goals.resume_goal(tx, goal)
    return see_other(GOAL.format(goal=goal))


@pages.post(f"{GOAL}/conclude", "editor")
async def conclude_goal(tx: Tx, goal: str) -> Response:
    await goals.conclude_goal(tx, goal)
    return see_other(GOAL.format(goal=goal))


@pages.post(f"{GOAL}/stop", "editor")
async def stop_goal(tx: Tx, goal: str) -> Response:
    await goals.stop_goal(tx, goal)
    return see_other(GOAL.format(goal=goal))
