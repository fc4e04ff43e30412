"""A Project's budget for model calls."""

from app.domain.models.budgets import Budget, BudgetReport
from app.domain.models.providers import ProviderInfo
from app.domain.paging import Page, Paging
from app.services.runtime import Caller, Tx
from app.storage import budgets


async def get_budget(tx: Tx, project: str) -> BudgetReport:
    tx.actor.require("viewer", project)
    return await budgets.report(tx, project)


async def set_budget(tx: Tx, project: str, budget: Budget) -> BudgetReport:
    tx.actor.require("manager", project)
    await budgets.save(tx, project, budget)
    await tx.audit(project, "budget.set", project, **dict(budget))
    return await budgets.report(tx, project)


def list_providers(caller: Caller, project: str, paging: Paging) -> Page[ProviderInfo]:
    caller.actor.require("viewer", project)
    return Page.cut(caller.runtime.gateway.describe(), paging)


async def require_room(tx: Tx, project: str, provider: str, model: str, calls: int = 1) -> None:
    """Raise Blocked unless the provider is configured and the budget has something left."""
    least = tx.runtime.gateway.least_spending(provider, model, calls)
    (await budgets.report(tx, project)).require_room(least)
