"""Budgets, and the model usage and reservations that count against them."""

from dataclasses import asdict
from datetime import date

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.models.budgets import Amount, Budget, BudgetReport, Used
from app.storage.database import Db
from app.storage.tables.models import budget_reservations, budgets

# A reservation that is not renewed for this long counts as used, since its process may have sent
# those calls before it died. It counts against the budget either way, so no clock can free it.
_LAPSE_SECONDS = 5


async def balance(db: Db, project: str, apart_from: str = "") -> tuple[BudgetReport, Amount]:
    """Sum this month's figures, without those of the holder `apart_from`.

    The amount is what living processes have reserved, and may yet give back.
    """
    query = sa.text(
        """WITH today AS (
               SELECT date_trunc('month', clock_timestamp() AT TIME ZONE 'UTC')::date AS month
           ), held AS (
               SELECT * FROM budget_reservations JOIN today USING (month)
               WHERE project = :project AND holder <> :holder
           ), amounts (is_used, calls, tokens, cost) AS (
               SELECT true, calls, tokens, cost FROM model_usage JOIN today USING (month)
               WHERE project = :project
               UNION ALL SELECT true, calls, tokens, cost FROM held
               UNION ALL SELECT abs(extract(epoch FROM clock_timestamp() - renewed_at)) > :lapse,
                                reserved_calls, reserved_tokens, reserved_cost FROM held
               UNION ALL VALUES (false, 0, 0, 0), (true, 0, 0, 0)
           )
           SELECT sum(calls)::bigint AS calls, sum(tokens)::bigint AS tokens, sum(cost) AS cost,
                  (SELECT month FROM today),
                  (SELECT budget FROM budgets WHERE project = :project)
           FROM amounts GROUP BY is_used ORDER BY is_used"""
    )
    values = {"project": project, "holder": apart_from, "lapse": _LAPSE_SECONDS}
    reserved, used = (await db.execute(query, values)).mappings()
    budget = Budget.of(used["budget"] or {})
    report = BudgetReport(budget=budget, month=used["month"], used=Used.of(used))
    return report, Amount(reserved["calls"], reserved["tokens"], reserved["cost"])


async def report(db: Db, project: str) -> BudgetReport:
    found, _ = await balance(db, project)
    return found


async def save(db: Db, project: str, budget: Budget) -> None:
    statement = insert(budgets).values(project=project, budget=budget)
    await db.execute(
        statement.on_conflict_do_update(index_elements=["project"], set_={"budget": budget})
    )


async def reserve(
    db: Db, project: str, holder: str, month: date, used: Amount, reserved: Amount
) -> None:
    """`used` is the holder's running total, so a write that is repeated charges nothing twice."""
    amounts = asdict(used) | {f"reserved_{name}": value for name, value in asdict(reserved).items()}
    changes = amounts | {"renewed_at": sa.func.clock_timestamp()}
    key = {"project": project, "holder": holder}
    statement = insert(budget_reservations).values(**key, month=month, **changes)
    await db.execute(statement.on_conflict_do_update(index_elements=key, set_=changes))


async def retire(db: Db, project: str, holder: str) -> None:
    """Move a holder's usage into its month's total. No sum changes, and the table stays small."""
    statement = sa.text(
        """WITH retired AS (
               DELETE FROM budget_reservations WHERE project = :project AND holder = :holder
               RETURNING *
           )
           INSERT INTO model_usage AS u SELECT project, month, calls, tokens, cost FROM retired
           ON CONFLICT (project, month) DO UPDATE
           SET calls = u.calls + excluded.calls, tokens = u.tokens + excluded.tokens,
               cost = u.cost + excluded.cost"""
    )
    await db.execute(statement, {"project": project, "holder": holder})
