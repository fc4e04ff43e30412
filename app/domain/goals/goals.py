"""Goals: the contract, the Improvement Session that works on it, and the Session's records."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_validator

from app.domain.agents.directions import Direction
from app.domain.evaluation.evaluations import StopReason
from app.domain.goals.criteria import Criterion, Measurement
from app.domain.harnesses.diffs import HarnessDiff
from app.domain.harnesses.harnesses import ModelChoice
from app.domain.harnesses.run_groups import Spent
from app.domain.jobs import JobPayload
from app.domain.model import FieldOf, Many, Model, Name, Ref, Text, View
from app.domain.models.providers import Spending
from app.domain.scores.assessments import Difference
from app.domain.scores.columns import SnapshotRevision
from app.domain.scores.scoring import Aggregation

SessionState = Literal["running", "waiting", "paused", "stopped", "completed"]
GoalOutcome = Literal["achieved", "not_achieved", "inconclusive"]
Purpose = Literal["start", "screen", "evaluate", "final"]
EventKind = Literal["activity", "concern", "question", "answer", "steering", "conclusion"]


class GoalTarget(Model):
    """The Cases that the Goal is about. A Case must match every list that is given."""

    case: Many[Ref] = Field(default_factory=list)
    dimension: Many[Name] = Field(default_factory=list)
    """Dimension values, written as in `language=de`."""
    topic: Many[Name] = Field(default_factory=list)
    topic_group: Many[Name] = Field(default_factory=list)
    scenario: Many[Name] = Field(default_factory=list)


class Proposer(ModelChoice):
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=10**7)


class Options(Model):
    """Values to try one at a time, which needs no proposing model."""

    models: list[ModelChoice] = Field(default_factory=list, max_length=20)
    """Models to try. They are also the only models that a proposer can change to."""
    temperatures: list[Annotated[float, Field(ge=0, le=2)]] = Field(
        default_factory=list, max_length=20
    )
    max_tokens: list[Annotated[int, Field(ge=1, le=10**7)]] = Field(
        default_factory=list, max_length=20
    )


class GoalSettings(Model):
    trials: int = Field(1, ge=1)
    aggregation: Aggregation = "mean"
    seed: int = Field(0, ge=0, le=2**32)
    held_out: float = Field(0.3, ge=0.1, le=0.9)
    """The share of the Cases that is kept for the final claim."""
    max_cases: int = Field(1000, ge=2, le=5000)
    """The most Cases to use. A larger target is sampled, using `seed`."""
    examples: int = Field(6, ge=1, le=50)
    """The number of failures that the proposer is shown at a time."""
    margin: float = Field(0.03, ge=0, le=1)
    """How far past a score's target the search aims, since held-out Cases tend to score lower."""
    patience: int = Field(5, ge=1, le=200)
    """The search ends after this many proposals in a row that gain nothing."""


class GoalBudget(Model):
    evaluations: int | None = Field(None, ge=1, le=10**7)
    """The most executions of one Case in one Trial, including the final ones. The default is enough
    for the final comparison and ten passes over the development Cases."""
    proposals: int = Field(20, ge=0, le=200)
    """The most calls to make to the proposing model."""


class Terms(Model):
    criteria: list[Criterion] = Field(min_length=1, max_length=10)
    constraints: list[Criterion] = Field(default_factory=list, max_length=10)
    """Further criteria that must hold. A candidate that breaks one leaves the frontier."""
    direction: Direction = "prompt_only"
    instructions: Text | None = None
    """Guidance for the proposer, which is stored and shown to it as written."""
    target: GoalTarget = Field(default_factory=GoalTarget)
    starting_run: Ref | None = None
    """A Run of the starting Harness to take first measurements from. By default one is made."""
    proposer: Proposer | None = None
    options: Options = Field(default_factory=Options)
    settings: GoalSettings = Field(default_factory=GoalSettings)
    budget: GoalBudget = Field(default_factory=GoalBudget)

    @property
    def demands(self) -> list[Criterion]:
        return [*self.criteria, *self.constraints]


class NewGoal(Terms):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "harness": "assistant@1",
                    "criteria": [{"policy": "accuracy", "at_least": 0.9}],
                    "proposer": {"provider": "local", "model": "large"},
                }
            ]
        }
    )

    harness: Ref
    """The starting Harness Version: its id, or `KEY@NUMBER`."""


class Contract(Terms, View):
    """A Goal's terms, which are fixed when it is created."""

    harness_id: str
    harness: str
    version_digest: str
    brief_id: str | None
    development_cases: int
    held_out_cases: int

    @property
    def evaluations(self) -> int:
        return self.budget.evaluations or 0

    @property
    def reserve(self) -> int:
        """The evaluations of the final comparison, which the search cannot spend."""
        return 2 * self.held_out_cases * self.settings.trials


class Claim(View):
    """A Goal's final result, from the one evaluation of the held-out Cases."""

    outcome: GoalOutcome
    candidate: int
    harness: str
    harness_id: str
    measurements: list[Measurement]
    starting_measurements: list[Measurement]
    """The starting Harness Version's measurements, on the same Cases."""
    comparison: Difference | None
    """The paired comparison on the first score criterion, or null if nothing beat the start."""
    evidence: list[str]
    """Sentences that explain the result and how far it can be trusted."""


class Launch(View):
    """The Run Group that a Session waits for."""

    run_group_id: str
    purpose: Purpose
    candidates: list[int]


class Session(View):
    id: str
    state: SessionState = "running"
    """A `waiting` Session needs an answer, and a `paused` one needs resuming. `completed` says only
    that the agent finished: see the Goal's `outcome`."""
    cause: StopReason | None = None
    question: str | None = None
    evaluations: int = 0
    """The number of executions launched so far, which count against the budget."""
    proposals: int = 0
    fruitless: int = 0
    """The number of proposals since the last one that gained anything."""
    search_ended: str | None = None
    """Why the search for candidates ended, or null while it goes on."""
    launch: Launch | None = None
    set_aside: list[str] = Field(default_factory=list)
    """The keys of Cases that the agent doubts. They are scored, but not shown to the proposer."""
    proposer_spent: Spent = Field(default_factory=Spent)
    harness_spent: Spent = Field(default_factory=Spent)

    @property
    def ended(self) -> bool:
        return self.state in ("stopped", "completed")


class Goal(View):
    id: str
    project: str
    benchmark: str
    version_id: str
    contract: Contract
    session: Session
    outcome: GoalOutcome | None
    """Whether the Goal was achieved, or null until the Session has ended."""
    claim: Claim | None
    author: str
    created_at: datetime

    def with_session(self, **changes: FieldOf[Session]) -> "Goal":
        return self.but(session=self.session.but(**changes))

    def after_launch(self, spent: Spent) -> "Goal":
        """Clear the finished launch, and add what its Run Group spent."""
        total = self.session.harness_spent.plus(Spending(**dict(spent)))
        return self.with_session(launch=None, harness_spent=total)


class GoalCandidate(View):
    number: int
    """The candidate's number in the Goal. The starting Harness Version is 0."""
    parent: int | None
    status: Literal["screening", "kept", "discarded", "rejected"]
    """A `discarded` candidate gained nothing in screening. A `rejected` one was never run."""
    reason: str | None = None
    summary: str
    harness_id: str | None = None
    harness: str | None = None
    digest: str | None = None
    """A digest of the candidate's Harness, which keeps a change from being tried twice."""
    diff: HarnessDiff | None = None
    """How the candidate's Harness differs from its parent's."""
    shown: list[str] = Field(default_factory=list)
    """The keys of the Cases that the proposer was shown when it proposed this candidate."""


class EvaluationReceipt(View):
    """The exact Run and result snapshots behind a measurement of a candidate."""

    candidate: int
    purpose: Purpose
    harness_id: str
    run_id: str
    snapshots: list[SnapshotRevision]
    cases: int
    unknown: int = 0
    """The number of Cases that failed to execute, or lack a result or a judgment."""
    score: float | None
    """The score over the Cases whose outcome is known."""
    created_at: datetime


class GoalEvent(View):
    id: int
    kind: EventKind
    text: str
    candidate: int | None
    author: str
    created_at: datetime


class NewMessage(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Keep the prompt short."}]})

    text: Annotated[Text, Field(max_length=10_000)]
    """The answer to the agent's open question or, if there is none, guidance for the agent."""

    @field_validator("text")
    @classmethod
    def _is_not_blank(cls, text: str) -> str:
        if text.isspace():
            raise ValueError("write a message; this is blank")
        return text


class AdvanceGoal(JobPayload):
    """Take one step of an Improvement Session. The job's subject is the Goal."""

    kind = "advance_goal"
    lane = "agent"
