"""Facets and requirements in words. The functions in `FILTERS` are filters in the templates."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from app.console.case_wording import input_in_words
from app.domain.benchmarks.facets import FacetFilter, Facets, TopicGroup
from app.domain.coverage.ontology import Dimension, Pattern, Value
from app.domain.coverage.stories import Requirement, Story
from app.domain.plurals import counted

# The lists of these kinds are written an item a line, where JSON would be hard to read.
LISTING = (Dimension, TopicGroup, Pattern, Story)


def axis_name(axis: str) -> str:
    """Name a facet as `for_each` gives it: a Dimension by its key, and others by their kind."""
    kind, _, dimension = axis.partition(":")
    return dimension or kind.replace("_", " ").title()


def by_axis(facets: Facets) -> dict[str, list[str]]:
    """List the values under each facet's name in `for_each`."""
    found = {f"dimension:{key}": values for key, values in facets.dimensions.items() if values}
    others = FacetFilter.of(facets, dimensions={}).facet_conditions()
    return {kind: list(values) for kind, values in others} | found


def share_percent(share: float | None) -> str:
    """Write a share with every digit, so that a form gives the same number back."""
    return "" if share is None else format((Decimal(str(share)) * 100).normalize(), "f")


def demand(requirement: Requirement) -> str:
    least = [counted(requirement.min_cases, "Case")]
    if requirement.min_share:
        least[requirement.min_cases > 1 :] = [
            f"{share_percent(requirement.min_share)}% of all Cases"
        ]
    words = [f"At least {' and '.join(least)}"]
    if requirement.for_each:
        words.append(f"for each {' and '.join(map(axis_name, requirement.for_each))}")
    if conditions := by_axis(requirement.where).items():
        each = (f"{axis_name(axis)} is {' or '.join(values)}" for axis, values in conditions)
        words.append(f"where {' and '.join(each)}")
    return " ".join(words)


def in_words(item: Any) -> str:
    if isinstance(item, Value):
        line = f"{item.value} (within {item.parent})" if item.parent else item.value
    elif isinstance(item, Requirement):
        line = f"{item.key}: {demand(item)}"
    else:
        return input_in_words(item)
    return f"{line} \N{EM DASH} {item.description}" if item.description else line


FILTERS: list[Callable[..., Any]] = [axis_name, by_axis, share_percent, demand]
