"""A rule's scope and its other structured fields, in words."""

from typing import Any

from app.console import check_wording
from app.domain.benchmarks.facets import AppliesTo
from app.domain.checks.bases import BaseCheck

FACETS = {
    "dimensions": "Dimensions",
    "topics": "Topics",
    "topic_groups": "Topic Groups",
    "scenarios": "Scenarios",
    "patterns": "Patterns",
}


def scope_lines(scope: AppliesTo | None) -> list[str]:
    """List a scope's conditions, all of which a Case must meet."""
    scope = scope or AppliesTo()
    named = [
        (label, getattr(scope, name)) for name, label in FACETS.items() if name != "dimensions"
    ]
    conditions = [*scope.dimensions.items(), *named]
    lines = [f"{label}: {' or '.join(values)}" for label, values in conditions if values]
    if scope.cases is not None:
        lines.append(f"Cases: {', '.join(scope.cases)}" if scope.cases else "No Case")
    return lines or ["Every Case"]


def field_in_words(name: str, value: Any) -> str | None:
    """Write one of a rule's structured fields. Any other field gives None."""
    if isinstance(value, BaseCheck):
        return check_wording.in_words(value)
    if name == "applies_to":
        return "\n".join(scope_lines(value))
    if name in ("scale", "cites") and value:
        return "\n".join(f"{number}. {item}" for number, item in enumerate(value, 1))
    return None
