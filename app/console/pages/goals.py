"""Goals: the contract and its conversation, the Results, the Evolution and the Harnesses."""

from typing import Annotated

from fastapi import APIRouter, Response

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.agents.directions import DIRECTIONS
from app.domain.goals.goals import NewMessage
from app.domain.model import Params
from app.domain.paging import Paging
from app.services.goals import goals
from app.services.goals import views as goal_views
from app.storage.goals import goals as stored_goals

router = APIRouter(route_class=PageRoute)
GOAL = "/console/goals/{goal}"


class Message(Params):
    text: str = ""


@router.get("/console/projects/{project}/goals", dependencies=[require("viewer")])
async def list_goals(
    tx: ReadTx, project: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    return Screen("goals/list.html", goals=await stored_goals.page(tx, project, paging))


@router.get(GOAL, dependencies=[require("viewer")])
async def show_goal(tx: ReadTx, goal: str) -> Screen:
    report = await goal_views.report_goal(tx, goal)
    return Screen("goals/goal.html", goal=report, directions=DIRECTIONS)


@router.get(f"{GOAL}/results", dependencies=[require("viewer")])
async def show_goal_results(tx: ReadTx, goal: str) -> Screen:
    results = await goal_views.read_results(tx, goal)
    return Screen("goals/results.html", goal=await goal_views.get_goal(tx, goal), results=results)


@router.get(f"{GOAL}/evolution", dependencies=[require("viewer")])
async def show_goal_evolution(tx: ReadTx, goal: str) -> Screen:
    found = await goal_views.read_evolution(tx, goal)
    return Screen("goals/evolution.html", goal=await goal_views.get_goal(tx, goal), evolution=found)


@router.get(f"{GOAL}/harnesses", dependencies=[require("viewer")])
async def show_goal_harnesses(tx: ReadTx, goal: str) -> Screen:
    saved = await goal_views.read_harnesses(tx, goal)
    return Screen("goals/harnesses.html", goal=await goal_views.get_goal(tx, goal), saved=saved)


@router.post(f"{GOAL}/messages", dependencies=[require("editor")])
async def send_goal_message(
    tx: WriteTx, goal: str, form: Annotated[Message, fields_as(Message)]
) -> Response:
    await goals.send_message(tx, goal, validated(NewMessage, text=form.text))
    return see_other(GOAL.format(goal=goal))


@router.post(f"{GOAL}/resume", dependencies=[require("editor")])
async def resume_goal(tx: WriteTx, goal: str) -> Response:
    await goals.resume_goal(tx, goal)
    return see_other(GOAL.format(goal=goal))


@router.post(f"{GOAL}/conclude", dependencies=[require("editor")])
async def conclude_goal(tx: WriteTx, goal: str) -> Response:
    await goals.conclude_goal(tx, goal)
    return see_other(GOAL.format(goal=goal))


@router.post(f"{GOAL}/stop", dependencies=[require("editor")])
async def stop_goal(tx: WriteTx, goal: str) -> Response:
    await goals.stop_goal(tx, goal)
    return see_other(GOAL.format(goal=goal))
