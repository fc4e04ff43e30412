"""Case Draftings and their drafts."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.domain.benchmarks.cases import Case
from app.domain.coverage.case_drafts import CaseDraft, Drafting, DraftingState, DraftStatus
from app.domain.errors import NotFound
from app.domain.evaluation.evaluations import StopReason
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.queries import among, paginate
from app.storage.tables.coverage import case_draftings as draftings
from app.storage.tables.coverage import case_drafts as drafts


async def add(db: Db, **values: object) -> Drafting:
    statement = draftings.insert().values(id=new_id("dfg"), state="queued", **values)
    return Drafting.of((await db.execute(statement.returning(draftings))).mappings().one())


async def get(db: Db, drafting_id: str) -> Drafting:
    if row := (await db.execute(sa.select(draftings).filter_by(id=drafting_id))).mappings().first():
        return Drafting.of(row)
    raise NotFound("Case Drafting", drafting_id)


async def page(db: Db, project: str, paging: Paging) -> Page[Drafting]:
    select = sa.select(draftings).filter_by(project=project)
    return await paginate(db, Drafting.of, select, draftings.c.id, paging, newest_first=True)


async def set_state(
    db: Db, drafting_id: str, state: DraftingState, outcome: StopReason | None = None
) -> None:
    await db.execute(
        draftings.update().filter_by(id=drafting_id).values(state=state, outcome=outcome)
    )


async def add_draft(db: Db, drafting_id: str, case: Case | None, fault: StopReason | None) -> None:
    values = {"content": case, "fault": fault, "status": "invalid" if fault else "proposed"}
    await db.execute(drafts.insert().values(id=new_id("draft"), drafting_id=drafting_id, **values))


async def drafts_of(db: Db, drafting_id: str) -> list[CaseDraft]:
    select = sa.select(drafts).filter_by(drafting_id=drafting_id).order_by(drafts.c.id)
    return [CaseDraft.of(row) for row in (await db.execute(select)).mappings()]


async def decide(
    db: Db, ids: Sequence[str], status: DraftStatus, author: str, case_ids: Sequence[str] = ()
) -> None:
    statement = sa.text(
        """UPDATE case_drafts SET status = :status, decided_by = :author, case_id = decided.case_id
           FROM unnest(CAST(:ids AS text[]), CAST(:cases AS text[])) AS decided (id, case_id)
           WHERE case_drafts.id = decided.id"""
    )
    await db.execute(statement, {"status": status, "author": author, "ids": ids, "cases": case_ids})


async def proposed_counts(db: Db, drafting_ids: Sequence[str]) -> dict[str, int]:
    """Count the drafts that wait for a decision, in those of these Draftings that have any."""
    select = (
        sa.select(drafts.c.drafting_id, sa.func.count())
        .where(among(drafts.c.drafting_id, drafting_ids), drafts.c.status == "proposed")
        .group_by(drafts.c.drafting_id)
    )
    return {row[0]: row[1] for row in await db.execute(select)}
