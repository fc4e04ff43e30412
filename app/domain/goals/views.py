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
    """The starting Harness Version's measurements, on the development Cases it was run on."""
    events: list[GoalEvent]
    """The latest 200 events, oldest first."""


class CandidateReport(GoalCandidate):
    on_frontier: bool
    selected: bool
    """Whether this candidate was chosen for evaluation on the held-out Cases."""
    cases_measured: int
    measurements: list[Measurement]
    """The candidate's measurements on the development Cases that it has run. Likely failures run
    first, so a partial measurement is biased."""
    estimated_score: float | None
    """The estimate that guides the search, from the candidate's outcomes or else its parent's.
    Unknown outcomes are taken at their worst, so it is a lower bound and not a true score."""
    evaluations: int
    """How many evaluations the Session had used when the search last measured the candidate."""
    receipts: list[EvaluationReceipt]


class GoalResults(View):
    goal_id: str
    outcome: GoalOutcome | None
    claim: Claim | None
    receipts: list[EvaluationReceipt]
    """The Runs and result snapshots that the claim is based on."""
    outdated: bool
    """Whether a judgment behind the claim has since been corrected or retried."""
    frontier: list[CandidateReport]


class Evolution(View):
    goal_id: str
    target_score: float | None
    """The target for the candidates' `estimated_score`."""
    candidates: list[CandidateReport]
    """The candidates in order of creation, so a parent comes before its children."""


class GoalHarness(View):
    candidate: CandidateReport
    version: HarnessVersion


class GoalHarnesses(View):
    goal_id: str
    items: list[GoalHarness]
