"""What awaits a manager's approval, and what has had their decision."""

from datetime import datetime

from app.domain.assets import Decision, Provenance
from app.domain.model import Json, View


class Proposal(View):
    id: str
    kind: str
    """As in its routes, such as `policies` or `rubrics`."""
    key: str
    number: int
    content: dict[str, Json]
    """Without the fields that have their defaults."""
    in_force_id: str | None
    """The approved version that it would replace."""
    outdated: bool
    """A newer version was approved since, so this one can only be rejected."""
    author: str
    created_at: datetime
    provenance: Provenance


class DecidedProposal(View):
    kind: str
    key: str
    number: int
    content: dict[str, Json]
    author: str
    decision: Decision
