"""Listing what awaits approval, and what was decided."""

from app.domain.governance.proposals import DecidedProposal, Proposal
from app.domain.paging import Page, Paging
from app.services.runtime import Tx
from app.storage.governance import proposals


async def list_proposals(tx: Tx, project: str, paging: Paging) -> Page[Proposal]:
    return await proposals.page(tx, project, paging)


async def list_decided(tx: Tx, project: str, paging: Paging) -> Page[DecidedProposal]:
    """List the decided proposals, newest decision first."""
    return await proposals.decided(tx, project, paging)
