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
from app.storage.tables.coverage import case_draftings as draftings
from app.storage.tables.coverage import case_drafts as drafts


async def add(db: Db, **values: object) -> Drafting:
    return Drafting.of(await db.insert(draftings, id=new_id("dfg"), state="queued", **values))


async def get(db: Db, drafting_id: str) -> Drafting:
    if row := await db.row(sa.select(draftings).filter_by(id=drafting_id)):
        return Drafting.of(row)
    raise NotFound("Case Drafting", drafting_id)


async def page(db: Db, project: str, paging: Paging) -> Page[Drafting]:
    select = sa.select(draftings).filter_by(project=project)
    return await db.page(Drafting, select, draftings.c.id, paging, newest_first=True)


async def set_state(
    db: Db, drafting_id: str, state: DraftingState, outcome: StopReason | None = None
) -> None:
    await db.execute(
        "UPDATE case_draftings SET state = $2, outcome = $3 WHERE id = $1",
        *(drafting_id, state, outcome),
    )


async def add_draft(db: Db, drafting_id: str, case: Case | None, fault: StopReason | None) -> None:
    values = {"content": case, "fault": fault, "status": "invalid" if fault else "proposed"}
    await db.insert(drafts, id=new_id("draft"), drafting_id=drafting_id, **values)


async def drafts_of(db: Db, drafting_id: str) -> list[CaseDraft]:
    rows = await db.rows(
        "SELECT * FROM case_drafts WHERE drafting_id = $1 ORDER BY id", drafting_id
    )
    return [CaseDraft.of(row) for row in rows]


async def decide(
    db: Db, ids: Sequence[str], status: DraftStatus, author: str, case_ids: Sequence[str] = ()
) -> None:
    await db.execute(
        """UPDATE case_drafts SET status = $1, decided_by = $2, case_id = decided.case_id
           FROM unnest($3::text[], $4::text[]) AS decided (id, case_id)
           WHERE case_drafts.id = decided.id""",
        *(status, author, ids, case_ids),
    )
