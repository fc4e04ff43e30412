"""Proposals that await a manager's approval, and those already decided."""

from datetime import datetime

from app.domain.assets import Decision, Provenance
from app.domain.model import Json, View


class Proposal(View):
    id: str
    kind: str
    """The kind of asset, as it is named in paths, such as `policies` or `rubrics`."""
    key: str
    number: int
    content: dict[str, Json]
    """The proposed content, without the fields that have their default values."""
    in_force_id: str | None
    """The id of the approved version that this proposal would replace."""
    outdated: bool
    """Whether a newer version has been approved since, so that this can only be rejected."""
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
