"""Goals, their candidates, receipts and events."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.errors import NotFound
from app.domain.goals.goals import EvaluationReceipt, EventKind, Goal, GoalCandidate, GoalEvent
from app.domain.goals.search import Observation, Split
from app.domain.paging import Page, Paging
from app.storage import notifications
from app.storage.database import Db
from app.storage.queries import among, paginate
from app.storage.tables.goals import goal_candidates, goal_events, goal_receipts, goals
from app.storage.tables.runs import results

_SELECT = sa.select(*(goals.c[name] for name in Goal.model_fields))


async def add(db: Db, goal: Goal, split: Split) -> None:
    await db.execute(goals.insert().values(dict(goal, split=list(split))))


async def get(db: Db, goal_id: str, *, lock: bool = False) -> Goal:
    """Whatever changes a Goal, or adds to its chronology, takes its lock first."""
    select = _SELECT.filter_by(id=goal_id)
    if lock:
        select = select.with_for_update(key_share=True)
    if row := (await db.execute(select)).mappings().first():
        return Goal.of(row)
    raise NotFound("Goal", goal_id)


async def split(db: Db, goal_id: str) -> Split:
    return Split(*await db.scalar(sa.select(goals.c.split).filter_by(id=goal_id)))


async def save(db: Db, goal: Goal) -> None:
    changes = {"session": goal.session, "outcome": goal.outcome, "claim": goal.claim}
    await db.execute(goals.update().filter_by(id=goal.id).values(changes))
    if goal.session.state != "running":
        await notifications.notify(db, goal.id)


async def page(db: Db, project: str, paging: Paging) -> Page[Goal]:
    """List a Project's Goals, newest first."""
    select = _SELECT.filter_by(project=project)
    return await paginate(db, Goal.of, select, goals.c.id, paging, newest_first=True)


async def started_before(db: Db, project: str, moment: datetime) -> list[Goal]:
    select = _SELECT.filter_by(project=project).where(goals.c.created_at < moment)
    return [Goal.of(row) for row in (await db.execute(select)).mappings()]


async def other_claims(db: Db, goal: Goal) -> int:
    """Count the other Goals of its Benchmark that have made a claim."""
    select = sa.select(sa.func.count(goals.c.claim)).where(goals.c.id != goal.id)
    return int(await db.scalar(select.filter_by(project=goal.project, benchmark=goal.benchmark)))


async def save_candidate(db: Db, goal_id: str, candidate: GoalCandidate) -> None:
    key = {"goal_id": goal_id, "number": candidate.number}
    changes = {"status": candidate.status, "reason": candidate.reason}
    proposal = candidate.model_dump(exclude=set(changes))
    statement = insert(goal_candidates).values(**key, **changes, proposal=proposal)
    await db.execute(statement.on_conflict_do_update(index_elements=key, set_=changes))


async def candidates(db: Db, goal_id: str) -> list[GoalCandidate]:
    rows = await db.execute(goal_candidates.select().filter_by(goal_id=goal_id).order_by("number"))
    return [GoalCandidate.of(row.proposal, status=row.status, reason=row.reason) for row in rows]


async def add_observation(db: Db, goal_id: str, observation: Observation) -> None:
    await db.execute(goal_receipts.insert().values(goal_id=goal_id, **observation._asdict()))


async def observations(db: Db, goal_id: str) -> list[Observation]:
    select = sa.select(*goal_receipts.c[Observation._fields]).filter_by(goal_id=goal_id)
    rows = await db.execute(select.order_by(goal_receipts.c.id))
    return [Observation(EvaluationReceipt.of(receipt), *rest) for receipt, *rest in rows]


async def add_event(
    db: Db, goal_id: str, kind: EventKind, text: str, author: str, candidate: int | None = None
) -> GoalEvent:
    statement = goal_events.insert().values(
        goal_id=goal_id, kind=kind, text=text, author=author, candidate=candidate
    )
    return GoalEvent.of((await db.execute(statement.returning(goal_events))).mappings().one())


async def events(db: Db, goal_id: str, paging: Paging) -> Page[GoalEvent]:
    select = goal_events.select().filter_by(goal_id=goal_id)
    return await paginate(db, GoalEvent.of, select, goal_events.c.id, paging)


async def latest_events(
    db: Db, goal_id: str, most: int, kinds: Sequence[EventKind] | None = None
) -> list[GoalEvent]:
    select = goal_events.select().filter_by(goal_id=goal_id).order_by(goal_events.c.id.desc())
    if kinds is not None:
        select = select.where(goal_events.c.kind.in_(kinds))
    rows = (await db.execute(select.limit(most))).mappings().all()
    return [GoalEvent.of(row) for row in reversed(rows)]


async def usage(
    db: Db,
    trial_ids: Sequence[str],
    positions: Sequence[int],
    field: Literal["cost", "latency_ms"],
    *,
    of_failures: bool,
) -> dict[int, float]:
    """Average a field over the Trials, for those of the Cases where every Trial recorded it."""
    select = (
        sa.select(results.c.position, sa.func.avg(results.c[field]))
        .where(among(results.c.trial_id, trial_ids), among(results.c.position, positions))
        .group_by(results.c.position)
        .having(sa.func.count(results.c[field]) == len(trial_ids))
    )
    rows = await db.execute(select if of_failures else select.filter_by(failure=None))
    return {row[0]: row[1] for row in rows}
