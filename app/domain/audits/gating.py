"""The gate's minimum on the score that experts would give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from app.domain.audits.audits import Audit, AuditEstimate
from app.domain.runs.trials import Trial
from app.domain.scores.scoring import EPSILON


class AuditedScore(NamedTuple):
    audit: Audit
    found: AuditEstimate


class AuditFinding(NamedTuple):
    broken: bool | None
    """Whether the minimum is missed, or None if that is not known."""
    reason: str


def audit_findings(
    trials: Sequence[Trial], audited: Mapping[str, AuditedScore], minimum: float
) -> list[AuditFinding]:
    """The first Trial needs an audit, so that nobody can choose the best. Later ones count too."""
    findings = [_finding(audited[trial.id], minimum) for trial in trials if trial.id in audited]
    if not trials or trials[0].id not in audited:
        reason = "The Run's first Trial has no audit that was drawn without a seed. Draw one."
        findings.insert(0, AuditFinding(None, reason))
    return findings


def _finding(score: AuditedScore, minimum: float) -> AuditFinding:
    audit, found = score
    labels = f"Of the {found.sampled:,} Cases of {audit.id}, {found.labelled:,} are labelled."
    if found.interval is None or found.estimate is None:
        return AuditFinding(None, labels)
    low, high = found.interval
    said = f"The labellers would give {found.estimate:.4g}, from {low:.4g} to {high:.4g}"
    if low >= minimum - EPSILON:
        return AuditFinding(False, f"{said}, meeting the minimum of {minimum:g}.")
    if high < minimum - EPSILON:
        return AuditFinding(True, f"{said}, below the minimum of {minimum:g}.")
    return AuditFinding(None, f"{said}, which may be below the minimum of {minimum:g}. {labels}")
