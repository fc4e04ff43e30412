"""The CI gate. A verdict is given only if it stands however the unknown outcomes fall."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from app.domain.benchmarks.layout import Layout
from app.domain.evaluation.outcomes import EXECUTION_FAILED
from app.domain.groups import Flags
from app.domain.model import Json, Model, Params, Ref, View
from app.domain.scores.comparisons import DifferingCondition, differing_conditions
from app.domain.scores.differences import ALPHA, EPSILON, Difference, Extremes, compare
from app.domain.scores.matrix import MatrixColumn, ScoredColumn, matrix_column
from app.domain.scores.scoring import Scores, changes
from app.domain.scores.slices import Slice, one_row
from app.domain.scores.summaries import Summary, summarize

Verdict = Literal["passed", "failed", "inconclusive"]
Kind = Literal["scored", "gate_rubrics", "min_score", "regression"]

_MOST_EXAMPLES = 10
# How much score may ride on unanswered Cases before it can no longer be put down to noise.
_STRAY_LOSS = 0.01
_VERDICTS: dict[bool | None, Verdict] = {True: "failed", False: "passed", None: "inconclusive"}


class Threshold(Slice):
    """A bar for part of the Version, such as one Policy or one Topic."""

    model_config = ConfigDict(strict=True)

    min_score: float | None = Field(None, le=1)
    tolerance: float | None = Field(None, ge=0, le=1)
    """Test this part too for a regression from the baseline, accepting a drop of this much."""

    @model_validator(mode="after")
    def _sets_a_bar(self) -> Self:
        if self.min_score is None and self.tolerance is None:
            raise ValueError("give `min_score`, `tolerance` or both")
        return self


class GateRequest(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"min_score": 0.8, "thresholds": [{"policy": ["accuracy"], "min_score": 0.9}]}
            ]
        }
    )

    min_score: float | None = Field(None, le=1)
    baseline: Ref | None = None
    """The id of a Run, or of a single Trial, that the candidate must not regress from."""
    tolerance: float = Field(0, ge=0, le=1)
    """A drop in score of this much is accepted, even when it is real."""
    alpha: float = Field(ALPHA, gt=0, le=1)
    """A drop is real when its p-value is at most this. With 1, every drop counts."""
    thresholds: list[Threshold] = Field(default_factory=list, max_length=100)

    @model_validator(mode="after")
    def _has_baseline(self) -> Self:
        tolerates = self.tolerance or any(t.tolerance is not None for t in self.thresholds)
        if tolerates and self.baseline is None:
            raise ValueError("`tolerance` is a drop from a baseline, so give `baseline` too")
        return self


class GateQuery(Params):
    format: Literal["json", "junit", "markdown"] = "json"


class GateCondition(View):
    kind: Kind
    name: str
    filter: dict[str, Json]
    """The part of the Version that it looks at. Empty for the whole."""
    verdict: Verdict
    reason: str
    cases: list[str]
    """Keys of the first Cases to look at, when it has not passed."""


class Gate(View):
    verdict: Verdict
    reasons: list[str]
    """Why: those of the conditions that have not passed or, if all have, of them all."""
    conditions: list[GateCondition]
    version_id: str
    version_name: str
    candidate: MatrixColumn
    baseline: MatrixColumn | None
    difference: Difference | None
    """From the baseline, over the whole Version."""
    differing_conditions: list[DifferingCondition]


@dataclass(frozen=True)
class Part:
    """A threshold, with the Cases and the scores that it looks at."""

    filter: dict[str, Json]
    min_score: float | None
    tolerance: float | None
    cases: Flags
    candidate: Scores
    baseline: Scores | None

    @cached_property
    def difference(self) -> Difference | None:
        return compare(self.baseline, self.candidate, self.cases) if self.baseline else None


class _Finding(NamedTuple):
    kind: Kind
    broken: bool | None
    """None when the unknown outcomes decide."""
    reason: str
    culprits: Flags


def decide(
    layout: Layout,
    request: GateRequest,
    candidate: ScoredColumn,
    baseline: ScoredColumn | None,
    parts: Sequence[Part],
) -> Gate:
    everyone, before = np.ones(len(layout.roster), np.bool_), baseline and baseline.cases
    tolerance = request.tolerance if baseline else None
    whole = Part({}, request.min_score, tolerance, everyone, candidate.cases, before)
    # Shared out, so that testing more parts raises no more false alarms.
    tests = max(sum(part.tolerance is not None for part in (whole, *parts)), 1)
    alpha = request.alpha if request.alpha == 1 else request.alpha / tests

    findings = [(whole, found) for found in _gate_rubrics(layout, candidate.cases)]
    findings += [(part, found) for part in (whole, *parts) for found in _bars(part, alpha)]
    findings.insert(0, (whole, _scored(candidate, alone=not findings)))
    conditions = [_condition(layout, part, found) for part, found in findings]
    verdicts = {condition.verdict for condition in conditions}
    verdict = next(v for v in map(_VERDICTS.__getitem__, (True, None, False)) if v in verdicts)
    unmet = [c for v in ("failed", "inconclusive") for c in conditions if c.verdict == v]
    return Gate(
        verdict=verdict,
        reasons=[f"{c.name}: {c.reason}" for c in unmet or conditions],
        conditions=conditions,
        version_id=layout.version.id,
        version_name=layout.version.name,
        candidate=matrix_column(candidate),
        baseline=baseline and matrix_column(baseline),
        difference=whole.difference,
        differing_conditions=differing_conditions(baseline.column, candidate.column)
        if baseline
        else [],
    )


def _condition(layout: Layout, part: Part, found: _Finding) -> GateCondition:
    filter_ = part.filter
    name = {
        "scored": "Scored Cases",
        "gate_rubrics": "Gate Rubrics",
        "min_score": "Minimum score",
        "regression": "No regression",
    }[found.kind]
    where = "; ".join(f"{k.replace('_', ' ')} {', '.join(v)}" for k, v in filter_.items())
    culprits = np.flatnonzero(found.culprits & part.cases)[:_MOST_EXAMPLES]
    return GateCondition(
        kind=found.kind,
        name=f"{name} ({where})" if where else name,
        filter=filter_,
        verdict=_VERDICTS[found.broken],
        reason=found.reason,
        cases=[] if found.broken is False else [layout.roster.keys[p] for p in culprits],
    )


def _unknown(scores: Scores) -> Flags:
    return scores.applicable & ~scores.scored


def _scored(candidate: ScoredColumn, *, alone: bool) -> _Finding:
    """No gate passes on no evidence. One that asks for nothing else asks for a complete Run."""
    summary = candidate.overall
    reason, enough = describe_counts(summary), summary.counts.scored > 0
    if alone:
        reason += " No minimum score, baseline or gate Rubric is set, so only this is checked."
        enough &= summary.complete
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


def _gate_rubrics(layout: Layout, scores: Scores) -> Iterator[_Finding]:
    if failed := int(scores.gate_failed.sum()):
        reason = f"A gate Rubric failed in {failed:,} of the Cases."
        yield _Finding("gate_rubrics", True, reason, scores.gate_failed)
    elif unknown := int(scores.gate_unknown.sum()):
        reason = f"A gate Rubric has no judgment in {unknown:,} of the Cases."
        yield _Finding("gate_rubrics", None, reason, scores.gate_unknown)
    elif layout.standard.gates[layout.pairs.rubrics].any():
        yield _Finding("gate_rubrics", False, "No gate Rubric failed.", scores.gate_failed)


def _bars(part: Part, alpha: float) -> Iterator[_Finding]:
    if part.min_score is not None:
        yield _min_score(part, part.min_score)
    if part.baseline and part.tolerance is not None and part.difference:
        yield _regression(part, part.baseline, part.difference, part.tolerance, alpha)


def _min_score(part: Part, minimum: float) -> _Finding:
    scores = part.candidate
    (summary,) = summarize(scores, one_row(part.cases))
    if summary.bounds is None:
        return _Finding("min_score", None, describe_counts(summary), _unknown(scores))
    low, high = summary.bounds
    bar = f"the minimum of {minimum:g}"
    if high < minimum - EPSILON:
        # With enough digits that a near miss does not read as the minimum itself.
        shown = f"{high:.4g}" if float(f"{high:.4g}") < minimum else f"{high:.10g}"
        reason = f"The score is {'' if summary.complete else 'at most '}{shown}, below {bar}."
        return _Finding("min_score", True, reason, scores.high < minimum - EPSILON)
    if low >= minimum - EPSILON and summary.counts.scored:
        reason = f"The score is {'' if summary.complete else 'at least '}{low:.4g}, meeting {bar}."
        return _Finding("min_score", False, reason, _unknown(scores))
    reason = f"The score could be from {low:.4g} to {high:.4g}, against {bar}."
    reason += "" if summary.counts.scored else " It takes a scored Case to meet that."
    return _Finding("min_score", None, f"{reason} {describe_counts(summary)}", _unknown(scores))


def _regression(
    part: Part, baseline: Scores, found: Difference, tolerance: float, alpha: float
) -> _Finding:
    scores = part.candidate
    broken = Extremes.between(baseline, scores, part.cases).regressed(tolerance, alpha)
    unknown = _unknown(baseline) | _unknown(scores)
    if found.delta is None and not broken:
        return _Finding("regression", None, "No Case is scored in both Runs.", unknown)
    if broken is False and (lost := _lost_unanswered(part, baseline, found, tolerance)).any():
        reading = f"It gave no response to {lost.sum():,} Cases in which the baseline may be ahead."
        return _Finding("regression", None, f"{describe_change(found)} {reading}", lost)
    culprits = unknown if broken is None else changes(baseline, scores) < 0
    if broken is None:
        reading = f"Whether it regressed depends on the {found.unpaired:,} with unknown outcomes."
    elif broken:
        past = f", and past the tolerance of {tolerance:g}" if tolerance else ""
        reading = f"That drop is {'not accepted' if alpha == 1 else 'more than noise'}{past}."
    elif found.delta is not None and found.delta >= 0:
        reading = "That is no regression."
    elif found.delta is not None and found.delta >= -tolerance - EPSILON:
        reading = f"That is within the tolerance of {tolerance:g}."
    else:
        reading = f"That is within noise: these Cases can show about {found.detectable_delta:.2g}."
    return _Finding("regression", broken, f"{describe_change(found)} {reading}", culprits)


def _lost_unanswered(part: Part, baseline: Scores, found: Difference, tolerance: float) -> Flags:
    """Unanswered Cases that may hide a drop. A few crashes would otherwise pass as noise."""
    scores, applicable = part.candidate, part.cases & part.candidate.applicable
    loss = baseline.high - scores.low
    lost: Flags = applicable & (scores.outcome >= EXECUTION_FAILED) & (loss > EPSILON)
    may_drop = found.bounds is not None and found.bounds[0] < -tolerance - EPSILON
    return lost & (may_drop and loss[lost].sum() > (_STRAY_LOSS + EPSILON) * applicable.sum())


def describe_change(found: Difference) -> str:
    if found.delta is None:
        return "No Case is scored in both Runs."
    return (
        f"The score changed by {found.delta:+.4g} over {found.paired:,} paired Cases "
        f"({found.gains:,} gained, {found.regressions:,} regressed, p = {found.p_value:.2g})."
    )
