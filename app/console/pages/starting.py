"""Creating a Project and a Benchmark."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.inputs import key_from
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.access.projects import ArchiveQuery, NewBenchmark, NewProject
from app.domain.model import Name, Params, Text
from app.services.access import projects
from app.services.benchmarks import starting
from app.storage.access import projects as stored_projects
from app.storage.benchmarks import benchmarks as stored_benchmarks

router = APIRouter(route_class=PageRoute)
NEW_BENCHMARK = "/console/projects/{project}/new-benchmark"


class Naming(Params):
    name: Name | None = None
    key: Name | None = None
    description: Text | None = None

    def described(self) -> dict[str, Any]:
        return dict(Naming.of(self), key=self.key or key_from(self.name or ""))


class BenchmarkForm(Naming):
    start: Literal["upload", "write", "project"] | starting.Template


@router.get("/console/new-project", dependencies=[require("admin")])
async def show_project_form() -> Screen:
    return Screen("new_project.html")


@router.post("/console/new-project", dependencies=[require("admin")])
async def start_project(tx: WriteTx, form: Annotated[Naming, fields_as(Naming)]) -> Response:
    project = await projects.create_project(tx, validated(NewProject, **form.described()))
    return see_other(f"/console/projects/{project.key}")


@router.get(NEW_BENCHMARK, dependencies=[require("editor")])
async def show_benchmark_form(tx: ReadTx, project: str) -> Screen:
    return Screen(
        "new_benchmark.html",
        project=await stored_projects.get(tx, project),
        has_others=bool((await stored_benchmarks.page(tx, project, ArchiveQuery(limit=1))).items),
    )


@router.post(NEW_BENCHMARK, dependencies=[require("editor")])
async def start_benchmark(
    tx: WriteTx, project: str, form: Annotated[BenchmarkForm, fields_as(BenchmarkForm)]
) -> Response:
    new, root = validated(NewBenchmark, **form.described()), f"/console/projects/{project}"
    match form.start:
        case "upload" | "write":
            await starting.start_apart(tx, project, new, ("cases",))
            page = "case-imports" if form.start == "upload" else "cases/new"
            return see_other(url(f"{root}/{page}", benchmark=new.key))
        case "project":
            await projects.create_benchmark(tx, project, new)
            return see_other(url(f"{root}/benchmarks/{new.key}", whole_project="true"))
        case template:
            await starting.start_from_template(tx, project, new, template)
            return see_other(root)
