"""Contributions across a Project's Benchmarks."""

from app.domain.experts.contributions import Contribution, ContributionQuery
from app.domain.paging import Page
from app.services.runtime import Tx
from app.storage import contributions


async def list_in_project(tx: Tx, project: str, query: ContributionQuery) -> Page[Contribution]:
    tx.actor.require("viewer", project)
    return await contributions.page(tx, query, project=project)
