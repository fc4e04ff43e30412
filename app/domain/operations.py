"""What an admin sees of the instance's work: its providers, and the work that has stopped."""

from datetime import datetime

from pydantic import Field

from app.domain.evaluation.evaluations import StopReason
from app.domain.jobs import AttemptOutcome, Lane
from app.domain.model import Ref, View
from app.domain.models.providers import ProviderInfo
from app.domain.paging import Paging

# The key is the prefix of the subject's id.
_ADVICE = {
    "trial": "Retry the Trial's evaluation. Its verdicts so far are kept.",
    "rungroup": "Resume the Run Group. Its results so far are kept.",
    "goal": "Resume the Goal.",
    "dfg": "Draft Cases for the gap again.",
    "ctb": "The expert can ask the interviewer to reply again.",
    "webhook": "Redeliver the event from the webhook's history.",
}


class ProviderState(ProviderInfo):
    host: str | None
    """The host and port of its `base_url`, or null for the default of its kind."""
    has_credentials: bool
    calling_processes: int
    """The processes that are calling it. A killed one is counted until another calls."""
    is_rate_limited: bool
    """Whether a process is waiting out the provider's rate limit."""


class StoppedEvaluation(View):
    trial_id: str = Field(validation_alias="id")
    project: str
    cause: StopReason
    submitted_at: datetime = Field(validation_alias="completed_at")


class FailedJob(View):
    id: int
    kind: str
    lane: Lane
    project: str
    subject: str
    """The id of what the job worked on, such as a Trial."""
    failed_at: datetime
    last_error: str | None
    advice: str
    """What to do once the cause is put right. The job itself never runs again."""


class JobAttempt(View):
    job_id: int
    kind: str
    project: str
    subject: str
    attempt: int
    started_at: datetime | None
    ended_at: datetime
    outcome: AttemptOutcome
    error: str | None


class AttemptQuery(Paging):
    subject: Ref | None = None
    """List only the attempts at the jobs of this Trial, Run Group, Goal or the like."""


def advice_for(subject: str) -> str:
    return _ADVICE.get(subject.partition("_")[0], "Start the work again from its own page.")
