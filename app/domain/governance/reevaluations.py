"""Judging a Run's responses again, under another Version."""

from pydantic import ConfigDict

from app.domain.model import Model, Ref, View
from app.domain.runs.runs import Run
from app.domain.runs.trials import Trial


class NewReevaluation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    version_id: Ref | None = None
    """Another Version in the same Project. The default is the Benchmark's newest."""
    use_for_score: bool = False
    """Make the new Run its candidate's representative. Only a manager can."""


class Reevaluation(View):
    run: Run
    trials: list[Trial]
    """One for each counted Trial of the earlier Run, completed and queued for evaluation."""
    unchanged_cases: int
    """Cases that the candidate would see as before, whose results were copied."""
    changed_cases: int
    new_cases: int
    """The candidate never saw these two kinds, so they are missing."""
