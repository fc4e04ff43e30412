"""Recording the results of the Run Group that a Session waits for."""

from app.domain.evaluation.evaluations import StopReason
from app.domain.goals.goals import EvaluationReceipt, Goal, GoalCandidate, Launch
from app.domain.goals.search import Observation, Search
from app.domain.harnesses.run_groups import RunGroupReport
from app.domain.plurals import counted
from app.domain.runs.trials import Trial
from app.services.goals.evidence import claim_of, observe
from app.services.goals.goals import paused, record_event, stopped
from app.services.goals.views import search_of
from app.services.harnesses import run_groups
from app.services.runs.runs import report_run
from app.services.runtime import Tx
from app.storage.goals import goals
from app.storage.harnesses import run_groups as stored_groups

# These provider errors come from a candidate's own settings, so resuming could never help.
_CANDIDATES_FAULTS = ("unknown_model", "provider_refused_setting", "cost_unknown")


async def take_results(tx: Tx, goal: Goal, launch: Launch) -> Goal:
    """If the launch has ended, record its results and return the Goal without it."""
    group = await run_groups.report_run_group(tx, launch.run_group_id)
    if not group.ended:
        return goal
    if group.state == "cancelled":
        # The Cases that it never executed would pass for the candidate's failures.
        return await stopped(tx, goal, "Stopped, since its Run Group was cancelled")
    candidates = await goals.candidates(tx, goal.id)
    newest, taken = candidates[-1], goal.after_launch(group.spent)
    if stop_reason := await _stop_reason(tx, group):
        own_choice = newest.diff and {"model", "configuration"} & {*newest.diff.parts}
        refused = group.state == "stopped" and stop_reason.code in _CANDIDATES_FAULTS
        if not (launch.purpose == "screen" and own_choice and refused):
            return await paused(tx, goal, stop_reason)
        await run_groups.cancel_run_group(tx, group.id)
        discarded = newest.but(status="discarded", reason=stop_reason.message)
        await goals.save_candidate(tx, goal.id, discarded)
        said = f"Candidate {newest.number} cannot run, and is discarded. {stop_reason.message}"
        await record_event(tx, goal, "activity", said, newest.number)
        return taken
    cases = await stored_groups.positions(tx, group.id) or []
    seen = [
        await observe(tx, goal, candidates[number], launch.purpose, member.run_id, cases)
        for number, member in zip(launch.candidates, group.members, strict=True)
    ]
    search, _ = await search_of(tx, taken)
    if launch.purpose == "final":
        return await _claimed(tx, taken, search, seen)
    receipt = seen[0].receipt
    said = _in_words(receipt)
    if launch.purpose == "screen":
        screened = _after_screen(search, newest, receipt)
        await goals.save_candidate(tx, goal.id, screened)
        said += f" That was its screen, and it is {screened.status}."
        taken = taken.with_session(fruitless=0) if screened.status == "kept" else taken
    await record_event(tx, goal, "activity", said, receipt.candidate)
    return taken


async def _stop_reason(tx: Tx, group: RunGroupReport) -> StopReason | None:
    if group.state == "stopped":
        return group.cause or StopReason(code="run_stopped", message="Its Run stopped. Resume it.")
    if stop_reason := next(filter(None, map(_why_unjudged, group.trials)), None):
        return stop_reason
    evaluations = [(trial.run_id, trial.require_evaluation()) for trial in group.trials]
    # This pauses only once, since a response that is too long for the judge fails every time.
    for run_id in {run for run, e in evaluations if e.progress.errors and e.attempt == 1}:
        errors = (await report_run(tx, run_id)).summary.counts.judge_error
        if errors * 2 >= group.case_count:
            message = (
                f"{counted(errors, 'Case')} of {run_id} ended in judge errors, too many to go by. "
                "Mend the cause, and resume to have them judged again."
            )
            return StopReason(code="judge_errors", message=message)
    return None


def _why_unjudged(trial: Trial) -> StopReason | None:
    evaluation = trial.require_evaluation()
    if evaluation.state == "admission_failed":
        return evaluation.cause
    if evaluation.state == "cancelled":
        message = "The evaluation of one of its Trials was cancelled. Resume to finish it."
        return StopReason(code="evaluation_cancelled", message=message)
    return None


async def _claimed(tx: Tx, goal: Goal, search: Search, finals: list[Observation]) -> Goal:
    claim = await claim_of(tx, goal, search, finals)
    said = f"{claim.outcome.replace('_', ' ').capitalize()}, with {claim.harness}."
    await record_event(tx, goal, "conclusion", " ".join([said, *claim.evidence]), claim.candidate)
    return goal.with_session(state="completed").but(outcome=claim.outcome, claim=claim)


def _in_words(receipt: EvaluationReceipt) -> str:
    scored = "had no score" if receipt.score is None else f"scored {receipt.score:.1%}"
    cases = counted(receipt.cases, "development Case")
    said = f"Candidate {receipt.candidate} {scored} on {cases}."
    if receipt.unknown:
        said += f" {receipt.unknown:,} failed to execute or to be judged: see {receipt.run_id}."
    return said


def _after_screen(
    search: Search, child: GoalCandidate, receipt: EvaluationReceipt
) -> GoalCandidate:
    if search.beats(child.number, child.parent or 0):
        return child.but(status="kept")
    reason = "It was no better than its parent."
    if receipt.unknown:
        reason = f"It was not shown to be better: {counted(receipt.unknown, 'Case')} had no score."
    return child.but(status="discarded", reason=reason)
