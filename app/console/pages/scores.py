"""A Version's scores in depth: graded values, and score against cost and latency."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from app.api.deps import ReadTx
from app.console import trade_offs
from app.console.deps import fields_as, require
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.errors import NotFound
from app.domain.model import Params, Ref
from app.domain.scores.dashboards import DashboardQuery
from app.domain.scores.distributions import DistributionQuery, ValueQuery
from app.services.benchmarks import versions
from app.services.runs import runs
from app.services.runs.run_choices import newest_runs
from app.services.scores import classifications, dashboards, distributions

router = APIRouter(route_class=PageRoute)
VERSION = "/console/versions/{version}"


class Chosen(Params):
    run: Ref | None = None
    """The Run or Trial whose Run is shown. The default is the last of `runs`, or the leader."""
    runs: list[Ref] = Field(default_factory=list)


class Listing(ValueQuery):
    limit: int = Field(50, ge=1, le=100)
    rubric: Ref | None = None


@router.get(f"{VERSION}/scores", dependencies=[require("viewer")])
async def show_scores(
    tx: ReadTx,
    version: str,
    chosen: Annotated[Chosen, fields_as(Chosen)],
    query: Annotated[DistributionQuery, fields_as(DistributionQuery)],
) -> Screen:
    asked = DashboardQuery(focus=chosen.run or next(reversed(chosen.runs), None))
    dashboard = await dashboards.read_dashboard(tx, version, asked)
    focus = dashboard.focus
    return Screen(
        "results/scores_page.html",
        dashboard=dashboard,
        costs=trade_offs.costs(dashboard.candidates),
        latencies=trade_offs.latencies(dashboard.candidates),
        distributions=focus and await distributions.list_distributions(tx, focus.run_id, query),
        classifiers=list(await classifications.classifiers(tx, version)),
        choices=await newest_runs(tx, await versions.get_version(tx, version)),
    )


@router.get(f"{VERSION}/scores/{{run}}", dependencies=[require("viewer")])
async def list_graded_results(
    tx: ReadTx, version: str, run: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    found = await runs.report_run(tx, run)
    if found.version_id != version:
        raise NotFound("Run", run)
    wanted = DistributionQuery(rubric=query.rubric, limit=1)
    shown = next(iter((await distributions.list_distributions(tx, run, wanted)).items), None)
    return Screen(
        "results/graded_results.html",
        run=found,
        chosen_runs=[run],
        distribution=shown,
        results=shown and await distributions.list_graded_results(tx, run, shown.rubric, query),
        query=query,
    )
