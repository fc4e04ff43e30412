"""Case Draftings: a model drafts Cases for a coverage gap, and someone adopts or discards each."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import MISSING, ConfigDict, Field

from app.domain.benchmarks.cases import Case, CaseContent
from app.domain.benchmarks.facets import FacetFilter, Facets, TopicGroup
from app.domain.errors import Invalid
from app.domain.evaluation.evaluations import StopReason
from app.domain.jobs import JobPayload
from app.domain.model import Json, Many, Model, Name, Ref, Slug, Text, View

DraftingState = Literal["queued", "running", "completed", "completed_with_errors", "failed"]
DraftStatus = Literal["proposed", "invalid", "adopted", "discarded"]


class Drafter(Model):
    provider: Slug
    """The name of a provider that the operator has configured."""
    model: Name
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)


class NewDrafting(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "gap": {"dimensions": {"language": ["de"]}, "topics": ["returns"]},
                    "pattern": "false-premise",
                    "count": 3,
                    "drafter": {"provider": "local", "model": "qwen3"},
                }
            ]
        }
    )

    gap: FacetFilter
    """The `facets` of a gap in a coverage report. The drafts rotate through a list's values."""
    pattern: Ref
    count: int = Field(5, ge=1, le=50)
    drafter: Drafter
    instructions: Text | None = None
    search: str | None = Field(None, min_length=1, max_length=1000)
    """The query that finds references to draft from. By default, the gap's words are used."""


class Sources(View):
    """What the model is shown. It is fixed when the drafting is requested."""

    pattern_id: str
    brief_id: str | None
    block_ids: list[str]
    facets: list[Facets]
    """The facets of each draft, in order."""
    meanings: dict[str, str]
    """The description of each facet value that the drafts have."""


class Drafting(View):
    id: str
    project: str
    request: NewDrafting
    sources: Sources
    state: DraftingState
    outcome: StopReason | None
    """How the drafting ended, or null while it is unfinished."""
    author: str
    created_at: datetime


class CaseDraft(View):
    id: str
    status: DraftStatus
    content: Case | None
    """The drafted Case, or null if the model's reply was unreadable."""
    fault: StopReason | None
    """Why the draft is invalid, if it is."""
    case_id: str | None
    """The id of the Case that the draft became when it was adopted."""
    decided_by: str | None


class DraftingDetail(Drafting):
    drafts: list[CaseDraft]


class AdoptedDraft(Model):
    id: Ref
    key: Name | None = None
    """An unused key for the new Case. The default is the draft's own key."""
    content: CaseContent | None = None
    """What to adopt in place of the drafted content."""
    reference: Json = MISSING
    """What to adopt in place of the drafted reference."""

    def applied_to(self, drafted: Case) -> Case:
        return drafted.but(
            key=self.key or drafted.key,
            content=self.content or drafted.content,
            reference=drafted.reference if self.reference is MISSING else self.reference,
        )


class DraftAdoption(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"drafts": [{"id": "draft_01", "key": "refund-18"}]}]}
    )

    drafts: Many[AdoptedDraft] = Field(min_length=1)
    note: Text | None = None


class DraftDiscarding(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"drafts": ["draft_01"]}]})

    drafts: Many[Ref] = Field(min_length=1)


class DraftCases(JobPayload):
    kind = "draft_cases"
    lane = "agent"


def plan_facets(new: NewDrafting, pattern: str, groups: Sequence[TopicGroup]) -> list[Facets]:
    """Choose facets for each draft that fall in the gap."""
    gap = new.gap
    if gap.patterns and pattern not in gap.patterns:
        message = f"Cases of Pattern {pattern!r} cannot fill this gap. Use {gap.patterns[0]!r}."
        raise Invalid.at("pattern", "outside_gap", message)
    grouped = [topic for g in groups if g.key in gap.topic_groups for topic in g.topics]
    if gap.topic_groups and not grouped:
        message = "No Topic is in these Topic Groups. Publish them with their Topics first."
        raise Invalid.at("gap.topic_groups", "unknown_key", message)
    in_group = set(grouped)
    shared = [topic for topic in gap.topics if topic in in_group]

    def facets(turn: int) -> Facets:
        def one(values: Sequence[str]) -> list[str]:
            return [values[turn % len(values)]] if values else []

        return Facets(
            dimensions={key: one(values) for key, values in gap.dimensions.items() if values},
            topics=one(shared) or one(gap.topics) + one(grouped),
            scenarios=one(gap.scenarios),
            patterns=[pattern],
        )

    return [facets(turn) for turn in range(new.count)]


def conclude(
    wanted: int, drafts: Sequence[CaseDraft], stop_reason: StopReason | None
) -> tuple[DraftingState, StopReason]:
    usable = sum(draft.status != "invalid" for draft in drafts)
    tally = f"{usable} of {wanted} Cases were drafted."
    if usable == wanted:
        return "completed", StopReason(code="drafted", message=f"{tally} Adopt or discard each.")
    cause = stop_reason or next(draft.fault for draft in drafts if draft.fault)
    outcome = cause.but(message=f"{tally} {cause.message}")
    return "completed_with_errors" if usable else "failed", outcome
