"""Whether a new Run becomes its candidate's representative, which is settled beforehand."""

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.runs.runs import Reason, Run, RunPlan, RunPreview, is_replaceable
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.versions import open_pair_index
from app.services.runs.columns import columns_of, summary_of
from app.services.runtime import Tx
from app.storage.harnesses import run_groups
from app.storage.runs import runs


async def preview_run(tx: Tx, version_id: str, plan: RunPlan) -> RunPreview:
    """Refuse what creating this Run would refuse, so that no application runs in vain."""
    pair_index = await open_pair_index(tx, version_id)
    await require_startable(tx, pair_index, plan)
    current = await runs.representative(tx, version_id, plan.candidate)
    reason = await reason_to_represent(tx, pair_index, plan, current)
    return RunPreview(
        used_for_score=reason is not None,
        reason=reason,
        representative_id=current.id if current else None,
    )


async def require_startable(tx: Tx, pair_index: PairIndex, plan: RunPlan) -> None:
    version = pair_index.version
    if plan.use_for_score:
        tx.actor.require("manager", version.project)
    tx.limits.enforce("run_trials", plan.planned_trials, "Trials in a Run", "planned_trials")
    await require_open_benchmark(tx, version.project, version.benchmark)


async def reason_to_represent(
    tx: Tx,
    pair_index: PairIndex,
    plan: RunPlan,
    current: Run | None,
    original_id: str | None = None,
) -> Reason | None:
    if plan.use_for_score:
        return "use_for_score"
    if current is None:
        return "first_run"
    if current.submission_id == original_id:
        return "reevaluation"
    (column,) = await columns_of(tx, [current])
    if all(trial.counts.failed + trial.counts.missing == 0 for trial in column.trials) and (
        len(column.trials) == column.planned_trials
    ):
        return None
    group_id = current.origin.get("run_group_id")
    # The Run's Harness is still executing, so missing results are no sign of a fault.
    if group_id and (await run_groups.get(tx, group_id)).state == "running":
        return None
    counts = (await summary_of(tx, pair_index, column)).counts
    return "replaces_incomplete" if is_replaceable(current, counts) else None
