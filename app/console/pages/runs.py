"""A Version's Runs, and retrying or cancelling their evaluation."""

from fastapi import Response
from pydantic import Field

from app.console.rendering import Screen, see_other, url
from app.console.routing import Pages
from app.domain.model import Params
from app.domain.runs.runs import RunQuery
from app.domain.runs.trials import Trial
from app.services.evaluation import evaluations
from app.services.goals import steering
from app.services.runs import runs
from app.services.runs.run_choices import has_goal_runs
from app.services.runtime import Tx

pages = Pages()


class Place(Params):
    """Where in the list the form was."""

    candidate: str | None = None
    cursor: str | None = None
    from_goal: str | None = None


class Listing(RunQuery):
    limit: int = Field(40, ge=1, le=100)
    """Fewer than the API gives, since each Run can bring 100 Trials."""
    from_goal: bool = False


@pages.get("/console/versions/{version}/runs", "viewer")
async def list_runs(tx: Tx, version: str, query: Listing) -> Screen:
    return Screen(
        "results/runs.html",
        runs=await runs.list_runs(tx, version, query),
        query=query,
        has_goal_runs=await has_goal_runs(tx, version),
    )


@pages.get("/console/runs/{run}", "viewer")
async def open_run(tx: Tx, run: str) -> Response:
    found = await runs.get_run(tx, run)
    path = f"/console/versions/{found.version_id}/runs"
    from_goal = "true" if "goal_id" in found.origin else None
    query = {"candidate": found.candidate.name, "from_goal": from_goal}
    return see_other(f"{url(path, **query)}#{found.id}")


@pages.get("/console/trials/{trial}", "viewer")
async def open_trial(tx: Tx, trial: str) -> Response:
    return see_other(f"/console/runs/{(await evaluations.get_trial(tx, trial)).run_id}")


@pages.post("/console/trials/{trial}/retry", "submitter")
async def retry_evaluation(tx: Tx, trial: str, place: Place) -> Response:
    return _back_to(await steering.retry_evaluation(tx, trial), place)


@pages.post("/console/trials/{trial}/cancel", "submitter")
async def cancel_evaluation(tx: Tx, trial: str, place: Place) -> Response:
    return _back_to(await evaluations.cancel_evaluation(tx, trial), place)


def _back_to(trial: Trial, place: Place) -> Response:
    path = f"/console/versions/{trial.version_id}/runs"
    return see_other(url(path, **dict(place)) + f"#{trial.run_id}")
