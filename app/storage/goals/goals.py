"""Goals, their candidates, receipts and events."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from app.domain.errors import NotFound
from app.domain.goals.goals import EvaluationReceipt, EventKind, Goal, GoalCandidate, GoalEvent
from app.domain.goals.search import Observation, Split
from app.domain.paging import Page, Paging
from app.storage import notifications
from app.storage.database import Db
from app.storage.tables.goals import goal_events, goal_receipts, goals

_COLUMNS = ", ".join(Goal.model_fields)


async def add(db: Db, goal: Goal, split: Split) -> None:
    await db.execute(goals.insert().values(dict(goal, split=list(split))))


async def get(db: Db, goal_id: str, locking: str = "") -> Goal:
    if row := await db.row(f"SELECT {_COLUMNS} FROM goals WHERE id = $1 {locking}", goal_id):
        return Goal.of(row)
    raise NotFound("Goal", goal_id)


async def lock(db: Db, goal_id: str) -> Goal:
    """Whatever changes a Goal, or adds to its chronology, takes this first."""
    return await get(db, goal_id, "FOR NO KEY UPDATE")


async def split(db: Db, goal_id: str) -> Split:
    return Split(*await db.value("SELECT split FROM goals WHERE id = $1", goal_id))


async def save(db: Db, goal: Goal) -> None:
    await db.execute(
        "UPDATE goals SET session = $2, outcome = $3, claim = $4 WHERE id = $1",
        *(goal.id, goal.session, goal.outcome, goal.claim),
    )
    if goal.session.state != "running":
        await notifications.notify(db, goal.id)


async def page(db: Db, project: str, paging: Paging) -> Page[Goal]:
    select = goals.select().with_only_columns(*(goals.c[name] for name in Goal.model_fields))
    return await db.page(
        Goal, select.where(goals.c.project == project), goals.c.id, paging, newest_first=True
    )


async def started_before(db: Db, project: str, moment: datetime) -> list[Goal]:
    query = f"SELECT {_COLUMNS} FROM goals WHERE project = $1 AND created_at < $2"
    return [Goal.of(row) for row in await db.rows(query, project, moment)]


async def other_claims(db: Db, goal: Goal) -> int:
    """How many other Goals of its Benchmark have made a claim."""
    query = """SELECT count(*) FROM goals
               WHERE project = $1 AND benchmark = $2 AND id <> $3 AND claim IS NOT NULL"""
    return int(await db.value(query, goal.project, goal.benchmark, goal.id))


async def save_candidate(db: Db, goal_id: str, candidate: GoalCandidate) -> None:
    await db.execute(
        """INSERT INTO goal_candidates (goal_id, number, status, reason, proposal)
           VALUES ($1, $2, $3, $4, $5)
           ON CONFLICT (goal_id, number) DO UPDATE SET status = $3, reason = $4""",
        *(goal_id, candidate.number, candidate.status, candidate.reason),
        candidate.model_dump(exclude={"status", "reason"}),
    )


async def candidates(db: Db, goal_id: str) -> list[GoalCandidate]:
    rows = await db.rows(
        "SELECT * FROM goal_candidates WHERE goal_id = $1 ORDER BY number", goal_id
    )
    return [GoalCandidate.of(r["proposal"], status=r["status"], reason=r["reason"]) for r in rows]


async def add_observation(db: Db, goal_id: str, observation: Observation) -> None:
    await db.execute(goal_receipts.insert().values(goal_id=goal_id, **observation._asdict()))


async def observations(db: Db, goal_id: str) -> list[Observation]:
    columns = ", ".join(Observation._fields)
    rows = await db.rows(
        f"SELECT {columns} FROM goal_receipts WHERE goal_id = $1 ORDER BY id", goal_id
    )
    return [Observation(EvaluationReceipt.of(receipt), *rest) for receipt, *rest in rows]


async def add_event(
    db: Db, goal_id: str, kind: EventKind, text: str, author: str, candidate: int | None = None
) -> GoalEvent:
    row = await db.one(
        """INSERT INTO goal_events (goal_id, kind, text, author, candidate)
           VALUES ($1, $2, $3, $4, $5) RETURNING *""",
        *(goal_id, kind, text, author, candidate),
    )
    return GoalEvent.of(row)


async def events(db: Db, goal_id: str, paging: Paging) -> Page[GoalEvent]:
    select = goal_events.select().filter_by(goal_id=goal_id)
    return await db.page(GoalEvent, select, goal_events.c.id, paging)


async def latest_events(
    db: Db, goal_id: str, most: int, kinds: Sequence[EventKind] | None = None
) -> list[GoalEvent]:
    rows = await db.rows(
        """SELECT * FROM goal_events WHERE goal_id = $1 AND ($3::text[] IS NULL OR kind = ANY($3))
           ORDER BY id DESC LIMIT $2""",
        *(goal_id, most, kinds),
    )
    return [GoalEvent.of(row) for row in reversed(rows)]


async def usage(
    db: Db,
    trial_ids: Sequence[str],
    positions: Sequence[int],
    field: Literal["cost", "latency_ms"],
    *,
    of_failures: bool,
) -> dict[int, float]:
    """The mean over the Trials, for those of the Cases where every Trial recorded it."""
    rows = await db.rows(
        f"""SELECT position, avg({field}) FROM results
            WHERE trial_id = ANY($1) AND position = ANY($2) AND ($3 OR failure IS NULL)
            GROUP BY position HAVING count({field}) = cardinality($1)""",
        *(trial_ids, positions, of_failures),
    )
    return {row[0]: row[1] for row in rows}
