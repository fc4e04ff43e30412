"""Expert Contributions: a request to one expert, worked through Task by Task."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple, Self

from pydantic import ConfigDict, Field

from app.domain.access.actors import Actor
from app.domain.access.tokens import Expiry
from app.domain.errors import Conflict, NotFound
from app.domain.experts.tasks import MAX_CASES, ExpertTask, NewExpertTask, TaskState, TaskSummary
from app.domain.model import Many, Model, Name, Ref, Slug, Text, View
from app.domain.paging import Paging

ContributionState = Literal["open", "completed", "cancelled"]


class Recipient(Model):
    name: Name
    user: Ref | None = None
    """The key of a user, who can then answer with their own token."""


class Attachment(Model):
    name: Name
    text: Text


class Interviewer(Model):
    """The model that leads chat and interview Tasks."""

    provider: Slug
    model: Name
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)


class NewInvitation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    expires_at: Expiry | None = None
    """When the link stops working. The default is in 30 days."""


class NewContribution(NewInvitation):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "title": "Return windows",
                    "objective": "Settle what a good answer about returns must say.",
                    "recipient": {"name": "Returns specialist"},
                    "cases": ["refund-17"],
                    "tasks": [{"type": "case_review"}],
                }
            ]
        }
    )

    title: Name
    objective: Text
    recipient: Recipient
    cases: Many[Ref] = Field(default_factory=list, max_length=MAX_CASES)
    """The Cases to show the expert, by key or revision id."""
    attachments: Many[Attachment] = Field(default_factory=list, max_length=20)
    tasks: Many[NewExpertTask] = Field(min_length=1, max_length=50)
    """The Tasks, in the order they are done. A Checkpoint is added unless the last is one."""
    interviewer: Interviewer | None = None
    """The model for chat and interview Tasks. It is required only if there are any."""


class TaskAvailability(NamedTuple):
    is_recipient: bool
    ready_tasks: int
    reason: str


class Contribution(View):
    """A request to one expert. It holds nothing that a blind expert may not see."""

    id: str
    project: str
    benchmark: str
    title: str
    objective: str
    recipient: Recipient
    state: ContributionState
    archived: bool
    """Whether the Benchmark or Project is archived, in which case no answers are accepted."""
    task_count: int
    finished_tasks: int
    author: str
    created_at: datetime

    def is_for(self, actor: Actor) -> bool:
        if actor.contribution:
            return actor.contribution == self.id
        # A token narrowed to a role was not given the right to speak as its user.
        return actor.user is not None and actor.user == self.recipient.user and not actor.narrowed

    def require_reader(self, actor: Actor) -> None:
        """Refuse anyone but the recipient and the Project's members."""
        if not self.is_for(actor):
            actor.require("viewer", self.project, ("Contribution", self.id))

    def availability(self, actor: Actor) -> TaskAvailability:
        mine = self.is_for(actor)
        if self.state == "cancelled":
            why = "a manager cancelled this Contribution"
        elif self.state == "completed":
            why = "every Task is finished"
        elif self.archived:
            why = "the Benchmark or its Project is archived"
        elif not mine:
            why = f"only the recipient, {self.recipient.name}, can answer"
        else:
            ready = f"Task {self.finished_tasks + 1} of {self.task_count} is ready."
            return TaskAvailability(True, 1, ready)
        return TaskAvailability(mine, 0, f"No tasks available: {why}.")

    def task_number(self, task: str | int) -> int:
        if str(task) not in map(str, range(1, self.task_count + 1)):
            raise NotFound("Task", task)
        return int(task)

    def state_of(self, number: int) -> TaskState:
        if number <= self.finished_tasks:
            return "finished"
        if self.state == "cancelled":
            return "cancelled"
        return "ready" if number == self.finished_tasks + 1 else "waiting"

    def summarize(self, task: ExpertTask, answered: int) -> TaskSummary:
        state = self.state_of(task.number)
        return TaskSummary.of(
            task, state=state, answered=answered, answers_needed=task.answers_needed
        )

    def require_open(self) -> None:
        if self.state != "open":
            detail = f"This Contribution is {self.state}, so it can no longer change."
            raise Conflict(f"contribution_{self.state}", detail)

    def require_ready(self, number: int) -> None:
        self.require_open()
        if self.archived:
            detail = (
                "This Contribution's Benchmark or Project is archived. Ask a manager to restore it."
            )
            raise Conflict("archived", detail)
        if (state := self.state_of(number)) != "ready":
            detail = f"Task {number} is {state}. Task {self.finished_tasks + 1} is the one to do."
            raise Conflict(f"task_{state}", detail)

    def finish_task(self) -> Self:
        finished = self.finished_tasks + 1
        state: ContributionState = "completed" if finished == self.task_count else "open"
        return self.but(finished_tasks=finished, state=state)

    def cancel(self) -> Self:
        self.require_open()
        return self.but(state="cancelled")


class Invitation(View):
    token: str
    link: str
    """The URL to send to the recipient. It opens this Contribution and nothing else."""
    expires_at: datetime


class InvitedContribution(Contribution):
    invitation: Invitation | None
    """The recipient's link, which is shown once. It is null in an idempotent replay."""


class ContributionOverview(Contribution):
    """The expert's first screen."""

    attachments: list[Attachment]
    tasks: list[TaskSummary]
    is_recipient: bool
    next_task: int | None
    """The number of the Task that the caller can do now, if there is one."""
    reason: str
    """Which Task is ready, or why none is."""


class RecipientStatus(View):
    """Whether a Contribution's recipient is able to continue."""

    link: Literal["working", "expired", "revoked"]
    link_expires_at: datetime | None
    is_stuck: bool
    """Whether the model failed to reply in the Task that is ready."""

    def state_of(self, contribution: Contribution) -> str:
        """Return the Contribution's state or, if it is open, whatever blocks it."""
        if contribution.state != "open":
            return contribution.state
        if contribution.archived:
            return "archived"
        # A recipient who is a user needs no link.
        if self.link != "working" and not contribution.recipient.user:
            return f"link_{self.link}"
        return "interview_stuck" if self.is_stuck else "open"


class ContributionQuery(Paging):
    state: ContributionState | None = None


def name_pattern(candidates: Collection[str]) -> re.Pattern[str]:
    """Build a pattern for the candidates' names, except those short enough to be common words."""
    names = sorted((name for name in candidates if len(name) > 2), key=len, reverse=True)
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names)) or '(?!)'})(?!\w)", re.I)
