"""Re-evaluating a Run as a new, linked Run."""

import numpy as np

from app.domain.errors import Conflict
from app.domain.governance.diffs import SEEN_BY_CANDIDATE
from app.domain.governance.reevaluations import NewReevaluation, Reevaluation
from app.domain.runs.runs import RunOrigin, RunPlan
from app.services.benchmarks.versions import find_version, layout_of
from app.services.governance.matching import layout_in_project, match
from app.services.runs.runs import get_run
from app.services.runs.submissions import freeze, start_run, start_trial
from app.services.runtime import Tx
from app.services.scores.columns import columns_of
from app.storage import carried_results, trials


async def reevaluate(tx: Tx, run_id: str, request: NewReevaluation) -> Reevaluation:
    source = await get_run(tx, run_id)
    tx.actor.require("submitter", source.project)
    old = await layout_of(tx, source.version_id)
    latest = await find_version(tx, source.project, old.version.benchmark, "latest")
    new = await layout_in_project(tx, source.project, request.version_id or latest.id, "version_id")
    if new.version.id == old.version.id:
        detail = f"This Run is already of {old.version.name}. Create a newer Version first."
        raise Conflict("same_version", detail)
    (column,) = await columns_of(tx, [source])
    for trial in column.trials:
        trial.require_evaluation()

    cases = await match(tx, old, new, "cases")
    changed, added = cases.edited(SEEN_BY_CANDIDATE), cases.earlier < 0
    kept = np.flatnonzero(~changed & ~added)
    plan = RunPlan.of(source, use_for_score=request.use_for_score)
    origin = RunOrigin.of(source, origin=source.origin | {"reevaluates": source.id})
    # A Goal's trial of a few Cases must not come to represent its candidate by this way round.
    may_represent = source.source == "imported" or source.used_for_score or request.use_for_score
    run, copies = await start_run(tx, new, plan, origin, may_represent=may_represent), []
    for trial in column.trials:
        copy = await start_trial(tx, run, new)
        counts = await carried_results.copy(tx, trial.id, copy.id, cases.earlier[kept], kept)
        copies.append(await freeze(tx, copy.receive(*counts), allow_partial=True))
        await trials.save(tx, copies[-1])
    if not any(copy.counts.submitted for copy in copies):
        detail = (
            f"None of this Run's results is for a Case that is unchanged in {new.version.name}. "
            "Run the candidate on that Version's manifest."
        )
        raise Conflict("nothing_to_reevaluate", detail)
    await tx.audit(run.project, "run.reevaluated", source.id, run_id=run.id)
    return Reevaluation(
        run=run,
        trials=copies,
        unchanged_cases=len(kept),
        changed_cases=int(changed.sum()),
        new_cases=int(added.sum()),
    )
