from fastapi import APIRouter, Request

from app.api.asset_routes import add_asset_routes
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.idempotency import shown_once
from app.api.route import Route
from app.domain.experts.contributions import (
    Contribution,
    ContributionOverview,
    ContributionQuery,
    InvitedContribution,
    NewContribution,
    NewInvitation,
)
from app.domain.experts.review_screens import COMPARISON_DIRECTIONS, REVIEW_SCREENS
from app.domain.paging import Page
from app.services.experts import contributions

router = APIRouter(tags=["Expert Contributions"], route_class=Route)
add_asset_routes(router, REVIEW_SCREENS)
add_asset_routes(router, COMPARISON_DIRECTIONS)

BENCHMARK = "/v1/projects/{project}/benchmarks/{benchmark}"
CONTRIBUTION = "/v1/contributions/{contribution}"
_USUAL = NewInvitation()


@router.post(
    f"{BENCHMARK}/contributions",
    status_code=201,
    dependencies=[require("manager"), shown_once("invitation")],
)
async def create_contribution(
    tx: WriteTx, project: str, benchmark: str, new: NewContribution, request: Request
) -> InvitedContribution:
    """Ask an expert for a Contribution. The answer holds their link, which is shown once."""
    base_url = str(request.base_url)
    return await contributions.create_contribution(tx, project, benchmark, new, base_url)


@router.get(f"{BENCHMARK}/contributions", dependencies=[require("viewer")])
async def list_contributions(
    tx: ReadTx, project: str, benchmark: str, query: InQuery[ContributionQuery]
) -> Page[Contribution]:
    """List a Benchmark's Contributions, newest first."""
    return await contributions.list_contributions(tx, project, benchmark, query)


@router.get("/v1/contributions", dependencies=[require("any")])
async def list_own_contributions(
    tx: ReadTx, query: InQuery[ContributionQuery]
) -> Page[Contribution]:
    """List the Contributions whose recipient is the caller, newest first."""
    return await contributions.list_own_contributions(tx, query)


@router.get(CONTRIBUTION, dependencies=[require("any")])
async def get_contribution(tx: ReadTx, contribution: str) -> ContributionOverview:
    """As its recipient or a member, get a Contribution and its ready Task, or why none is ready."""
    return await contributions.get_overview(tx, contribution)


@router.post(
    f"{CONTRIBUTION}/invitation",
    status_code=201,
    dependencies=[require("manager"), shown_once("invitation")],
)
async def reissue_invitation(
    tx: WriteTx, contribution: str, request: Request, new: NewInvitation = _USUAL
) -> InvitedContribution:
    """Issue a new link for the recipient. The previous link stops working."""
    return await contributions.reissue_invitation(tx, contribution, new, str(request.base_url))


@router.delete(f"{CONTRIBUTION}/invitation", dependencies=[require("manager")])
async def revoke_invitation(tx: WriteTx, contribution: str) -> Contribution:
    """Stop the recipient's link from working. Their answers are kept."""
    return await contributions.revoke_invitation(tx, contribution)


@router.post(f"{CONTRIBUTION}/cancel", dependencies=[require("manager")])
async def cancel_contribution(tx: WriteTx, contribution: str) -> Contribution:
    """Cancel a Contribution and withdraw its labels. What passed a Checkpoint can be reconciled."""
    return await contributions.cancel_contribution(tx, contribution)
