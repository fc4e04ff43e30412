"""Composing a task for a team's own coding agent."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.api.deps import ReadTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.agents.agent_tasks import TaskRequest
from app.domain.agents.directions import DIRECTIONS, Direction
from app.domain.errors import Invalid
from app.domain.model import Params, Ref
from app.domain.paging import Paging
from app.services.agents import agent_tasks
from app.services.benchmarks import versions
from app.services.runs import run_choices

router = APIRouter(route_class=PageRoute)
_OFFERED = Paging(limit=200)


class Composition(Params):
    version_id: Ref | None = None
    policies: list[str] = Field(default_factory=list)
    rubrics: list[str] = Field(default_factory=list)
    more_rubrics: str = ""
    """It holds keys that the list does not offer, with spaces or commas between them."""
    reference_run: str | None = None
    direction: Direction = "supported_practices"
    include_setup: bool = False


@router.get("/console/versions/{version}/agent-task", dependencies=[require("viewer")])
async def compose_task(
    tx: ReadTx,
    version: str,
    query: Annotated[Composition, fields_as(Composition)],
    request: Request,
) -> Response:
    if query.version_id not in (None, version):
        # Criteria and Runs belong to one Version, so they are left behind.
        other = await versions.get_version(tx, query.version_id or "")
        kept = {"direction": query.direction, "include_setup": query.include_setup or None}
        return see_other(url(f"/console/versions/{other.id}/agent-task", **kept))
    current = await versions.get_version(tx, version)
    asked = query.model_dump(exclude={"version_id", "more_rubrics"})
    asked["rubrics"] += query.more_rubrics.replace(",", " ").split()
    task = problem = None
    try:
        task = await agent_tasks.compose_task(
            tx, version, validated(TaskRequest, **asked), str(request.base_url).rstrip("/")
        )
    except Invalid as refusal:
        problem = refusal
    return Screen(
        "agent_task.html",
        problem.status if problem else 200,
        task=task,
        problem=problem,
        query=query,
        directions=DIRECTIONS,
        siblings=await versions.list_versions(tx, current.project, current.benchmark, _OFFERED),
        policies=await versions.list_policies(tx, version, _OFFERED),
        rubrics=await versions.list_rubrics(tx, version, _OFFERED),
        runs=await run_choices.newest_runs(tx, current),
    )
