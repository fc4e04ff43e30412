"""A Project's monthly allowance of model calls, and what it has used."""

from datetime import date

from pydantic import ConfigDict

from app.domain.model import Count, Model, Quantity, View
from app.domain.models.providers import Blocked, Spending


class Budget(Model):
    """For each calendar month, in UTC. Null means no limit."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"tokens": 50_000_000}]})

    calls: Count | None = None
    tokens: Count | None = None
    cost: Quantity | None = None


class Used(View):
    calls: int = 0
    tokens: int = 0
    cost: float = 0
    """Of the calls to models that have prices."""


class BudgetReport(View):
    budget: Budget
    month: date
    used: Used

    def require_room(self, more: Spending) -> None:
        """Refuse work that would pass the budget."""
        if more.calls and more.cost is None and self.budget.cost is not None:
            raise Blocked(
                "cost_unknown",
                "The Project has a cost budget, but this model has no prices. "
                "Ask the operator to set them, or limit calls or tokens instead.",
            )
        needs = {
            "calls": more.calls,
            "tokens": more.input_tokens + more.output_tokens,
            "cost": more.cost or 0,
        }
        for measure, needed in needs.items():
            limit, used = getattr(self.budget, measure), getattr(self.used, measure)
            if more.calls and limit is not None and used + needed > limit:
                raise Blocked(
                    "budget_exceeded",
                    f"The Project's monthly budget of {measure} is {limit:,}, of which "
                    f"{round(used, 6):,} is used, and this needs about {round(needed, 6):,}. "
                    "Raise the budget, then retry.",
                )
