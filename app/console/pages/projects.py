"""Projects, their Benchmarks and the Versions of those."""

from app.console.rendering import Screen, see_other
from app.console.routing import Answer, Pages
from app.domain.access.projects import ArchiveQuery
from app.domain.paging import Paging
from app.services.access import projects
from app.services.benchmarks import versions
from app.services.runtime import Tx

pages = Pages()


@pages.get("/console", None)
async def list_projects(tx: Tx, query: ArchiveQuery) -> Answer:
    if tx.actor.contribution:
        return see_other("/console/expert")
    return Screen("projects.html", projects=await projects.list_projects(tx, query), query=query)


@pages.get("/console/projects/{project}", "viewer")
async def show_project(tx: Tx, project: str, query: ArchiveQuery) -> Screen:
    return Screen(
        "project.html",
        project=await projects.get_project(tx, project),
        benchmarks=await projects.list_benchmarks(tx, project, query),
        query=query,
    )


@pages.get("/console/projects/{project}/benchmarks/{benchmark}", "viewer")
async def show_benchmark(tx: Tx, project: str, benchmark: str, paging: Paging) -> Screen:
    return Screen(
        "benchmark.html",
        benchmark=await projects.get_benchmark(tx, project, benchmark),
        versions=await versions.list_versions(tx, project, benchmark, paging),
    )


@pages.get("/console/projects/{project}/benchmarks/{benchmark}/versions/{number}", "viewer")
async def open_version(tx: Tx, project: str, benchmark: str, number: str) -> Answer:
    version = await versions.find_version(tx, project, benchmark, number)
    return see_other(f"/console/versions/{version.id}")
