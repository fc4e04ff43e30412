"""A Goal's final claim: what the held-out Cases show, and how certain it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from app.domain.goals.criteria import Criterion, Measurement
from app.domain.goals.goals import Claim, GoalCandidate, GoalOutcome
from app.domain.plurals import counted
from app.domain.scores.assessments import Difference


class FinalEvaluation(NamedTuple):
    candidate: GoalCandidate
    measurements: list[Measurement]
    intervals: list[tuple[float, float] | None]
    """The confidence interval of each measurement that is a score."""
    starting: list[Measurement]
    development: list[Measurement]
    comparison: Difference | None
    other_claims: int


def outcome_of(measurements: Sequence[Measurement]) -> GoalOutcome:
    if any(m.standing == "unmet" and not m.shortage for m in measurements):
        return "not_achieved"
    sure = all(m.standing == "met" and not m.shortage for m in measurements)
    return "achieved" if sure else "inconclusive"


def make_claim(final: FinalEvaluation) -> Claim:
    return Claim(
        outcome=outcome_of(final.measurements),
        candidate=final.candidate.number,
        harness=final.candidate.harness or "",
        harness_id=final.candidate.harness_id or "",
        measurements=final.measurements,
        starting_measurements=final.starting,
        comparison=final.comparison,
        evidence=list(_evidence(final)),
    )


def _evidence(final: FinalEvaluation) -> Iterator[str]:
    for found, interval, before in zip(
        final.measurements, final.intervals, final.development, strict=True
    ):
        yield _finding(found, interval)
        if before.standing == "met" and found.standing == "unmet":
            yield (
                f"It had {_figure(before.criterion, before.value)} on the development Cases, and "
                "that did not carry over: it may be fitted to them."
            )
    yield _against_start(final)
    if final.other_claims:
        yield (
            f"Other Goals have made {counted(final.other_claims, 'claim')} on this Benchmark. Each "
            "further look at the same held-out Cases makes a lucky result likelier."
        )


def _figure(criterion: Criterion, value: float | None) -> str:
    """Format a value without an exponent, and finely enough to tell a near miss from the target."""
    units = {"score": (100, "%"), "latency_ms": (1, " ms"), "latency_ms_p95": (1, " ms")}
    scale, unit = units.get(criterion.measure, (1, ""))
    return np.format_float_positional((value or 0) * scale, 4, fractional=False, trim="-") + unit


def _finding(found: Measurement, interval: tuple[float, float] | None) -> str:
    criterion = found.criterion
    demand = f"{criterion.heading} {_figure(criterion, criterion.limit)}"
    if found.value is None:
        lack = (
            "Some Cases failed to execute, or did not record it"
            if criterion.is_usage
            else "No Case has it"
        )
        return f"{demand}: unmeasured. {lack}, so it is not met."
    value = _figure(criterion, found.value)
    if found.best_value != found.value:
        value += f" to {_figure(criterion, found.best_value)}, as the unknown outcomes fall,"
    said = f"{demand}: {found.standing}, at {value} on {found.cases:,} held-out Cases."
    if found.shortage:
        return f"{said} {found.shortage}"
    if interval is None:
        return said
    said += f" Its 95% interval is {interval[0]:.1%} to {interval[1]:.1%}"
    if interval[0] < criterion.limit <= interval[1]:
        return f"{said}, so on new Cases it could fall on either side of the target."
    return f"{said}."


def _against_start(final: FinalEvaluation) -> str:
    if not final.candidate.number:
        return "No candidate beat the starting Version, so these figures are its own."
    change = final.comparison
    if change is None or change.interval is None:
        return "No Case was scored for both it and the starting Version, so they are not compared."
    delta, low, high = (100 * value for value in (change.delta or 0, *change.interval))
    return (
        f"Against the starting Version: {change.verdict.replace('_', ' ')}. The score changed by "
        f"{delta:+.1f} points (95% interval {low:+.1f} to {high:+.1f}, "
        f"p = {change.p_value:.2g}) over {change.paired:,} paired Cases, of which "
        f"{change.gains:,} gained and {change.regressions:,} regressed."
    )
