from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, require
from app.api.route import Route
from app.domain.paging import Page
from app.domain.scores.distributions import (
    Distribution,
    DistributionQuery,
    GradedResult,
    ValueQuery,
)
from app.domain.scores.histories import HistoryQuery, ScoreHistory
from app.services.scores import distributions, histories

router = APIRouter(tags=["Results"], route_class=Route)
DISTRIBUTIONS = "/v1/runs/{run}/distributions"


@router.get(DISTRIBUTIONS, dependencies=[require("viewer")])
async def list_distributions(
    tx: ReadTx, run: str, query: InQuery[DistributionQuery]
) -> Page[Distribution]:
    """List how the values of each graded Rubric are spread over a Run's results."""
    return await distributions.list_distributions(tx, run, query)


@router.get(f"{DISTRIBUTIONS}/{{rubric}}/results", dependencies=[require("viewer")])
async def list_graded_results(
    tx: ReadTx, run: str, rubric: str, query: InQuery[ValueQuery]
) -> Page[GradedResult]:
    """List the judged results of a graded Rubric, such as those of one bin, in Case order."""
    return await distributions.list_graded_results(tx, run, rubric, query)


@router.get("/v1/benchmark-versions/{version}/history", dependencies=[require("viewer")])
async def get_score_history(tx: ReadTx, version: str, query: InQuery[HistoryQuery]) -> ScoreHistory:
    """Get the scores of the representative Runs of this Version and of the earlier ones."""
    return await histories.read_history(tx, version, query)
