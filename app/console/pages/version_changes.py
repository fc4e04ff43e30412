"""What a Version changed, re-evaluating the earlier Runs under it, and why their scores moved."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.console.changed_items import changed_items, first_changed_items
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.errors import Conflict, Invalid
from app.domain.governance.diffs import ChangeQuery, DiffQuery
from app.domain.governance.reevaluations import NewReevaluation, ReevaluationPlanQuery
from app.domain.model import Params, Ref
from app.domain.paging import Paging
from app.services.benchmarks import versions
from app.services.governance import diffs, reevaluation_plans, reevaluations
from app.services.runs import runs

router = APIRouter(route_class=PageRoute)
CHANGES = "/console/versions/{version}/changes"

_SHOWN = 10


class Explained(ReevaluationPlanQuery):
    run: Ref | None = None
    """The earlier Run whose change of score is explained. The default is the newest one judged."""


class Listing(ChangeQuery):
    limit: int = Field(25, ge=1, le=25)


class Ticked(Params):
    since: Ref | None = None
    limit: str | None = None
    ticked: list[Ref] = Field(default_factory=list, max_length=100)


@router.get(CHANGES, dependencies=[require("viewer")])
async def show_version_changes(
    tx: ReadTx, version: str, query: Annotated[Explained, fields_as(Explained)]
) -> Response:
    frozen = await versions.get_version(tx, version)
    if frozen.number == 1 and not query.since:
        return see_other(f"/console/versions/{version}")
    plan = await reevaluation_plans.plan_reevaluations(tx, version, query)
    judged = {
        each.run.id: each.reevaluation.id
        for each in plan.runs
        if each.reevaluation and all(trial.is_evaluated for trial in each.reevaluation.trials)
    }
    baseline = query.run if query.run in judged else next(iter(judged), None)
    sides = DiffQuery(
        since=plan.since.id, baseline=baseline, candidate=judged.get(baseline or ""), limit=_SHOWN
    )
    diff = await diffs.diff_versions(tx, version, sides)
    return Screen(
        "versions/changes.html",
        plan=plan,
        diff=diff,
        judged=judged,
        changed=await first_changed_items(tx, diff),
        versions=await versions.list_versions(tx, frozen.project, frozen.benchmark, Paging()),
        query=query,
    )


@router.post(CHANGES, dependencies=[require("submitter")])
async def reevaluate_runs(
    tx: WriteTx, version: str, form: Annotated[Ticked, fields_as(Ticked)]
) -> Response:
    if not form.ticked:
        raise Invalid.at("ticked", "missing", "Tick at least one Run.")
    # One order keeps two such requests from waiting for each other's locks.
    for run_id in sorted(set(form.ticked)):
        run = await runs.get_run(tx, run_id)
        try:
            await reevaluations.reevaluate(
                tx, run.id, NewReevaluation(version_id=version, if_absent=True)
            )
        except Conflict as conflict:
            detail = f"Nothing was begun, because of {run.candidate.label!r}. {conflict.detail}"
            raise Conflict(conflict.code, detail) from None
    return see_other(url(CHANGES.format(version=version), since=form.since, limit=form.limit))


@router.get(f"{CHANGES}/all", dependencies=[require("viewer")])
async def list_frozen_changes(
    tx: ReadTx, version: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    page = await diffs.list_changes(tx, version, query)
    items = await changed_items(tx, query.kind, page.items)
    return Screen("versions/list.html", page=page, items=items, query=query)
