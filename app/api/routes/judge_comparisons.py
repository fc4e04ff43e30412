from fastapi import APIRouter
from pydantic import Field

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.experts.judge_comparisons import (
    ContenderDisagreement,
    ContenderQuery,
    JudgeComparison,
    JudgeComparisonForecast,
    NewJudgeComparison,
)
from app.domain.experts.judge_rankings import JudgeComparisonReport
from app.domain.model import Params
from app.domain.paging import Page, Paging
from app.services.experts import judge_comparisons, judge_rankings
from app.storage.experts import judge_comparisons as stored_comparisons

router = APIRouter(tags=["Choosing a judge"], route_class=Route)
COMPARISONS = "/v1/benchmark-versions/{version}/judge-comparisons"
COMPARISON = "/v1/judge-comparisons/{judge_comparison}"


class Waiting(Params):
    wait: float = Field(0, ge=0, le=600)
    """Hold the request until the comparison ends, for this many seconds at most."""


@router.post(COMPARISONS, status_code=201, dependencies=[require("editor")])
async def start_judge_comparison(
    tx: WriteTx, version: str, new: NewJudgeComparison
) -> JudgeComparisonReport:
    """Try other judges and wordings on a Version's labelled pairs. No Run or score changes."""
    return await judge_comparisons.start_comparison(tx, version, new)


@router.post(f"{COMPARISONS}/estimate", dependencies=[require("editor")])
async def estimate_judge_comparison(
    tx: ReadTx, version: str, new: NewJudgeComparison
) -> JudgeComparisonForecast:
    """Estimate the calls and the cost of a comparison, and say whether it fits the budget."""
    return await judge_comparisons.forecast_comparison(tx, version, new)


@router.get(COMPARISONS, dependencies=[require("viewer")])
async def list_judge_comparisons(
    tx: ReadTx, version: str, paging: InQuery[Paging]
) -> Page[JudgeComparison]:
    """List a Version's judge comparisons, newest first."""
    return await stored_comparisons.page(tx, version, paging)


@router.get(COMPARISON, dependencies=[require("viewer")])
async def get_judge_comparison(
    caller: CurrentCaller, judge_comparison: str, query: InQuery[Waiting]
) -> JudgeComparisonReport:
    """Rank the contenders by agreement with the held-out labels, with their cost and latency."""
    return await judge_rankings.wait_for_comparison(caller, judge_comparison, query.wait)


@router.get(f"{COMPARISON}/disagreements", dependencies=[require("viewer")])
async def list_contender_disagreements(
    tx: ReadTx, judge_comparison: str, query: InQuery[ContenderQuery]
) -> Page[ContenderDisagreement]:
    """List the tuning pairs on which a contender and the label differ. Held-out ones never show."""
    return await judge_rankings.list_tuning_disagreements(tx, judge_comparison, query)


@router.post(f"{COMPARISON}/cancel", dependencies=[require("editor")])
async def cancel_judge_comparison(tx: WriteTx, judge_comparison: str) -> JudgeComparisonReport:
    """Stop asking. The verdicts so far are kept, and a retry resumes from them."""
    return await judge_comparisons.cancel_comparison(tx, judge_comparison)


@router.post(f"{COMPARISON}/retry", dependencies=[require("editor")])
async def retry_judge_comparison(tx: WriteTx, judge_comparison: str) -> JudgeComparisonReport:
    """Ask for the pairs that are pending or in judge error. It never redoes a verdict."""
    return await judge_comparisons.retry_comparison(tx, judge_comparison)
