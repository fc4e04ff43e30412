"""A Version's Runs, and retrying or cancelling their evaluation."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.model import Params
from app.domain.runs.runs import RunQuery
from app.domain.runs.trials import Trial
from app.services.audits.reports import audited_runs
from app.services.evaluation import evaluations
from app.services.goals import steering
from app.services.runs import runs
from app.services.runs.run_choices import has_goal_runs
from app.services.scores.classifications import classifiers

router = APIRouter(route_class=PageRoute)


class Place(Params):
    """The place in the list that the form was sent from."""

    candidate: str | None = None
    cursor: str | None = None
    from_goal: str | None = None


class Listing(RunQuery):
    limit: int = Field(40, ge=1, le=100)
    """It is lower than the API's, since each Run can bring 100 Trials."""
    from_goal: bool = False


@router.get("/console/versions/{version}/runs", dependencies=[require("viewer")])
async def list_runs(
    tx: ReadTx, version: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    page = await runs.list_runs(tx, version, query)
    return Screen(
        "results/runs.html",
        runs=page,
        audited=await audited_runs(tx, [run.id for run in page.items]),
        query=query,
        has_goal_runs=await has_goal_runs(tx, version),
        has_classifiers=bool(await classifiers(tx, version)),
    )


@router.get("/console/runs/{run}", dependencies=[require("viewer")])
async def open_run(tx: ReadTx, run: str) -> Response:
    found = await runs.get_run(tx, run)
    path = f"/console/versions/{found.version_id}/runs"
    from_goal = "true" if "goal_id" in found.origin else None
    query = {"candidate": found.candidate.name, "from_goal": from_goal}
    return see_other(f"{url(path, **query)}#{found.id}")


@router.get("/console/trials/{trial}", dependencies=[require("viewer")])
async def open_trial(tx: ReadTx, trial: str) -> Response:
    return see_other(f"/console/runs/{(await evaluations.get_trial(tx, trial)).run_id}")


@router.post("/console/trials/{trial}/retry", dependencies=[require("submitter")])
async def retry_evaluation(
    tx: WriteTx, trial: str, place: Annotated[Place, fields_as(Place)]
) -> Response:
    return _back_to(await steering.retry_evaluation(tx, trial), place)


@router.post("/console/trials/{trial}/cancel", dependencies=[require("submitter")])
async def cancel_evaluation(
    tx: WriteTx, trial: str, place: Annotated[Place, fields_as(Place)]
) -> Response:
    return _back_to(await evaluations.cancel_evaluation(tx, trial), place)


def _back_to(trial: Trial, place: Place) -> Response:
    path = f"/console/versions/{trial.version_id}/runs"
    return see_other(url(path, **dict(place)) + f"#{trial.run_id}")
