"""Following, retrying and cancelling a Trial's evaluation."""

from dataclasses import replace

from app.domain.evaluation.evaluations import Attempt
from app.domain.evaluation.outcomes import JUDGE_ERROR, PENDING
from app.domain.jobs import AdmitEvaluation
from app.domain.paging import Page, Paging
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.endings import announce_evaluation
from app.services.evaluation.outcomes import advance, snapshots_of
from app.services.runtime import Caller, Tx
from app.storage import jobs
from app.storage.runs import runs, trials


async def get_trial(tx: Tx, trial_id: str, *, lock: bool = False) -> Trial:
    """With `lock`, nothing else changes the Trial's results or outcomes until the commit."""
    trial = await trials.get(tx, trial_id, lock=lock)
    tx.actor.require("viewer", trial.project, ("Trial", trial_id))
    return trial


async def _lock_to_control(tx: Tx, trial_id: str) -> Trial:
    """Lock a Trial to cancel or retry its evaluation. A Goal's Trial needs an editor."""
    trial = await get_trial(tx, trial_id, lock=True)
    if "goal_id" in (await runs.get(tx, trial.run_id)).origin:
        tx.actor.require("editor", trial.project)
    return trial


async def wait_for_trial(caller: Caller, trial_id: str, seconds: float) -> Trial:
    """The Trial once its evaluation has ended, or as it is after `seconds`."""
    return await caller.wait_for(
        trial_id, lambda tx: get_trial(tx, trial_id), lambda trial: trial.is_evaluated, seconds
    )


async def retry_evaluation(tx: Tx, trial_id: str) -> Trial:
    """Evaluate again whatever has no verdict. With nothing to do, nothing changes."""
    trial = await _lock_to_control(tx, trial_id)
    evaluation = trial.require_evaluation()
    if not evaluation.ended or evaluation.state == "completed":
        return trial
    (snapshot,) = await snapshots_of(tx, await pair_index_of(tx, trial.version_id), [trial])
    outcomes = snapshot.outcomes.copy()
    outcomes[outcomes == JUDGE_ERROR] = PENDING
    retried = trial.but(evaluation=evaluation.retry())
    trial = await advance(tx, retried, replace(snapshot, outcomes=outcomes))
    await trials.save(tx, trial)
    await tx.enqueue(trial.project, trial.id, [AdmitEvaluation()])
    await tx.audit(trial.project, "evaluation.retried", trial.id)
    return trial


async def cancel_evaluation(tx: Tx, trial_id: str) -> Trial:
    """Stop evaluating. Verdicts so far are kept, and a retry resumes from them."""
    trial = await _lock_to_control(tx, trial_id)
    cancelled = trial.require_evaluation().cancel()
    await jobs.cancel(tx, trial.id)
    await trials.save(tx, trial := trial.but(evaluation=cancelled))
    await trials.end_attempt(tx, trial.id, cancelled, tx.actor.name)
    await announce_evaluation(tx, trial)
    await tx.audit(trial.project, "evaluation.cancelled", trial.id)
    return trial


async def list_attempts(tx: Tx, trial_id: str, paging: Paging) -> Page[Attempt]:
    await get_trial(tx, trial_id)
    return Page.cut(await trials.attempts(tx, trial_id), paging)
