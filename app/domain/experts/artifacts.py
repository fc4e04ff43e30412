"""Artifacts: what a Contribution proposes, and the expert's confirmation of each."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from app.domain.errors import Conflict, Invalid
from app.domain.experts.tasks import MAX_CASES
from app.domain.model import Many, Model, Name, Ref, Text, View

ArtifactKind = Literal["policy", "rubric", "case", "observation"]
ArtifactState = Literal[
    "proposed", "confirmed", "withdrawn", "submitted", "accepted", "merged", "rejected"
]

MAX_ARTIFACTS = 500

_TAKES: dict[ArtifactKind, tuple[str, ...]] = {
    "policy": ("cases",),
    "rubric": ("cases", "policy", "unwanted", "critical"),
    "case": ("expected",),
    "observation": ("cases",),
}


class ArtifactDraft(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"kind": "policy", "text": "Always say how long a return may take."}]
        }
    )

    kind: ArtifactKind
    text: Text
    """A Policy's rule, a Rubric's yes-or-no criterion, a Case's input, or a gap in coverage."""
    cases: Many[Name] = Field(default_factory=list, max_length=MAX_CASES)
    """The keys of the Contribution's Cases that the artifact is limited to. Empty means all."""
    policy: Ref | None = None
    """For a Rubric, the id of the Policy artifact that it checks. A manager can supply it."""
    unwanted: bool = False
    """Whether a Rubric's criterion describes something that a response must not do."""
    critical: bool = False
    """Whether a response that fails this Rubric is worthless, whatever else it does."""
    expected: Text | None = None
    """What a good answer says, if the artifact is a Case."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if not self.text.strip():
            raise ValueError("`text` is blank")
        allowed = ("kind", "text", *_TAKES[self.kind])
        if stray := [name for name, value in self if value and name not in allowed]:
            raise ValueError(f"`{stray[0]}` does not go with the kind {self.kind!r}")
        return self

    @classmethod
    def fitted(cls, fields: Mapping[str, Any]) -> Self:
        """Build from a form or a reply that fills every field, keeping those of its kind."""
        takes = next((names for kind, names in _TAKES.items() if kind == fields.get("kind")), ())
        return cls.model_validate({n: fields[n] for n in ("kind", "text", *takes) if fields.get(n)})

    def require_known(self, cases: Collection[str], artifacts: Sequence["Artifact"]) -> None:
        if stray := [key for key in self.cases if key not in cases]:
            message = f"{stray[0]!r} is not one of this Contribution's Cases."
            raise Invalid.at("cases", "unknown_case", message)
        if self.policy and self.policy not in [policy.id for policy in policies_among(artifacts)]:
            message = "This is not one of the Contribution's Policies. Choose one, or leave it out."
            raise Invalid.at("policy", "unknown_policy", message)


class NewConfirmation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"decision": "confirm"}]})

    decision: Literal["confirm", "reject"]
    edited: ArtifactDraft | None = None
    """Confirm this wording in place of the proposed one."""
    note: Text | None = None

    @model_validator(mode="after")
    def _edits_only_to_confirm(self) -> Self:
        if self.edited and self.decision == "reject":
            raise ValueError("`edited` goes only with the decision 'confirm'")
        return self


class Confirmation(View):
    task: int
    """The number of the Checkpoint Task at which the decision was made."""
    decision: Literal["confirm", "reject"]
    edited: ArtifactDraft | None
    note: str | None
    author: str
    created_at: datetime


class Artifact(View):
    id: str
    contribution_id: str
    task: int
    """The number of the Task in which the artifact was proposed."""
    proposed_by: Literal["expert", "model"]
    state: ArtifactState
    """An artifact is `confirmed` or `withdrawn` by the expert, `submitted` when the Checkpoint is
    finished, and then `accepted`, `merged` or `rejected` by a manager."""
    proposal: ArtifactDraft
    """The artifact as it was first proposed."""
    current: ArtifactDraft
    """The artifact as the expert last worded it."""
    confirmations: list[Confirmation]
    """The expert's decisions, oldest first. The last is in force."""
    created_at: datetime

    def is_due_at(self, checkpoint: int) -> bool:
        if self.confirmations:
            return self.confirmations[-1].task == checkpoint
        return self.task <= checkpoint

    def require_same_kind(self, edited: ArtifactDraft | None) -> None:
        if edited and edited.kind != self.current.kind:
            message = f"This is a {self.current.kind}, and an edit cannot change its kind."
            raise Invalid.at("edited.kind", "different_kind", message)

    def require_submitted(self) -> None:
        if self.state in ("proposed", "confirmed"):
            detail = "The expert has not finished the Checkpoint for this artifact. Wait for that."
            raise Conflict("not_confirmed", detail)
        if self.state != "submitted":
            raise Conflict("already_decided", f"This artifact has already been {self.state}.")


def policies_among(artifacts: Sequence[Artifact]) -> list[Artifact]:
    """List the Policy artifacts that a proposed Rubric can belong to."""
    return [a for a in artifacts if a.current.kind == "policy" and a.state != "withdrawn"]
