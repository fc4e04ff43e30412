"""Asking an expert to label an audit's sample."""

import secrets

from app.domain.audits.audits import Audit, AuditQuery, DrawnAudit, NewAudit, NewReview
from app.domain.errors import Conflict, Invalid
from app.domain.experts.contributions import InvitedContribution, NewContribution
from app.domain.experts.tasks import MAX_CASES, NewExpertTask
from app.services.audits.drawing import draw_audit
from app.services.audits.reports import report_audit
from app.services.benchmarks.versions import pair_index_of
from app.services.experts.contributions import create_contribution
from app.services.runtime import Tx
from app.storage.audits import audits
from app.storage.experts import contributions


async def create_audit(tx: Tx, trial_id: str, new: NewAudit, base_url: str) -> DrawnAudit:
    """Draw a sample, and ask for its review if one is wanted. Both happen, or neither."""
    audit = await draw_audit(tx, trial_id, new)
    review = new.review and await ask_for_review(tx, audit, new.review, base_url)
    report = await report_audit(tx, audit.id, AuditQuery())
    return DrawnAudit.of(report, invitation=review.invitation if review else None)


async def ask_for_review(
    tx: Tx, audit: Audit, review: NewReview, base_url: str
) -> InvitedContribution:
    tx.actor.require("manager", audit.project)
    pair_index = await pair_index_of(tx, audit.version_id)
    positions, ids = await audits.positions(tx, audit.id), pair_index.case_index.ids
    if review.unlabelled_only:
        report = await report_audit(tx, audit.id, AuditQuery(limit=1))
        waiting = {case.case_id for case in report.cases if not case.labelled}
        positions = [at for at in positions if ids[at] in waiting]
    if not positions:
        raise Conflict("nothing_to_audit", "Every sampled Case has its labels already.")
    if len(positions) > MAX_CASES:
        message = f"A review holds {MAX_CASES} Cases at most. Draw fewer, or import the labels."
        raise Invalid.at("size", "too_many_cases", message)
    shown = [audit.trial_id, *filter(None, [audit.baseline_trial_id])]
    # The order would tell an expert which Run is the candidate.
    secrets.SystemRandom().shuffle(shown)
    tasks = []
    for trial_id in shown:
        answered = set(await contributions.with_response(tx, trial_id, positions))
        if cases := [ids[at] for at in positions if at in answered]:
            task = NewExpertTask(
                type="case_review",
                run=trial_id,
                cases=cases,
                rubrics=audit.rubrics,
                review_screen=review.review_screen,
            )
            tasks.append(task)
    new = NewContribution.of(review, cases=[ids[at] for at in positions], tasks=tasks)
    benchmark = pair_index.version.benchmark
    contribution = await create_contribution(tx, audit.project, benchmark, new, base_url)
    await audits.add_review(tx, audit.id, contribution.id)
    return contribution
