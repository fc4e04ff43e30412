"""Re-evaluating a Run as a new, linked Run."""

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Conflict
from app.domain.governance.reevaluations import NewReevaluation, Reevaluation
from app.domain.groups import Indexes
from app.domain.runs.runs import Run, RunOrigin, RunPlan
from app.services.benchmarks.versions import find_version, pair_index_of
from app.services.runs.columns import columns_of
from app.services.runs.names import comparable_run
from app.services.runs.runs import get_run
from app.services.runs.submissions import freeze, start_run, start_trial
from app.services.runtime import Tx
from app.services.scores.matching import match, pair_index_in_project, unseen_since
from app.storage.governance import carried_results
from app.storage.runs import runs, trials


async def reevaluate(tx: Tx, run_id: str, request: NewReevaluation) -> Reevaluation:
    source = await get_run(tx, run_id)
    old = await pair_index_of(tx, source.version_id)
    latest = await find_version(tx, source.project, old.version.benchmark, "latest")
    new = await pair_index_in_project(
        tx, source.project, request.version_id or latest.id, "version_id"
    )
    earlier, unseen = (await match(tx, old, new, "cases")).earlier, await unseen_since(tx, old, new)

    # The lock comes first, so that concurrent requests create only one re-evaluation.
    await runs.lock_candidate(tx, new.version.id, source.candidate)
    run = existing = await comparable_run(tx, new, source)
    if existing and existing.id == source.id and not request.if_absent:
        detail = f"This Run is already of {old.version.name}. Create a newer Version first."
        raise Conflict("same_version", detail)
    if run is None or not request.if_absent:
        kept = np.flatnonzero(~unseen)
        run = await _copy(tx, source, new, request, earlier[kept], kept)
    (column,) = await columns_of(tx, [run])
    return Reevaluation(
        run=run,
        trials=column.trials,
        created=run is not existing,
        unchanged_cases=int((~unseen).sum()),
        changed_cases=int((unseen & (earlier >= 0)).sum()),
        new_cases=int((earlier < 0).sum()),
    )


async def _copy(
    tx: Tx, source: Run, new: PairIndex, request: NewReevaluation, were: Indexes, become: Indexes
) -> Run:
    (column,) = await columns_of(tx, [source])
    for trial in column.trials:
        trial.require_evaluation()
    plan = RunPlan.of(source, use_for_score=request.use_for_score)
    links = source.origin | {"reevaluates": source.id}
    origin = RunOrigin.of(source, origin=links, original_id=source.submission_id)
    # A Goal's Run on a few Cases must not become representative by being re-evaluated.
    may_represent = source.source == "imported" or source.used_for_score or request.use_for_score
    run, copied = await start_run(tx, new, plan, origin, may_represent=may_represent), 0
    for trial in column.trials:
        copy = await start_trial(tx, run, new)
        count, failures = await carried_results.copy(tx, trial.id, copy.id, were, become)
        await trials.save(tx, await freeze(tx, copy.receive(count, failures), allow_partial=True))
        copied += count
    if not copied:
        detail = (
            f"None of this Run's results is for a Case that is unchanged in {new.version.name}. "
            "Run the candidate on that Version's manifest."
        )
        raise Conflict("nothing_to_reevaluate", detail)
    await tx.audit(run.project, "run.reevaluated", source.id, run_id=run.id)
    return run
