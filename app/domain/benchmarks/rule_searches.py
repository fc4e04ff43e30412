"""Searching a Project's Policies and Rubrics."""

from typing import Literal

from app.domain.model import Name, Slug
from app.domain.paging import Paging


class RuleQuery(Paging):
    q: Name | None = None
    """Words that must all occur in the key, the wording or the check, in any letter case."""
    policy: Slug | None = None
    """List only the Rubrics that are under this Policy."""
    status: Literal["approved", "proposed", "retired"] | None = None
    """List each key's newest version of this status. A key that came back is not `retired`."""
