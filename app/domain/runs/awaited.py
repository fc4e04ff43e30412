"""The Trials of an imported Run that still take results."""

from collections.abc import Sequence
from typing import NamedTuple

from app.domain.errors import Conflict
from app.domain.runs.runs import Run
from app.domain.runs.trials import Trial


class AwaitedTrial(NamedTuple):
    run: Run
    number: int
    begun: Trial | None
    """The open Trial, once it has its first part."""


def awaited_trials(run: Run, trials: Sequence[Trial]) -> list[AwaitedTrial]:
    """List the Run's open Trials, and then its next planned one."""
    if run.source == "managed":
        return []
    awaited = [AwaitedTrial(run, trial.number, trial) for trial in trials if trial.state == "open"]
    if sum(trial.counted for trial in trials) < run.planned_trials:
        awaited.append(AwaitedTrial(run, len(trials) + 1, None))
    return awaited


def not_awaited(run: Run, number: int | None) -> Conflict:
    what = "more results" if number is None else f"results for Trial {number}"
    detail = f"This Run of {run.candidate.label!r} takes no {what}. Nothing was stored."
    return Conflict("trial_not_awaited", detail)
