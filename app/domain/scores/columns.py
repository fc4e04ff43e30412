"""A column of results: a Run's counted Trials together, or one Trial on its own."""

from collections.abc import Hashable
from dataclasses import dataclass

from app.domain.model import View
from app.domain.runs.runs import Candidate, Run, RunSource
from app.domain.runs.trials import Trial
from app.domain.scores.scoring import Aggregation


class SnapshotRevision(View):
    trial_id: str
    revision: int


class ColumnHead(View):
    run_id: str
    trial_id: str | None
    """Set when the column is one Trial on its own."""
    candidate: Candidate
    source: RunSource
    used_for_score: bool
    planned_trials: int
    aggregation: Aggregation
    revision: int
    """The sum of its snapshots' revisions, which rises whenever an outcome changes."""
    snapshots: list[SnapshotRevision]


@dataclass(frozen=True)
class Column:
    run: Run
    trials: list[Trial]
    single: bool = False

    @property
    def id(self) -> str:
        return self.trials[0].id if self.single else self.run.id

    @property
    def planned_trials(self) -> int:
        return 1 if self.single else self.run.planned_trials

    @property
    def state(self) -> Hashable:
        """Changes whenever any of its scores could."""
        return self.id, *(trial.revision for trial in self.trials)

    @property
    def shown_state(self) -> Hashable:
        """Changes whenever its head or any of its scores could."""
        return self.state, self.run.used_for_score

    def head(self) -> ColumnHead:
        return ColumnHead(
            run_id=self.run.id,
            trial_id=self.id if self.single else None,
            candidate=self.run.candidate,
            source=self.run.source,
            used_for_score=self.run.used_for_score and not self.single,
            planned_trials=self.planned_trials,
            aggregation=self.run.aggregation,
            revision=sum(trial.revision for trial in self.trials),
            snapshots=[SnapshotRevision(trial_id=t.id, revision=t.revision) for t in self.trials],
        )
