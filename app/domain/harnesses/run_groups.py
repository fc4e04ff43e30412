"""Run Groups: Harness Versions launched together against one Benchmark Version."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from app.domain.evaluation.evaluations import StopReason
from app.domain.jobs import JobPayload
from app.domain.model import Model, Ref, View
from app.domain.models.providers import Spending
from app.domain.paging import Paging
from app.domain.runs.trials import Trial
from app.domain.scores.scoring import Aggregation

GroupState = Literal["running", "evaluating", "completed", "stopped", "cancelled"]


class LaunchPlan(Model):
    trials: int = Field(1, ge=1)
    """How many times each Case is executed."""
    aggregation: Aggregation = "mean"
    use_for_score: bool = False
    """Make each Run its Harness Version's representative. Only a manager can."""


class NewRunGroup(LaunchPlan):
    model_config = ConfigDict(json_schema_extra={"examples": [{"harnesses": ["assistant@1"]}]})

    harnesses: list[Ref] = Field(min_length=1, max_length=20)
    """The active Harness Versions to run, each by id or as `KEY@NUMBER`."""


class RunGroupQuery(Paging):
    from_goal: bool | None = None
    """If true, list only Run Groups that Goals launched. If false, list only the others."""


class GroupedRun(View):
    """One Harness Version's Run."""

    run_id: str
    harness_id: str
    harness: str
    """The Harness Version's name, as `KEY@NUMBER`."""
    tools: dict[str, str]
    """The id of each tool's pinned version, by the tool's key."""


class Spent(View):
    """The usage and cost of a set of model calls. The judge's calls are not included."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """The cost of the calls, or null if none had a price."""

    def plus(self, more: Spending) -> "Spent":
        total = Spending(**dict(self))
        total.add(more)
        return Spent.of(vars(total))


class RunGroup(View):
    id: str
    project: str
    version_id: str
    state: GroupState
    """A `stopped` group can be resumed. Its `cause` is no fault of a candidate."""
    cause: StopReason | None
    members: list[GroupedRun]
    case_count: int
    """The number of Cases that each Trial executes."""
    spent: Spent
    origin: dict[str, str]
    author: str
    created_at: datetime


class ExecutionProgress(View):
    """Counts of executions, each of which is one Case in one Trial."""

    total: int
    finished: int
    failed: int
    """How many of the finished executions failed."""


class RunGroupReport(RunGroup):
    progress: ExecutionProgress
    trials: list[Trial]

    @property
    def ended(self) -> bool:
        return self.state not in ("running", "evaluating")

    @property
    def settled(self) -> bool:
        """Whether it is final. A stopped group may resume, and a cancelled one is evaluated."""
        judging = any(trial.evaluation and not trial.evaluation.ended for trial in self.trials)
        return self.state in ("completed", "cancelled") and not judging

    @classmethod
    def on(cls, group: RunGroup, trials: list[Trial]) -> "RunGroupReport":
        progress = ExecutionProgress(
            total=group.case_count * len(trials),
            finished=sum(trial.counts.submitted for trial in trials),
            failed=sum(trial.counts.failed for trial in trials),
        )
        judged = all(trial.is_evaluated for trial in trials)
        state = "evaluating" if group.state == "completed" and not judged else group.state
        return cls(**dict(group.but(state=state)), progress=progress, trials=trials)


class ExecuteCases(JobPayload):
    """Execute these positions' Cases that lack a result. The job's subject is the Run Group."""

    kind = "execute_cases"
    lane = "harness"

    trial_id: str
    positions: list[int]
