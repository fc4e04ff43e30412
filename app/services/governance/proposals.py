"""Listing what awaits approval."""

from app.domain.governance.proposals import Proposal
from app.domain.paging import Page, Paging
from app.services.runtime import Tx
from app.storage import proposals


async def list_proposals(tx: Tx, project: str, paging: Paging) -> Page[Proposal]:
    tx.actor.require("viewer", project)
    return await proposals.page(tx, project, paging)
