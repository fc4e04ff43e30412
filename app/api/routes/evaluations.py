from pydantic import Field

from app.api.operations import Routes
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
from app.services.runtime import Caller, Tx

routes = Routes("Evaluation")
EVALUATION = "/v1/trials/{trial}/evaluation"


class Waiting(Params):
    wait: float = Field(0, ge=0, le=600)
    """Hold the request until the evaluation ends, for this many seconds at most."""


@routes.get("/v1/trials/{trial}", "viewer")
async def get_trial(caller: Caller, trial: str, query: Waiting) -> Trial:
    """A Trial's counts, and the state and progress of its evaluation."""
    return await evaluations.wait_for_trial(caller, trial, query.wait)


@routes.post(f"{EVALUATION}/retry", "submitter")
async def retry_evaluation(tx: Tx, trial: str) -> Trial:
    """Evaluate what lacks a verdict. It never touches a response and never redoes a verdict."""
    return await steering.retry_evaluation(tx, trial)


@routes.post(f"{EVALUATION}/cancel", "submitter")
async def cancel_evaluation(tx: Tx, trial: str) -> Trial:
    """Stop evaluating. The verdicts so far are kept, and a retry resumes from them."""
    return await evaluations.cancel_evaluation(tx, trial)


@routes.get(f"{EVALUATION}/attempts", "viewer")
async def list_evaluation_attempts(tx: Tx, trial: str, paging: Paging) -> Page[Attempt]:
    """How each attempt ended, oldest first."""
    return await evaluations.list_attempts(tx, trial, paging)


@routes.get(f"{EVALUATION}/estimate", "viewer")
async def estimate_trial(tx: Tx, trial: str) -> Forecast:
    """The judge calls that the results so far still need, after reuse."""
    return await admission.forecast_trial(tx, trial)


@routes.get("/v1/benchmark-versions/{version}/estimate", "viewer")
async def estimate_run(tx: Tx, version: str, query: EstimateQuery) -> Forecast:
    """The judge calls that a whole Run would need, and whether it would be admitted."""
    return await admission.forecast_version(tx, version, query)


@routes.get("/v1/projects/{project}/budget", "viewer")
async def get_budget(tx: Tx, project: str) -> BudgetReport:
    """The Project's monthly budget for model calls, and what it has used."""
    return await budgets.get_budget(tx, project)


@routes.put("/v1/projects/{project}/budget", "manager")
async def set_budget(tx: Tx, project: str, budget: Budget) -> BudgetReport:
    """Replace the budget."""
    return await budgets.set_budget(tx, project, budget)


@routes.get("/v1/projects/{project}/providers", "viewer")
async def list_providers(caller: Caller, project: str, paging: Paging) -> Page[ProviderInfo]:
    """The model providers that the operator has configured, for the Project to name."""
    return budgets.list_providers(caller, project, paging)
