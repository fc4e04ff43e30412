"""What an audit is asked, and what it answers."""

import hashlib
import heapq
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from app.domain.experts.agreement import AgreementQuery
from app.domain.experts.contributions import Invitation, NewInvitation, Recipient
from app.domain.experts.labels import LabelOrigin
from app.domain.model import Many, Model, Name, Ref, Text, View
from app.domain.paging import Page

MAX_SIZE = 10_000
# JavaScript reads larger integers inexactly.
MAX_SEED = 2**53 - 1


class NewReview(NewInvitation):
    """A blind case review of an audit's sample."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"recipient": {"name": "Returns specialist"}}]}
    )

    recipient: Recipient
    title: Name = "Spot check"
    objective: Text = "These examples were drawn at random. Please judge every one of them."
    review_screen: Ref | None = None
    """The Review Screen, by key or version id."""
    unlabelled_only: bool = False
    """Leave out the Cases that have all their labels, as after extending a sample."""


class NewAudit(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"size": 100, "review": {"recipient": {"name": "Returns specialist"}}}]
        }
    )

    size: int = Field(ge=1, le=MAX_SIZE)
    """How many Cases to draw. If the Trial has no more than this, all of them are taken."""
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    """The same seed draws the same Cases, and a larger `size` adds to them. An audit that was
    given a seed never passes a gate, but holds one back if it shows the minimum to be missed."""
    baseline: Ref | None = None
    """The id of a Trial, or of a Run for its first Trial, to audit on the same Cases."""
    checks: Many[Ref] = Field(default_factory=list, max_length=1000)
    """Keys of Rubrics with a check that are to be labelled too. The other checks stand."""
    review: NewReview | None = None
    """Ask an expert to label the sample. This takes a manager."""


class Audit(View):
    """A recorded random sample of a Trial's Cases."""

    id: str
    project: str
    version_id: str
    trial_id: str
    baseline_trial_id: str | None
    size: int
    seed: int
    seed_given: bool
    """Whether the author chose the seed, and so could have chosen the Cases."""
    gates: bool
    """Whether a gate reads this audit: it is the Trial's first that was drawn without a seed."""
    rubrics: list[str]
    """The keys of the Rubrics to label."""
    author: str
    created_at: datetime


class AuditQuery(AgreementQuery):
    width: float = Field(0.1, gt=0, le=2)
    """The wanted width of the intervals, for `more_labels`. 0.1 is five points either way."""
    baseline: Ref | None = None
    """The id of a Trial or a Run to compare with, in place of the audit's own baseline."""


class AuditEstimate(View):
    judge_score: float | None
    """The score by the original judgments, without any correction."""
    estimate: float | None
    """The score that the labellers would give. It is null until a sampled Case is labelled."""
    interval: tuple[float, float] | None
    """The 95% interval of the labellers' score over all Cases, however the unknowns fell."""
    weight: float | None
    """How far the estimate leans on the judge, from 0 to 1."""
    sampled: int
    labelled: int
    """The number of sampled Cases with every label. The others are unknown."""
    more_labels: int | None
    """About how many more Cases must be labelled to reach `width`, the unknown ones first. It is
    null if labels cannot reach it, because too many Cases lack a response."""


class RubricEstimate(AuditEstimate):
    rubric: str


class AuditDifference(AuditEstimate):
    """The same figures for the Trial's score less the baseline's."""

    baseline_trial_id: str
    verdict: Literal["better", "worse", "inconclusive"]
    """Whether the whole interval lies above or below zero."""


class SampledCase(View):
    key: str
    case_id: str
    labelled: bool


class AuditReport(Audit, AuditEstimate, Page[RubricEstimate]):
    """What the labellers would say of the whole Trial. The items are the Rubrics, in key order."""

    width: float
    difference: AuditDifference | None
    cases: list[SampledCase]
    """The sample, in the order in which it was drawn."""
    sources: list[LabelOrigin]
    """Where the labels on the sample came from."""
    reviews: list[str]
    """The ids of the Contributions that were asked to label the sample."""


class DrawnAudit(AuditReport):
    invitation: Invitation | None
    """The link to the review, which is shown once. It is null without one, and in a replay."""


def draw(keys: Sequence[str], positions: Iterable[int], size: int, seed: int) -> list[int]:
    """Rank Cases by a digest, which anyone can repeat and no library's release can change."""
    return heapq.nsmallest(
        size, positions, key=lambda at: hashlib.sha256(f"{seed}:{keys[at]}".encode()).digest()
    )
