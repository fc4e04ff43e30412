"""Harnesses, their Versions, and the Run Groups that execute them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.console.version_picker import PickQuery, pick_version
from app.domain.assets import AssetQuery
from app.domain.errors import Invalid
from app.domain.harnesses.diffs import DiffQuery
from app.domain.harnesses.harnesses import HARNESSES
from app.domain.harnesses.run_groups import NewRunGroup, RunGroupQuery
from app.domain.model import Params, Ref
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks import versions
from app.services.goals import steering
from app.services.goals.views import get_goal
from app.services.harnesses import harnesses, run_groups
from app.services.runs.run_choices import has_goal_runs
from app.storage import assets as stored_assets
from app.storage.harnesses import harnesses as stored_harnesses

router = APIRouter(route_class=PageRoute)
LIST = "/console/projects/{project}/harnesses"
GROUP = "/console/run-groups/{run_group}"


class Shown(Paging):
    shown: Ref | None = None
    """The Version with this id is shown. The default is the newest."""
    before: Ref | None = None
    """It is compared with the Version with this id. The default is its parent."""


class Activation(Params):
    harness: Ref
    status: Literal["active", "inactive"]


class LaunchQuery(PickQuery):
    harness: Ref | None = None
    from_goal: bool = False


class Launch(Params):
    version_id: Ref
    harnesses: list[str] = Field(default_factory=list)
    trials: int = 1
    aggregation: str = "mean"
    use_for_score: bool = False


@router.get(LIST, dependencies=[require("viewer")])
async def list_harnesses(
    tx: ReadTx, project: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    newest = await stored_assets.page(tx, project, HARNESSES, AssetQuery(**dict(paging)))
    active = await stored_harnesses.active(tx, project)
    return Screen("harnesses/list.html", harnesses=newest, active=active)


@router.get(f"{LIST}/saved/{{key}}", dependencies=[require("viewer")])
async def show_harness(
    tx: ReadTx, project: str, key: str, query: Annotated[Shown, fields_as(Shown)]
) -> Screen:
    shown = await stored_assets.get(tx, project, HARNESSES, query.shown or key)
    base = parent = await harnesses.parent_of(tx, project, shown)
    if query.before:
        base = await harnesses.get_version(tx, project, query.before)
    diff = None
    if base:
        diff = await harnesses.diff_versions(tx, project, DiffQuery(before=base.id, after=shown.id))
    goal_id = shown.provenance.origin.get("goal_id")
    return Screen(
        "harnesses/harness.html",
        shown=shown,
        parent=parent,
        base=base,
        diff=diff,
        history=await assets.history(tx, project, HARNESSES, shown.key, query),
        goal=await get_goal(tx, goal_id) if goal_id else None,
    )


@router.post(f"{LIST}/activation", dependencies=[require("editor")])
async def change_activation(
    tx: WriteTx, project: str, form: Annotated[Activation, fields_as(Activation)]
) -> Response:
    changed = await assets.decide(tx, project, HARNESSES, form.harness, form.status)
    return see_other(url(f"{LIST.format(project=project)}/saved/{changed.key}", shown=changed.id))


@router.get(f"{LIST}/run-groups", dependencies=[require("viewer")])
async def list_run_groups(
    tx: ReadTx, project: str, query: Annotated[LaunchQuery, fields_as(LaunchQuery)]
) -> Screen:
    pick = await pick_version(tx, project, query)
    listed = RunGroupQuery.of(query, limit=min(query.limit, 20))
    return Screen(
        "harnesses/run_groups.html",
        pick=pick,
        offered=await stored_harnesses.active(tx, project),
        query=query,
        groups=pick.version and await run_groups.list_run_groups(tx, pick.version.id, listed),
        has_goal_runs=pick.version and await has_goal_runs(tx, pick.version.id),
    )


@router.post(f"{LIST}/run-groups", dependencies=[require("submitter")])
async def launch_run_group(tx: WriteTx, form: Annotated[Launch, fields_as(Launch)]) -> Response:
    if not form.harnesses:
        raise Invalid.at("harnesses", "missing", "Choose at least one Harness Version.")
    new = validated(NewRunGroup, **form.model_dump(exclude={"version_id"}))
    group = await run_groups.create_run_group(tx, form.version_id, new)
    return see_other(GROUP.format(run_group=group.id))


@router.get(GROUP, dependencies=[require("viewer")])
async def show_run_group(tx: ReadTx, run_group: str) -> Screen:
    group = await run_groups.report_run_group(tx, run_group)
    version = await versions.get_version(tx, group.version_id)
    return Screen("harnesses/run_group.html", group=group, target=version)


@router.post(f"{GROUP}/cancel", dependencies=[require("submitter")])
async def cancel_run_group(tx: WriteTx, run_group: str) -> Response:
    await steering.cancel_run_group(tx, run_group)
    return see_other(GROUP.format(run_group=run_group))


@router.post(f"{GROUP}/resume", dependencies=[require("submitter")])
async def resume_run_group(tx: WriteTx, run_group: str) -> Response:
    await steering.resume_run_group(tx, run_group)
    return see_other(GROUP.format(run_group=run_group))
