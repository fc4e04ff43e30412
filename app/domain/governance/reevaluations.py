"""Judging a Run's responses again, under another Version or newer check rules."""

from pydantic import ConfigDict

from app.domain.model import Model, Ref, View
from app.domain.runs.runs import Run
from app.domain.runs.trials import Trial


class NewReevaluation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    version_id: Ref | None = None
    """The id of a Version in the same Project. The default is the Benchmark's newest. It can be the
    Run's own Version only if earlier check rules judged the Run."""
    if_absent: bool = False
    """If these responses have already been judged under that Version, return the existing Run
    instead of creating one."""
    use_for_score: bool = False
    """Make the new Run its candidate's representative. Only a manager can."""


class Reevaluation(View):
    run: Run
    trials: list[Trial]
    """A completed Trial, queued for evaluation, for each counted Trial of the earlier Run."""
    created: bool
    """Whether a Run was created. It is false when `if_absent` found an existing one."""
    unchanged_cases: int
    """The number of Cases unchanged for the candidate. Their results were copied."""
    changed_cases: int
    new_cases: int
    """The number of added Cases. Like `changed_cases`, they have no result and are missing."""
