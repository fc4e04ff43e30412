"""The events that webhooks carry. They hold ids, states and scores, and no Case or response."""

from datetime import UTC, datetime
from typing import Literal, get_args

from pydantic import Field

from app.domain.evaluation.evaluations import EvaluationState
from app.domain.experts.contributions import ContributionState
from app.domain.goals.goals import GoalOutcome, SessionState
from app.domain.harnesses.run_groups import GroupState
from app.domain.model import View
from app.domain.scores.summaries import Summary

EventType = Literal[
    "evaluation.finished",
    "run_group.finished",
    "goal.finished",
    "goal.paused",
    "proposal.created",
    "contribution.finished",
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)

# This keeps an event near the 20 kB that the specification recommends.
LISTED_PROPOSALS = 50


class EventData(View):
    project: str


class WorkData(EventData):
    version_id: str
    goal_id: str | None
    """The Goal that this is or belongs to. Its scores are left out, since Cases are held out."""
    cause: str | None
    """The code of what stopped the work, such as `budget_exceeded`."""


class EvaluationData(WorkData):
    run_id: str
    trial_id: str
    run_group_id: str | None
    candidate: str
    """The candidate's name."""
    revision: str | None
    """The candidate's revision."""
    state: EvaluationState
    attempt: int
    """The evaluation's attempt. A retry ends with an event of its own."""
    summary: Summary | None
    """This Trial's score, bounds and counts. It is null for a Goal's, or after `job_abandoned`."""


class ScoredRun(View):
    run_id: str
    harness_id: str
    harness: str
    summary: Summary | None
    """The Run's score, bounds and counts. It is null for a Goal's, or after `job_abandoned`."""


class RunGroupData(WorkData):
    run_group_id: str
    state: GroupState
    runs: list[ScoredRun]


class GoalData(WorkData):
    state: SessionState
    outcome: GoalOutcome | None
    harness_id: str | None
    """The Harness Version that the Goal's claim is about, if it has made one."""


class ProposedItem(View):
    id: str
    key: str
    number: int


class ProposalData(EventData):
    kind: str
    """The kind of asset, as it is named in paths: `policies` or `rubrics`."""
    author: str
    count: int
    proposals: list[ProposedItem]
    """The first 50 of the proposals."""


class ContributionData(EventData):
    benchmark: str
    contribution_id: str
    state: ContributionState


class PingData(EventData):
    webhook_id: str


class Event(View):
    type: str
    timestamp: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When it happened, which may be long before it is delivered."""
    data: EventData


class EvaluationFinished(Event):
    """A Trial's evaluation has completed, failed or been cancelled."""

    type: Literal["evaluation.finished"] = "evaluation.finished"
    data: EvaluationData


class RunGroupFinished(Event):
    """A Run Group has stopped, or it has completed or been cancelled and has been evaluated."""

    type: Literal["run_group.finished"] = "run_group.finished"
    data: RunGroupData


class GoalFinished(Event):
    """A Goal has completed, or has been stopped for good."""

    type: Literal["goal.finished"] = "goal.finished"
    data: GoalData


class GoalPaused(Event):
    """A Goal waits for an answer, or has paused and must be resumed."""

    type: Literal["goal.paused"] = "goal.paused"
    data: GoalData


class ProposalCreated(Event):
    """Policies or Rubrics have been proposed, and await a manager's approval."""

    type: Literal["proposal.created"] = "proposal.created"
    data: ProposalData


class ContributionFinished(Event):
    """An expert has completed a Contribution, or a manager has cancelled it."""

    type: Literal["contribution.finished"] = "contribution.finished"
    data: ContributionData


class WebhookTested(Event):
    """A manager has asked for a test. It is sent whichever events the webhook takes."""

    type: Literal["webhook.test"] = "webhook.test"
    data: PingData


EVENTS: dict[str, type[Event]] = {
    event.model_fields["type"].default: event for event in Event.__subclasses__()
}
