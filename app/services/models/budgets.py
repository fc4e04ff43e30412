"""A Project's budget for model calls."""

from app.domain.errors import Invalid
from app.domain.models.budgets import Budget, BudgetReport
from app.domain.models.providers import Blocked, ProviderInfo, Spending
from app.domain.paging import Page, Paging
from app.services.runtime import Caller, Tx
from app.storage.models import budgets


async def set_budget(tx: Tx, project: str, budget: Budget) -> BudgetReport:
    await budgets.save(tx, project, budget)
    await tx.audit(project, "budget.set", project, **dict(budget))
    return await budgets.report(tx, project)


def list_providers(caller: Caller, project: str, paging: Paging) -> Page[ProviderInfo]:
    return Page.cut(caller.runtime.gateway.describe(), paging)


def require_provider(tx: Tx, provider: str, location: str) -> None:
    """Refuse a request whose field at `location` names a provider that is not configured."""
    try:
        tx.runtime.gateway.settings_of(provider)
    except Blocked as blocked:
        raise Invalid.at(location, blocked.stop_reason.code, str(blocked)) from None


async def require_room(tx: Tx, project: str, provider: str, model: str, calls: int = 1) -> None:
    """Raise Blocked for work that is sure not to fit. It reserves nothing: each call does that."""
    is_priced = model in tx.runtime.gateway.settings_of(provider).prices
    least = Spending(calls, input_tokens=calls, cost=1e-9 if is_priced else None)
    (await budgets.report(tx, project)).require_room(least)
