"""Deciding the CI gate. A verdict is given only if it holds whatever the unknown outcomes are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.domain.audits.gating import AuditFinding
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.groups import Flags, Floats, Groups, Indexes
from app.domain.model import Json
from app.domain.plurals import counted
from app.domain.runs.names import Baseline
from app.domain.scores.assessments import Assessment, assess_policies, describe_change
from app.domain.scores.comparisons import Grouping, Listing, differing_conditions
from app.domain.scores.gates import (
    CaseDrop,
    Drop,
    Gate,
    GateCondition,
    GateRequest,
    Kind,
    Particulars,
    Threshold,
    Verdict,
)
from app.domain.scores.matrix import ScoredColumn, matrix_column
from app.domain.scores.pairing import Pairing
from app.domain.scores.regressions import RegressionStatus, Rule
from app.domain.scores.rubric_moves import rubric_moves
from app.domain.scores.scoring import EPSILON, Scores, changes
from app.domain.scores.slices import Rows, one_row
from app.domain.scores.summaries import Summary, mean_scores, summarize

_MAX_EXAMPLES = 10
_MAX_LISTED = 20
_NO_CASES = np.empty(0, np.int64)
_VERDICTS: dict[bool | None, Verdict] = {True: "failed", False: "passed", None: "inconclusive"}
_NAMES: dict[Kind, str] = {
    "scored": "Scored Cases",
    "gate_rubrics": "Gate Rubrics",
    "min_score": "Minimum score",
    "min_audited_score": "Minimum audited score",
    "regression": "No regression",
    "policies": "No regression in any Policy",
}


@dataclass(frozen=True)
class Part:
    """A threshold, with the Cases and the scores that it looks at."""

    threshold: Threshold
    cases: Flags
    candidate: Scores
    pairing: Pairing | None


@dataclass(frozen=True)
class BaselinePairing:
    """The baseline, paired with the candidate by Case, by Policy and by Rubric."""

    baseline: ScoredColumn
    by_case: Pairing
    policies: Grouping
    policy_cases: Indexes
    rubrics: Rows
    by_rubric: Sequence[Scores]


class _Finding(NamedTuple):
    kind: Kind
    broken: bool | None
    """Whether the condition failed, or None if it is inconclusive."""
    reason: str
    examples: Indexes


def decide(
    pair_index: PairIndex,
    request: GateRequest,
    candidate: ScoredColumn,
    source: Baseline | None,
    against: BaselinePairing | None,
    parts: Sequence[Part],
    audited: Sequence[AuditFinding],
) -> Gate:
    """Decide the gate. `against` is None with no baseline, or one that awaits re-evaluation."""
    everyone = np.ones(len(pair_index.case_index), np.bool_)
    rule = Rule(request.tolerance, request.alpha, request.margin)
    total = against and Assessment.over(rule, against.by_case, everyone)
    overall = list(_gate_rubrics(pair_index, candidate.cases))
    if request.min_score is not None:
        overall.append(_min_score(candidate.cases, everyone, request.min_score))
    overall += [_Finding("min_audited_score", *found, _NO_CASES) for found in audited]
    if total and against:
        found = _regression(total)
        if against.baseline.column.id == candidate.column.id:
            found = found._replace(reason=f"The baseline is this very Run. {total.reason}")
        overall.append(found)
    elif source:
        overall.append(_awaiting_reevaluation(pair_index, source))
    # Thresholds are not counted here, or adding one would let an incomplete Run pass.
    overall.insert(0, _scored(pair_index, candidate, alone=not overall))

    findings: list[tuple[dict[str, Json], _Finding]] = [({}, found) for found in overall]
    findings += _policies(rule, against) if against else ()
    findings += [
        (p.threshold.slice_filter, found) for p in parts for found in _threshold_findings(rule, p)
    ]
    conditions = [_condition(pair_index, filter_, found) for filter_, found in findings]
    unmet = [c for v in ("failed", "inconclusive") for c in conditions if c.verdict == v]
    return Gate(
        verdict=unmet[0].verdict if unmet else "passed",
        reasons=[f"{c.name}: {c.reason}" for c in unmet or conditions],
        conditions=conditions,
        version_id=pair_index.version.id,
        version_name=pair_index.version.name,
        candidate=matrix_column(candidate),
        baseline=matrix_column(against.baseline) if against else None,
        baseline_source=source,
        difference=total.difference if total else None,
        particulars=_particulars(pair_index, against) if against else None,
        shared_corrections=len(candidate.column.overrides)
        + (len(against.baseline.column.overrides) if against else 0),
        differing_conditions=differing_conditions(against.baseline.column, candidate.column)
        if against
        else [],
    )


def _threshold_findings(rule: Rule, part: Part) -> Iterator[_Finding]:
    minimum, tolerance = part.threshold.min_score, part.threshold.tolerance
    if minimum is not None:
        yield _min_score(part.candidate, part.cases, minimum)
    if part.pairing and tolerance is not None:
        yield _regression(Assessment.over(rule.for_threshold(tolerance), part.pairing, part.cases))


def _condition(pair_index: PairIndex, filter_: dict[str, Json], found: _Finding) -> GateCondition:
    where = "; ".join(f"{k.replace('_', ' ')} {', '.join(v)}" for k, v in filter_.items())
    examples = () if found.broken is False else found.examples[:_MAX_EXAMPLES]
    return GateCondition(
        kind=found.kind,
        name=f"{_NAMES[found.kind]} ({where})" if where else _NAMES[found.kind],
        filter=filter_,
        verdict=_VERDICTS[found.broken],
        reason=found.reason,
        cases=[pair_index.case_index.keys[position] for position in examples],
    )


def _unknown(scores: Scores, among: Flags | bool = True) -> Indexes:
    return np.flatnonzero(scores.applicable & ~scores.scored & among)


def _scored(pair_index: PairIndex, candidate: ScoredColumn, *, alone: bool) -> _Finding:
    """Require a scored Case or, if the gate has no other condition, a complete Run."""
    summary = candidate.overall
    reason, enough = describe_counts(summary), summary.counts.scored > 0
    if alone:
        reason += " With no overall minimum, baseline or gate Rubric, every Case must be."
        enough &= summary.complete
    if idle := int((pair_index.rubric_table.gates & ~pair_index.applied).sum()):
        reason += f" The Version has {counted(idle, 'gate Rubric')} that no Case is under."
    return _Finding("scored", False if enough else None, reason, _unknown(candidate.cases))


def describe_counts(summary: Summary) -> str:
    counts = summary.counts
    if not (applicable := counts.total - counts.not_applicable):
        return "No Rubric applies to any of these Cases, so there is no score."
    unknown = {
        "missing": counts.missing,
        "failed to execute": counts.execution_failed,
        "with a judge error": counts.judge_error,
        "pending": counts.pending,
    }
    rest = "".join(f", {count:,} {state}" for state, count in unknown.items() if count)
    return f"{counts.scored:,} of {applicable:,} Cases are scored{rest}."


def _gate_rubrics(pair_index: PairIndex, scores: Scores) -> Iterator[_Finding]:
    if failed := int(scores.gate_failed.sum()):
        reason = f"A gate Rubric failed in {failed:,} of the Cases."
        yield _Finding("gate_rubrics", True, reason, np.flatnonzero(scores.gate_failed))
    elif unknown := int(scores.gate_unknown.sum()):
        reason = f"A gate Rubric has no judgment in {unknown:,} of the Cases."
        yield _Finding("gate_rubrics", None, reason, np.flatnonzero(scores.gate_unknown))
    elif pair_index.rubric_table.gates[pair_index.applied].any():
        yield _Finding("gate_rubrics", False, "No gate Rubric failed.", _NO_CASES)


def _min_score(scores: Scores, cases: Flags, minimum: float) -> _Finding:
    (summary,), unknown = summarize(scores, one_row(cases)), _unknown(scores, cases)
    if summary.bounds is None:
        return _Finding("min_score", None, describe_counts(summary), unknown)
    low, high = summary.bounds
    bar = f"the minimum of {minimum:g}"
    if high < minimum - EPSILON:
        # Show enough digits that a near miss does not read as the minimum itself.
        shown = f"{high:.4g}" if float(f"{high:.4g}") < minimum else f"{high:.10g}"
        reason = f"The score is {'' if summary.complete else 'at most '}{shown}, below {bar}."
        return _Finding(
            "min_score",
            True,
            reason,
            np.flatnonzero(cases & scores.applicable & (scores.high < minimum - EPSILON)),
        )
    if low >= minimum - EPSILON and summary.counts.scored:
        reason = f"The score is {'' if summary.complete else 'at least '}{low:.4g}, meeting {bar}."
        return _Finding("min_score", False, reason, unknown)
    reason = f"The score could be from {low:.4g} to {high:.4g}, against {bar}."
    reason += "" if summary.counts.scored else " It takes a scored Case to meet that."
    return _Finding("min_score", None, f"{reason} {describe_counts(summary)}", unknown)


def _regression(found: Assessment, cases: Indexes | None = None) -> _Finding:
    """`cases` gives each unit's Case, where the units are not the Cases themselves."""
    pairing, units = found.pairing, found.units.members
    if found.status in (RegressionStatus.POSSIBLE_DROP, RegressionStatus.MOSTLY_UNPAIRED):
        examples = units[pairing.unknown[units]]
    else:
        examples = _greatest_drops(pairing.observed.change, units)
    reason = found.reason
    if found.status is not RegressionStatus.INCOMPARABLE:
        reason = f"{describe_change(found.change)} {reason}"
    examples = examples if cases is None else cases[examples]
    return _Finding("regression", found.status.regressed, reason, examples)


def _policies(rule: Rule, against: BaselinePairing) -> Iterator[tuple[dict[str, Json], _Finding]]:
    _, rows, pairing = against.policies
    # A lone Policy's score is the total, which has been tested at the same level.
    if pairing.incomparable or np.count_nonzero(rows.units.sizes) < 2:
        return
    changes, suspects = assess_policies(rule, pairing, rows, _MAX_LISTED)
    for key, found in suspects.items():
        yield {"policy": [key]}, _regression(found, against.policy_cases)
    if changes.tested and not suspects:
        past = "past the tolerance and " if rule.tolerance else ""
        reason = f"No Policy of {changes.tested:,} fell {past}by more than noise."
        if unmeasured := changes.tested - np.count_nonzero(changes.paired):
            reason += f" For {unmeasured:,}, no Case is scored in both Runs."
        yield {}, _Finding("policies", False, reason, _NO_CASES)


def _awaiting_reevaluation(pair_index: PairIndex, source: Baseline) -> _Finding:
    reason = (
        "The baseline's responses have not been judged under this Version and these check rules. "
        f"Judge them with: trialbook reevaluate {source.run_id} --to {pair_index.version.id}. "
        "If it saw none of these Cases, run its application on this Version."
    )
    return _Finding("regression", None, reason, _NO_CASES)


def _greatest_drops(change: Floats, among: Indexes) -> Indexes:
    fallen = among[change[among] < -EPSILON]
    return fallen[np.argsort(change[fallen], kind="stable")]


def _drops(keys: Sequence[str], rows: Groups, before: Scores, after: Scores) -> Listing[Drop]:
    """The rows whose score fell over their paired units, whether or not by more than noise."""
    paired = rows.keeping(before.scored & after.scored)
    were, are = (np.nan_to_num(mean_scores(side, paired)) for side in (before, after))
    change = paired.sum(changes(before, after)[paired.members]) / np.maximum(paired.sizes, 1)
    fallen = _greatest_drops(change, np.arange(len(rows)))
    first = [
        Drop(key=keys[row], baseline_score=float(were[row]), candidate_score=float(are[row]))
        for row in fallen[:_MAX_LISTED].tolist()
    ]
    return Listing[Drop].of_first(first, len(fallen))


def _fallen_cases(keys: Sequence[str], by_case: Pairing) -> Listing[CaseDrop]:
    fallen = _greatest_drops(by_case.observed.change, np.arange(len(keys)))
    shown = fallen[:_MAX_LISTED]
    first = [
        CaseDrop(
            key=keys[position],
            baseline_score=float(by_case.baseline.low[position]),
            candidate_score=float(by_case.candidate.low[position]),
            rubrics=moves,
        )
        for position, moves in zip(shown.tolist(), rubric_moves(by_case, shown), strict=True)
    ]
    return Listing[CaseDrop].of_first(first, len(fallen))


def _particulars(pair_index: PairIndex, against: BaselinePairing) -> Particulars:
    by_case, keys = against.by_case, pair_index.case_index.keys
    unseen = np.flatnonzero(by_case.unseen).tolist()
    return Particulars(
        fallen_rubrics=_drops(against.rubrics.keys, against.rubrics.units, *against.by_rubric),
        fallen_cases=_fallen_cases(keys, by_case),
        unseen_cases=Listing[str].of_first([keys[p] for p in unseen[:_MAX_LISTED]], len(unseen)),
    )
