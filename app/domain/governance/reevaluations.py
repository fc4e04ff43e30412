"""Judging a Run's responses again, under another Version or newer check rules."""

from pydantic import ConfigDict

from app.domain.model import Model, Ref, View
from app.domain.runs.runs import Run
from app.domain.runs.trials import Trial


class NewReevaluation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    version_id: Ref | None = None
    """A Version in the same Project. The default is the Benchmark's newest. It can be the Run's
    own only if earlier check rules judged the Run."""
    if_absent: bool = False
    """Create none, and answer with the Run that there is, if these responses have been judged under
    that Version already."""
    use_for_score: bool = False
    """Make the new Run its candidate's representative. Only a manager can."""


class Reevaluation(View):
    run: Run
    trials: list[Trial]
    """One for each counted Trial of the earlier Run, completed and queued for evaluation."""
    created: bool
    """False when `if_absent` found the Run."""
    unchanged_cases: int
    """Cases that the candidate would see as before, whose results were copied."""
    changed_cases: int
    new_cases: int
    """The candidate never saw these two kinds, so they are missing."""
