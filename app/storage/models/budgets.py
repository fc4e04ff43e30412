"""Budgets, and the model usage and reservations that count against them."""

from dataclasses import astuple
from datetime import date
from typing import NamedTuple

from app.domain.models.budgets import Amount, Budget, BudgetReport, Used
from app.storage.database import Db

# A reservation that is not renewed for this long counts as used, since its process may have sent
# those calls before it died. It counts against the budget either way, so no clock can free it.
_LAPSE_SECONDS = 5


class Balance(NamedTuple):
    report: BudgetReport
    reserved: Amount
    """By living processes, which may yet give it back."""


async def balance(db: Db, project: str, apart_from: str = "") -> Balance:
    """This month's figures, without those of the holder `apart_from`."""
    rows = await db.rows(
        """WITH today AS (
               SELECT date_trunc('month', clock_timestamp() AT TIME ZONE 'UTC')::date AS month
           ), held AS (
               SELECT * FROM budget_reservations JOIN today USING (month)
               WHERE project = $1 AND holder <> $2
           ), amounts (is_used, calls, tokens, cost) AS (
               SELECT true, calls, tokens, cost FROM model_usage JOIN today USING (month)
               WHERE project = $1
               UNION ALL SELECT true, calls, tokens, cost FROM held
               UNION ALL SELECT abs(extract(epoch FROM clock_timestamp() - renewed_at)) > $3::int,
                                reserved_calls, reserved_tokens, reserved_cost FROM held
               UNION ALL VALUES (false, 0, 0, 0), (true, 0, 0, 0)
           )
           SELECT sum(calls)::bigint AS calls, sum(tokens)::bigint AS tokens, sum(cost) AS cost,
                  (SELECT month FROM today), (SELECT budget FROM budgets WHERE project = $1)
           FROM amounts GROUP BY is_used ORDER BY is_used""",
        *(project, apart_from, _LAPSE_SECONDS),
    )
    reserved, used = rows
    budget = Budget.of(used["budget"] or {})
    report = BudgetReport(budget=budget, month=used["month"], used=Used.of(used))
    return Balance(report, Amount(*reserved[:3]))


async def report(db: Db, project: str) -> BudgetReport:
    return (await balance(db, project)).report


async def save(db: Db, project: str, budget: Budget) -> None:
    await db.execute(
        "INSERT INTO budgets VALUES ($1, $2) ON CONFLICT (project) DO UPDATE SET budget = $2",
        *(project, budget),
    )


async def lock(db: Db, project: str) -> None:
    await db.lock("budget", project)


async def reserve(
    db: Db, project: str, holder: str, month: date, used: Amount, reserved: Amount
) -> None:
    """`used` is the holder's running total, so a write that is repeated charges nothing twice."""
    await db.execute(
        """INSERT INTO budget_reservations
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, clock_timestamp())
           ON CONFLICT (project, holder) DO UPDATE
           SET calls = $4, tokens = $5, cost = $6, renewed_at = excluded.renewed_at,
               reserved_calls = $7, reserved_tokens = $8, reserved_cost = $9""",
        *(project, holder, month, *astuple(used), *astuple(reserved)),
    )


async def retire(db: Db, project: str, holder: str) -> None:
    """Move a holder's usage into its month's total. No sum changes, and the table stays small."""
    await db.execute(
        """WITH retired AS (
               DELETE FROM budget_reservations WHERE project = $1 AND holder = $2 RETURNING *
           )
           INSERT INTO model_usage AS u SELECT project, month, calls, tokens, cost FROM retired
           ON CONFLICT (project, month) DO UPDATE
           SET calls = u.calls + excluded.calls, tokens = u.tokens + excluded.tokens,
               cost = u.cost + excluded.cost""",
        *(project, holder),
    )
