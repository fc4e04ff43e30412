"""The gate's minimum on the score that experts would give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from app.domain.audits.audits import Audit, AuditEstimate
from app.domain.plurals import counted
from app.domain.scores.columns import Column
from app.domain.scores.scoring import EPSILON


class AuditedScore(NamedTuple):
    audit: Audit
    found: AuditEstimate


class AuditFinding(NamedTuple):
    broken: bool | None
    """Whether the minimum is missed, or None if that is not known."""
    reason: str


def audit_findings(
    column: Column, audited: Mapping[str, AuditedScore], others: Sequence[Audit], minimum: float
) -> list[AuditFinding]:
    """The first Trial needs an audit, so that nobody can choose the best. Later ones count too.

    `others` are the audits of the same responses that this gate does not read.
    """
    findings, trials = [], column.trials
    if not trials or trials[0].id not in audited:
        reason = "The Run's first Trial has no audit that was drawn without a seed. Draw one."
        findings.append(AuditFinding(None, reason))
    for trial in trials:
        if score := audited.get(trial.id):
            broken, reason = _finding(score, minimum)
            if column.planned_trials > 1:
                reason += f" This is for Trial {trial.number} of {column.planned_trials} alone."
            findings.append(AuditFinding(broken, reason + _earlier_draws(score.audit, others)))
    return findings


def objections(
    by_others: Sequence[AuditedScore], by_reviews: Sequence[AuditedScore], minimum: float
) -> list[AuditFinding]:
    """Evidence that anyone could have chosen never passes or fails a gate, but it holds one back.

    `by_reviews` are the gate's own audits by case reviews alone, which imports could outvote.
    """
    named = [(f"By {each.audit.id}, of the same responses,", each.found) for each in by_others]
    named += [
        (f"By the case reviews of {each.audit.id}, without imported labels,", each.found)
        for each in by_reviews
    ]
    return [
        AuditFinding(None, f"{name} the score is at most {high:.4g}, below {minimum:g}.")
        for name, found in named
        if found.interval and found.labelled and (high := found.interval[1]) < minimum - EPSILON
    ]


def _earlier_draws(audit: Audit, others: Sequence[Audit]) -> str:
    earlier = [each.id for each in others if each.gates and each.created_at < audit.created_at]
    if not earlier:
        return ""
    return (
        f" Other Runs of the same responses had {counted(len(earlier), 'draw')} before, such as "
        f"{earlier[0]}. Each new draw is another chance of a lucky one."
    )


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
