"""Projects, their Benchmarks and the Versions of those."""

from typing import Annotated

from fastapi import APIRouter, Response

from app.api.deps import ReadTx
from app.console.deps import fields_as, require
from app.console.editing import may_edit
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.start_steps import start_of
from app.domain.access.projects import ArchiveQuery
from app.services.access import projects
from app.services.benchmarks import versions
from app.storage.access import projects as stored_projects
from app.storage.benchmarks import benchmarks as stored_benchmarks

router = APIRouter(route_class=PageRoute)


@router.get("/console", dependencies=[require("any")])
async def list_projects(
    tx: ReadTx, query: Annotated[ArchiveQuery, fields_as(ArchiveQuery)]
) -> Response:
    if tx.actor.contribution:
        return see_other("/console/expert")
    return Screen("projects.html", projects=await projects.list_projects(tx, query), query=query)


@router.get("/console/projects/{project}", dependencies=[require("viewer")])
async def show_project(
    tx: ReadTx, project: str, query: Annotated[ArchiveQuery, fields_as(ArchiveQuery)]
) -> Screen:
    shown = await stored_projects.get(tx, project)
    benchmarks = await stored_benchmarks.page(tx, project, query)
    is_open = not (shown.archived or query.archived)
    start = await start_of(tx, project, benchmarks.items) if is_open else None
    return Screen(
        "project.html",
        may_edit=await may_edit(tx, project),
        project=shown,
        benchmarks=benchmarks,
        start=start,
        query=query,
    )


@router.get(
    "/console/projects/{project}/benchmarks/{benchmark}/versions/{number}",
    dependencies=[require("viewer")],
)
async def open_version(tx: ReadTx, project: str, benchmark: str, number: str) -> Response:
    version = await versions.find_version(tx, project, benchmark, number)
    return see_other(f"/console/versions/{version.id}")
