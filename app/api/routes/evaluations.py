from fastapi import APIRouter
from pydantic import Field

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.evaluation.evaluations import Attempt
from app.domain.evaluation.previews import EstimateQuery, Forecast
from app.domain.model import Params
from app.domain.models.budgets import Budget, BudgetReport
from app.domain.models.providers import ProviderInfo
from app.domain.paging import Page, Paging
from app.domain.runs.trials import Trial
from app.services.evaluation import admission, evaluations
from app.services.goals import steering
from app.services.models import budgets
from app.storage.models import budgets as stored_budgets

router = APIRouter(tags=["Evaluation"], route_class=Route)
EVALUATION = "/v1/trials/{trial}/evaluation"


class Waiting(Params):
    wait: float = Field(0, ge=0, le=600)
    """Hold the request until the evaluation ends, for this many seconds at most."""


@router.get("/v1/trials/{trial}", dependencies=[require("viewer")])
async def get_trial(caller: CurrentCaller, trial: str, query: InQuery[Waiting]) -> Trial:
    """Get a Trial's counts, and the state and progress of its evaluation."""
    return await evaluations.wait_for_trial(caller, trial, query.wait)


@router.post(f"{EVALUATION}/retry", dependencies=[require("submitter")])
async def retry_evaluation(tx: WriteTx, trial: str) -> Trial:
    """Evaluate what lacks a verdict. It never touches a response and never redoes a verdict."""
    return await steering.retry_evaluation(tx, trial)


@router.post(f"{EVALUATION}/cancel", dependencies=[require("submitter")])
async def cancel_evaluation(tx: WriteTx, trial: str) -> Trial:
    """Stop evaluating. The verdicts so far are kept, and a retry resumes from them."""
    return await evaluations.cancel_evaluation(tx, trial)


@router.get(f"{EVALUATION}/attempts", dependencies=[require("viewer")])
async def list_evaluation_attempts(
    tx: ReadTx, trial: str, paging: InQuery[Paging]
) -> Page[Attempt]:
    """List how each attempt to evaluate a Trial ended, oldest first."""
    return await evaluations.list_attempts(tx, trial, paging)


@router.get(f"{EVALUATION}/estimate", dependencies=[require("viewer")])
async def estimate_trial(tx: ReadTx, trial: str) -> Forecast:
    """Estimate the judge calls that a Trial's results so far still need, after reuse."""
    return await admission.forecast_trial(tx, trial)


@router.get("/v1/benchmark-versions/{version}/estimate", dependencies=[require("viewer")])
async def estimate_run(tx: ReadTx, version: str, query: InQuery[EstimateQuery]) -> Forecast:
    """Estimate the judge calls that a whole Run would need, and whether it would be admitted."""
    return await admission.forecast_version(tx, version, query)


@router.get("/v1/projects/{project}/budget", dependencies=[require("viewer")])
async def get_budget(tx: ReadTx, project: str) -> BudgetReport:
    """Get the Project's monthly budget for model calls, and what it has used."""
    return await stored_budgets.report(tx, project)


@router.put("/v1/projects/{project}/budget", dependencies=[require("manager")])
async def set_budget(tx: WriteTx, project: str, budget: Budget) -> BudgetReport:
    """Replace the Project's monthly budget for model calls."""
    return await budgets.set_budget(tx, project, budget)


@router.get("/v1/projects/{project}/providers", dependencies=[require("viewer")])
async def list_providers(
    caller: CurrentCaller, project: str, paging: InQuery[Paging]
) -> Page[ProviderInfo]:
    """List the model providers that the operator has configured, which the Project can name."""
    return budgets.list_providers(caller, project, paging)
