"""Asking which Cases a rule would apply to, before it is published."""

from pydantic import ConfigDict

from app.domain.benchmarks.facets import AppliesTo
from app.domain.model import Model, Slug, View


class ScopeDraft(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"applies_to": {"topics": ["returns"]}}]}
    )

    applies_to: AppliesTo | None = None
    policy: Slug | None = None
    """The key of a Rubric's Policy, whose own scope narrows the Rubric's."""


class CaseExample(View):
    key: str
    excerpt: str
    """The start of the Case's input, as one line."""


class ScopePreview(View):
    total: int
    """The number of Cases in force in the Project."""
    count: int
    outside_policy: int
    """The number of further Cases that match `applies_to`, but not the Policy's scope."""
    examples: list[CaseExample]
    """Up to five of the Cases that the rule applies to."""
    near_misses: list[str]
    """Up to ten names in the scope that look misspelt, each in a sentence."""
    unknown_cases: list[str]
    """Up to ten keys in the scope that no Case in force has."""
