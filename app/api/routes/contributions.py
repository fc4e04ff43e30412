from fastapi import Request

from app.api.asset_routes import add_asset_routes
from app.api.operations import Routes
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
from app.services.runtime import Tx

routes = Routes("Expert Contributions")
add_asset_routes(routes, REVIEW_SCREENS)
add_asset_routes(routes, COMPARISON_DIRECTIONS)

BENCHMARK = "/v1/projects/{project}/benchmarks/{benchmark}"
CONTRIBUTION = "/v1/contributions/{contribution}"
_USUAL = NewInvitation()


@routes.post(f"{BENCHMARK}/contributions", "manager", status=201, secret="invitation")
async def create_contribution(
    tx: Tx, project: str, benchmark: str, new: NewContribution, request: Request
) -> InvitedContribution:
    """Ask an expert for a Contribution. The answer holds their link, which is shown once."""
    base_url = str(request.base_url)
    return await contributions.create_contribution(tx, project, benchmark, new, base_url)


@routes.get(f"{BENCHMARK}/contributions", "viewer")
async def list_contributions(
    tx: Tx, project: str, benchmark: str, query: ContributionQuery
) -> Page[Contribution]:
    """A Benchmark's Contributions, newest first."""
    return await contributions.list_contributions(tx, project, benchmark, query)


@routes.get("/v1/contributions", None)
async def list_own_contributions(tx: Tx, query: ContributionQuery) -> Page[Contribution]:
    """The Contributions whose recipient the caller is, newest first."""
    return await contributions.list_own_contributions(tx, query)


@routes.get(CONTRIBUTION, None)
async def get_contribution(tx: Tx, contribution: str) -> ContributionOverview:
    """For its recipient or a member: the objective, and which Task is ready or why none is."""
    return await contributions.get_overview(tx, contribution)


@routes.post(f"{CONTRIBUTION}/invitation", "manager", status=201, secret="invitation")
async def reissue_invitation(
    tx: Tx, contribution: str, request: Request, new: NewInvitation = _USUAL
) -> InvitedContribution:
    """Issue a new link for the recipient. The one before stops working."""
    return await contributions.reissue_invitation(tx, contribution, new, str(request.base_url))


@routes.delete(f"{CONTRIBUTION}/invitation", "manager")
async def revoke_invitation(tx: Tx, contribution: str) -> Contribution:
    """Stop the recipient's link from working. Their answers are kept."""
    return await contributions.revoke_invitation(tx, contribution)


@routes.post(f"{CONTRIBUTION}/cancel", "manager")
async def cancel_contribution(tx: Tx, contribution: str) -> Contribution:
    """Take no more answers, and withdraw its labels. What passed a Checkpoint can be reconciled."""
    return await contributions.cancel_contribution(tx, contribution)
