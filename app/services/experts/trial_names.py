"""Names that tell Trials apart. Callers check access first."""

from collections import defaultdict
from collections.abc import Sequence

from app.services.runtime import Tx
from app.storage.runs import runs, trials


async def name_trials(tx: Tx, ids: Sequence[str]) -> dict[str, str]:
    """Name each Trial `name@revision`, adding the Run or Trial number where it is needed."""
    found = {trial.id: trial for trial in await trials.get_many(tx, ids)}
    by_id = {run.id: run for run in await runs.get_many(tx, [t.run_id for t in found.values()])}
    namesakes = defaultdict(list)
    for run in sorted(by_id.values(), key=lambda run: run.created_at):
        namesakes[run.candidate.label].append(run.id)
    names = {}
    for trial in (found[trial_id] for trial_id in ids):
        run = by_id[trial.run_id]
        parts, same = [run.candidate.label], namesakes[run.candidate.label]
        if len(same) > 1:
            parts.append(f"Run {same.index(run.id) + 1} of {len(same)}")
        if run.planned_trials > 1 or trial.number > 1:
            parts.append(f"Trial {trial.number}")
        names[trial.id] = ", ".join(parts)
    return names
