"""The ways to read a Goal: itself, its results, its evolution and its Harnesses."""

from app.domain.goals.criteria import Measurement
from app.domain.goals.goals import (
    Claim,
    EvaluationReceipt,
    Goal,
    GoalCandidate,
    GoalEvent,
    GoalOutcome,
)
from app.domain.harnesses.harnesses import HarnessVersion
from app.domain.model import View


class GoalReport(Goal):
    starting_measurements: list[Measurement]
    """On the development Cases that the starting Version has been run on."""
    events: list[GoalEvent]
    """The latest 200, oldest first."""


class CandidateReport(GoalCandidate):
    on_frontier: bool
    selected: bool
    """It is the one that was taken to the held-out Cases."""
    cases_measured: int
    measurements: list[Measurement]
    """On its own development Cases. Failures are tried first, so a part is no fair sample."""
    estimated_score: float | None
    """What the search goes by: its own outcomes, and its parent's where it has none.

    An unknown outcome is taken at its worst, so this is a lower bound and no score.
    """
    evaluations: int
    """That the Session had used when it was last measured in the search."""
    receipts: list[EvaluationReceipt]


class GoalResults(View):
    goal_id: str
    outcome: GoalOutcome | None
    claim: Claim | None
    receipts: list[EvaluationReceipt]
    """Of the claim."""
    outdated: bool
    """A judgment behind the claim has been corrected or retried since it was made."""
    frontier: list[CandidateReport]


class Evolution(View):
    goal_id: str
    target_score: float | None
    """What `estimated_score` is to reach."""
    candidates: list[CandidateReport]
    """In the order that they were made, so a parent comes before its children."""


class GoalHarness(View):
    candidate: CandidateReport
    version: HarnessVersion


class GoalHarnesses(View):
    goal_id: str
    items: list[GoalHarness]
