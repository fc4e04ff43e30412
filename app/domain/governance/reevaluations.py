"""Judging a Run's responses again, under another Version or newer check rules."""

from pydantic import ConfigDict, Field

from app.domain.benchmarks.versions import Version
from app.domain.evaluation.previews import Forecast
from app.domain.model import Model, Params, Ref, View
from app.domain.runs.runs import Run, RunReport
from app.domain.runs.trials import Trial


class NewReevaluation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    version_id: Ref | None = None
    """The id or name of a Version in the same Project. The default is the Benchmark's newest. It
    can be the Run's own Version only if earlier check rules judged the Run."""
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


class ReevaluationPlanQuery(Params):
    since: Ref | None = None
    """An earlier Version's id. The default is the newest that has a representative Run."""
    limit: int = Field(20, ge=1, le=100)
    """The most Runs, and the most keys, to list."""


class PlannedReevaluation(View):
    run: RunReport
    reevaluation: RunReport | None
    """The Run that has judged these responses under this Version, if there is one."""
    is_ready: bool
    """Whether the Run can be re-evaluated: its counted Trials are completed, and a Case is kept."""
    forecast: Forecast | None
    """An upper estimate of what re-evaluating would take. It is null if no model is called."""


class ReevaluationPlan(View):
    since: Version
    unchanged_cases: int
    """The number of Cases unchanged for a candidate. Their results would be copied."""
    changed_cases: int
    new_cases: int
    unanswered: list[str]
    """The first keys of the changed and the new Cases, which would lack a response."""
    run_count: int
    runs: list[PlannedReevaluation]
    """The earlier Version's representative Runs, newest first."""
