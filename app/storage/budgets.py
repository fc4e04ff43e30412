"""Budgets, and the model usage that counts against them."""

from app.domain.models.budgets import Budget, BudgetReport, Used
from app.domain.models.providers import Spending
from app.storage.database import Db

_MONTH = "date_trunc('month', now() AT TIME ZONE 'UTC')::date"


async def report(db: Db, project: str) -> BudgetReport:
    row = await db.one(
        f"""SELECT (SELECT budget FROM budgets WHERE project = $1), {_MONTH} AS month,
                   (SELECT to_json(u) FROM model_usage u
                    WHERE project = $1 AND month = {_MONTH}) AS used""",
        project,
    )
    budget, used = Budget.of(row["budget"] or {}), Used.of(row["used"] or {})
    return BudgetReport(budget=budget, month=row["month"], used=used)


async def save(db: Db, project: str, budget: Budget) -> None:
    await db.execute(
        "INSERT INTO budgets VALUES ($1, $2) ON CONFLICT (project) DO UPDATE SET budget = $2",
        *(project, budget),
    )


async def charge(db: Db, project: str, spending: Spending) -> None:
    if spending.calls:
        await db.execute(
            f"""INSERT INTO model_usage AS u VALUES ($1, {_MONTH}, $2, $3, $4)
                ON CONFLICT (project, month) DO UPDATE
                SET calls = u.calls + $2, tokens = u.tokens + $3, cost = u.cost + $4""",
            *(project, spending.calls, spending.input_tokens + spending.output_tokens),
            spending.cost or 0,
        )
