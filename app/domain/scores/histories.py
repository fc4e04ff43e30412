"""Scores in order of time, across a Benchmark's Versions."""

from pydantic import Field

from app.domain.model import Name, Params, View
from app.domain.scores.dashboards import HistoryPoint

MAX_POINTS = 200


class HistoryQuery(Params):
    candidate: Name | None = None
    """Show only the revisions of the candidate with this name."""
    limit: int = Field(20, ge=1, le=MAX_POINTS)
    """The most Runs to list."""


class VersionPoint(HistoryPoint):
    version_id: str
    version_number: int
    """Scores compare only where this is the same."""
    reevaluated: bool
    """Whether the Run judges responses that were first submitted as another Run."""


class ScoreHistory(View):
    points: list[VersionPoint]
    """The newest representative Runs, in order of their Versions and then of their responses."""
    has_earlier: bool
    """Whether earlier Runs were left out."""
