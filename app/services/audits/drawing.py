"""Drawing an audit's sample."""

import secrets
from datetime import UTC, datetime

import numpy as np

from app.domain.audits.audits import MAX_SEED, Audit, NewAudit, draw
from app.domain.audits.samples import audited_rubrics, drawable_cases
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Conflict, Invalid, NotFound
from app.domain.ids import new_id
from app.domain.runs.trials import Trial
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.evaluations import get_trial
from app.services.evaluation.outcomes import snapshots_of
from app.services.runs.columns import named_columns
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage.audits import audits

_TRIALS_OFFERED = 100


async def draw_audit(tx: Tx, trial_id: str, new: NewAudit) -> Audit:
    # The lock settles which audit is the first.
    trial = await get_trial(tx, trial_id, lock=True)
    # Whoever saw the sample of an open Trial could send better responses for just those Cases.
    trial.require_evaluation()
    pair_index = await pair_index_of(tx, trial.version_id)
    await require_open_benchmark(tx, trial.project, pair_index.version.benchmark)
    baseline = new.baseline and await baseline_trial(tx, pair_index, trial.id, new.baseline)
    audited = audited_rubrics(pair_index, new.checks)
    (snapshot,) = await snapshots_of(tx, pair_index, [trial])
    drawable = np.flatnonzero(drawable_cases(pair_index, snapshot, audited)).tolist()
    if not drawable:
        detail = "This Trial has no response that a Rubric applies to, so there is none to label."
        raise Conflict("nothing_to_audit", detail)
    seed = secrets.randbelow(MAX_SEED) if new.seed is None else new.seed
    keys = pair_index.case_index.keys
    positions = await run_in_thread_if(len(drawable) > 2000, draw, keys, drawable, new.size, seed)
    audit = Audit(
        id=new_id("audit"),
        project=trial.project,
        version_id=trial.version_id,
        trial_id=trial.id,
        baseline_trial_id=baseline.id if baseline else None,
        size=len(positions),
        seed=seed,
        seed_given=new.seed is not None,
        gates=new.seed is None and not await audits.gating(tx, [trial.id]),
        rubrics=[pair_index.rubric_table.rubric_keys[at] for at in np.flatnonzero(audited)],
        author=tx.actor.name,
        created_at=datetime.now(UTC),
    )
    await audits.add(tx, audit, positions)
    await tx.audit(trial.project, "audit.drawn", audit.id, trial_id=trial.id, size=audit.size)
    return audit


async def baseline_trial(tx: Tx, pair_index: PairIndex, audited_id: str, ref: str) -> Trial:
    """Find a completed Trial of this Version, or a Run's first."""
    (column,) = await named_columns(tx, pair_index, [ref], "baseline")
    if not column.trials or column.trials[0].state == "open":
        raise Invalid.at("baseline", "trial_open", f"{ref} is still open. Complete it first.")
    if column.trials[0].id == audited_id:
        raise Invalid.at("baseline", "same_run", "This is the audited Trial. Name another.")
    return column.trials[0]


async def auditable_trials(tx: Tx, version_id: str, also: str | None) -> list[str]:
    """List the ids of a Version's newest completed Trials, and of its Trial `also`."""
    ids = await audits.completed_trials(tx, version_id, _TRIALS_OFFERED)
    if also and also not in ids:
        if (await get_trial(tx, also)).version_id != version_id:
            raise NotFound("Trial in this Version called", also)
        ids.append(also)
    return ids
