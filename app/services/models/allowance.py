"""Model calls on behalf of Harnesses, held to their Project's budget."""

from collections.abc import Callable
from typing import Any

from app.domain.models.budgets import BudgetReport
from app.domain.models.providers import Chat, Spending
from app.services.models.gateway import Gateway


class Allowance:
    """Counts calls against the budget as it was last read, so that no call waits for a query."""

    def __init__(self, gateway: Gateway, report: BudgetReport) -> None:
        self._gateway, self._in_flight = gateway, 0
        self.report = report
        self.uncharged = Spending()

    async def ask(self, chat: Chat, read: Callable[[str], Any], spending: Spending) -> Any:
        """As `Gateway.ask`. Raises Blocked when the budget has no room for the call."""
        needed = self._gateway.least_spending(chat.provider, chat.model, self._in_flight + 1)
        needed.add(self.uncharged)
        self.report.require_room(needed)
        this_call = Spending()
        self._in_flight += 1
        try:
            return await self._gateway.ask(chat, read, this_call)
        finally:
            self._in_flight -= 1
            self.uncharged.add(this_call)
            spending.add(this_call)

    def take(self) -> Spending:
        """What has been spent since the last time, for the caller to charge."""
        taken, self.uncharged = self.uncharged, Spending()
        self.report = self.report.but(
            used=self.report.used.but(
                calls=self.report.used.calls + taken.calls,
                tokens=self.report.used.tokens + taken.input_tokens + taken.output_tokens,
                cost=self.report.used.cost + (taken.cost or 0),
            )
        )
        return taken
