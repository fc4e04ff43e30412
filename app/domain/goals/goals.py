"""Goals: the contract, the Improvement Session that works on it, and what that leaves behind."""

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
from app.domain.model import Many, Model, Name, Ref, Text, View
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
    """As `language=de`."""
    topic: Many[Name] = Field(default_factory=list)
    topic_group: Many[Name] = Field(default_factory=list)
    scenario: Many[Name] = Field(default_factory=list)


class Proposer(ModelChoice):
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=10**7)


class Options(Model):
    """Values to try one at a time, which needs no proposing model."""

    models: list[ModelChoice] = Field(default_factory=list, max_length=20)
    """These are also the only models that a proposer can change to."""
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
    """Of a larger target, a seeded sample of this many is used."""
    examples: int = Field(6, ge=1, le=50)
    """Failures that the proposer reads at a time."""
    margin: float = Field(0.03, ge=0, le=1)
    """How far past a score's target the search aims, since held-out Cases tend to score lower."""
    patience: int = Field(5, ge=1, le=200)
    """The search ends after this many proposals in a row that gain nothing."""


class GoalBudget(Model):
    evaluations: int | None = Field(None, ge=1, le=10**7)
    """Executions of one Case in one Trial, the final ones included. The default is enough for
    the final comparison and ten passes over the development Cases."""
    proposals: int = Field(20, ge=0, le=200)
    """Calls to the proposing model."""


class Terms(Model):
    criteria: list[Criterion] = Field(min_length=1, max_length=10)
    constraints: list[Criterion] = Field(default_factory=list, max_length=10)
    """These must hold too, and a candidate that breaks one leaves the frontier."""
    direction: Direction = "prompt_only"
    instructions: Text | None = None
    """Kept, and shown to the proposer, as written."""
    target: GoalTarget = Field(default_factory=GoalTarget)
    starting_run: Ref | None = None
    """A Run of the starting Version to take the first measurements from. Else one is made."""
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
    """Fixed when the Goal is created."""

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
    """What the held-out Cases showed, the one time that they were looked at."""

    outcome: GoalOutcome
    candidate: int
    harness: str
    harness_id: str
    measurements: list[Measurement]
    starting_measurements: list[Measurement]
    """Of the starting Version, on the same Cases."""
    comparison: Difference | None
    """Paired, on the first score among the criteria. Null if no candidate beat the start."""
    evidence: list[str]
    """What the result is worth, in sentences."""


class Launch(View):
    """The Run Group that a Session waits for."""

    run_group_id: str
    purpose: Purpose
    candidates: list[int]


class Session(View):
    id: str
    state: SessionState = "running"
    """`waiting` needs an answer, and `paused` a resumption. `completed` says only that the agent
    finished: see the Goal's `outcome`."""
    cause: StopReason | None = None
    question: str | None = None
    evaluations: int = 0
    """Launched so far, against the budget."""
    proposals: int = 0
    fruitless: int = 0
    """Proposals since the last that gained anything."""
    search_ended: str | None = None
    """Why no more candidates are made."""
    launch: Launch | None = None
    set_aside: list[str] = Field(default_factory=list)
    """Keys of Cases that the agent doubts. They still count, but it no longer fits to them."""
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
    """Null until the Session has ended."""
    claim: Claim | None
    author: str
    created_at: datetime

    def with_session(self, **changes: object) -> "Goal":
        return self.but(session=self.session.but(**changes))

    def after_launch(self, spent: Spent) -> "Goal":
        """Once it is done with its Run Group, which spent this much."""
        total = self.session.harness_spent.plus(Spending(**dict(spent)))
        return self.with_session(launch=None, harness_spent=total)


class GoalCandidate(View):
    number: int
    """0 is the starting Version."""
    parent: int | None
    status: Literal["screening", "kept", "discarded", "rejected"]
    """`discarded` gained nothing on its screen. `rejected` was never saved or run."""
    reason: str | None = None
    summary: str
    harness_id: str | None = None
    harness: str | None = None
    digest: str | None = None
    """Of its parts, so that no change is tried twice."""
    diff: HarnessDiff | None = None
    """From its parent."""
    shown: list[str] = Field(default_factory=list)
    """Keys of the Cases that the proposer read for it."""


class EvaluationReceipt(View):
    """Ties what was measured of a candidate to an exact Run and result snapshot."""

    candidate: int
    purpose: Purpose
    harness_id: str
    run_id: str
    snapshots: list[SnapshotRevision]
    cases: int
    unknown: int = 0
    """Those of its Cases that failed to execute, or lack a result or a judgment."""
    score: float | None
    """Over the others."""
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
    """The answer to the open question if there is one, and otherwise steering."""

    @field_validator("text")
    @classmethod
    def _is_not_blank(cls, text: str) -> str:
        if text.isspace():
            raise ValueError("write a message; this is blank")
        return text


class AdvanceGoal(JobPayload):
    """One step of a Session. Its subject is the Goal."""

    kind = "advance_goal"
    lane = "agent"
