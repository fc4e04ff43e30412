"""Reading a Run's audits for the gate."""

from app.domain.audits.gating import AuditFinding, audit_findings, objections
from app.domain.scores.columns import Column
from app.services.audits.reports import audited_score
from app.services.runtime import Tx
from app.storage.audits import audits

_MAX_OTHERS = 10


async def check_audits(tx: Tx, column: Column, minimum: float) -> list[AuditFinding]:
    ids = [trial.id for trial in column.trials]
    gating = await audits.gating(tx, ids)
    scores = {trial_id: await audited_score(tx, audit) for trial_id, audit in gating.items()}
    alike = await audits.of_same_responses(tx, column.run.version_id, ids) if gating else []
    others = [audit for audit in alike if audit not in gating.values()]
    findings = audit_findings(column, scores, others, minimum)
    if any(finding.broken for finding in findings):
        return findings
    by_others = [await audited_score(tx, audit) for audit in others[:_MAX_OTHERS]]
    by_reviews = [await audited_score(tx, audit, "expert") for audit in gating.values()]
    return findings + objections(by_others, by_reviews, minimum)
