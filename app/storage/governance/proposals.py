"""Proposed versions of every kind of asset."""

import sqlalchemy as sa
from pydantic_core import from_json

from app.domain.assets import Decision, Provenance
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.governance.proposals import DecidedProposal, Proposal
from app.domain.paging import Page, Paging
from app.storage.database import Db, Row
from app.storage.queries import paginate
from app.storage.tables.assets import asset_decisions, assets


def _proposal(row: Row) -> Proposal:
    return Proposal.of(
        row, content=from_json(row["content"]), provenance=Provenance.of(row["provenance"] or {})
    )


def _decided(row: Row) -> DecidedProposal:
    content, decision = from_json(row["content"]), Decision.of(row)
    return DecidedProposal.of(row, content=content, author=row["proposer"], decision=decision)


async def page(db: Db, project: str, paging: Paging) -> Page[Proposal]:
    held = assets.alias("held")
    same_key = [held.c[name] == assets.c[name] for name in ("project", "kind", "key")]
    outdated = sa.func.coalesce(held.c.number > assets.c.number, False)
    select = (
        sa.select(assets, held.c.id.label("in_force_id"), outdated.label("outdated"))
        .outerjoin_from(assets, held, sa.and_(*same_key, held.c.status == "approved"))
        .where(assets.c.project == project, assets.c.status == "proposed")
        # Cases are never proposed, and two ranges let the index step over them.
        .where((assets.c.kind < "cases") | (assets.c.kind > "cases"))
    )
    return await paginate(db, _proposal, select, assets.c.id, paging)


async def decided(db: Db, project: str, paging: Paging) -> Page[DecidedProposal]:
    """List the decided proposals, newest decision first."""
    proposal = [assets.c[name] for name in ("kind", "key", "number", "content")]
    select = (
        sa.select(asset_decisions, *proposal, assets.c.author.label("proposer"))
        .join_from(asset_decisions, assets)
        .where(assets.c.project == project)
        .where((assets.c.kind == POLICIES.plural) | (assets.c.kind == RUBRICS.plural))
        .where(asset_decisions.c.status != "retired")
    )
    return await paginate(db, _decided, select, asset_decisions.c.id, paging, newest_first=True)
