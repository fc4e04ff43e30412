"""A Benchmark: the changes that are in no Version yet, freezing them, and its Versions."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import CurrentCaller, ReadTx
from app.console.changed_items import changed_items, first_changed_items
from app.console.deps import Once, SentFields, fields_as, require
from app.console.editing import may_edit
from app.console.entries import Entries, faults_on, or_shown_again
from app.console.inputs import Fields, model_from
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.version_picker import PickQuery, pick_version
from app.domain.access.projects import ArchiveQuery
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.experts.reconciliations import ArtifactQuery
from app.domain.governance.next_versions import Freeze, NextChangeQuery, NextVersionQuery
from app.domain.model import Params
from app.domain.paging import Paging
from app.services.benchmarks import versions
from app.services.governance import next_versions
from app.services.runtime import Tx
from app.storage.benchmarks import benchmarks
from app.storage.experts import artifacts
from app.storage.governance import proposals

router = APIRouter(route_class=PageRoute)
BENCHMARK = "/console/projects/{project}/benchmarks/{benchmark}"

_SHOWN = 10


class Listing(NextChangeQuery):
    limit: int = Field(25, ge=1, le=25)


class FreezeForm(Freeze, Params):
    pass


class JudgeForm(JudgeSettings, Params):
    pass


@router.get("/console/projects/{project}/versions", dependencies=[require("viewer")])
async def open_versions(
    tx: ReadTx, project: str, query: Annotated[PickQuery, fields_as(PickQuery)]
) -> Response:
    if benchmark := (await pick_version(tx, project, query)).benchmark:
        return see_other(BENCHMARK.format(project=project, benchmark=benchmark.key))
    return Screen("versions/none.html", may_edit=await may_edit(tx, project))


@router.get(BENCHMARK, dependencies=[require("viewer")])
async def show_benchmark(tx: ReadTx, project: str, benchmark: str, fields: SentFields) -> Screen:
    """A link can fill in the form, as that of a judge comparison does with its winner."""
    return await _benchmark_page(tx, project, benchmark, fields, Entries(fields))


@router.post(BENCHMARK, dependencies=[require("editor")])
async def freeze_changes(
    caller: CurrentCaller,
    once: Once,
    project: str,
    benchmark: str,
    fields: SentFields,
) -> Response:
    """A refusal shows the changes as they are now, with the note and the judge as typed."""
    entries = Entries(fields)

    async def freeze(tx: Tx) -> Response:
        form = model_from(FreezeForm, fields)
        if "judge.provider" in fields:
            form = form.but(judge=_judge(entries.on("judge")))
        version = await next_versions.freeze_next_version(tx, project, benchmark, form)
        return see_other(
            f"/console/versions/{version.id}{'/changes' if version.number > 1 else ''}"
        )

    async def show(tx: Tx) -> Screen:
        return await _benchmark_page(tx, project, benchmark, fields, entries)

    return await or_shown_again(caller, once(freeze), show)


@router.get(f"{BENCHMARK}/changes", dependencies=[require("viewer")])
async def list_unfrozen_changes(
    tx: ReadTx, project: str, benchmark: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    page = await next_versions.list_changes(tx, project, benchmark, query)
    items = await changed_items(tx, query.kind, page.items)
    return Screen("versions/list.html", benchmark=benchmark, page=page, items=items, query=query)


def _judge(entries: Entries) -> JudgeSettings | None:
    if not entries.text("provider"):
        return None
    with faults_on("judge"):
        return JudgeSettings.of(model_from(JudgeForm, entries.fields))


async def _benchmark_page(
    tx: Tx, project: str, benchmark: str, asked: Fields, entries: Entries
) -> Screen:
    query = model_from(NextVersionQuery, asked).but(limit=_SHOWN)
    upcoming = await next_versions.read_next_version(tx, project, benchmark, query)
    submitted = ArtifactQuery(benchmark=benchmark, state="submitted", limit=_SHOWN)
    return Screen(
        "versions/benchmark.html",
        benchmark=await benchmarks.get(tx, project, benchmark),
        benchmarks=(await benchmarks.page(tx, project, ArchiveQuery())).items,
        archived=await benchmarks.is_archived(tx, project, benchmark),
        may_edit=await may_edit(tx, project, benchmark),
        upcoming=upcoming,
        changed=await first_changed_items(tx, upcoming),
        proposals=await proposals.page(tx, project, Paging(limit=_SHOWN)),
        artifacts=await artifacts.page(tx, project, submitted),
        providers=tx.runtime.gateway.describe(),
        versions=await versions.list_versions(tx, project, benchmark, model_from(Paging, asked)),
        query=query,
        entries=entries,
    )
