"""Proposed versions of every kind of asset."""

import sqlalchemy as sa
from pydantic_core import from_json

from app.domain.assets import Decision, Provenance
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.governance.proposals import DecidedProposal, Proposal
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.tables.benchmarks import asset_decisions, assets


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
    rows, cursor = await db.page_rows(select, assets.c.id, paging)
    items = [
        Proposal.of(
            row,
            content=from_json(row["content"]),
            provenance=Provenance.of(row["provenance"] or {}),
        )
        for row in rows
    ]
    return Page(items=items, next_cursor=cursor)


async def decided(db: Db, project: str, paging: Paging) -> Page[DecidedProposal]:
    proposal = [assets.c[name] for name in ("kind", "key", "number", "content")]
    select = (
        sa.select(asset_decisions, *proposal, assets.c.author.label("proposer"))
        .join_from(asset_decisions, assets)
        .where(assets.c.project == project)
        .where((assets.c.kind == POLICIES.plural) | (assets.c.kind == RUBRICS.plural))
        .where(asset_decisions.c.status != "retired")
    )
    rows, cursor = await db.page_rows(select, asset_decisions.c.id, paging, newest_first=True)
    items = [
        DecidedProposal.of(
            row,
            content=from_json(row["content"]),
            author=row["proposer"],
            decision=Decision.of(row),
        )
        for row in rows
    ]
    return Page(items=items, next_cursor=cursor)
