"""The final claim: what the held-out Cases show, and what that is worth."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from app.domain.goals.criteria import Measurement
from app.domain.goals.goals import Claim, GoalCandidate, GoalOutcome
from app.domain.plurals import counted
from app.domain.scores.assessments import Difference

# With fewer, even a perfect score has a 95% interval that reaches below 0.84.
LEAST_CASES = 20


class FinalLook(NamedTuple):
    candidate: GoalCandidate
    measurements: list[Measurement]
    intervals: list[tuple[float, float] | None]
    """Of each measurement that is a score."""
    starting: list[Measurement]
    development: list[Measurement]
    comparison: Difference | None
    other_claims: int


def outcome_of(measurements: Sequence[Measurement]) -> GoalOutcome:
    # A failed gate has been seen to fail, however few the Cases.
    if any(
        m.standing == "unmet" and (m.cases >= LEAST_CASES or m.criterion.measure == "gate_failures")
        for m in measurements
    ):
        return "not_achieved"
    sure = all(m.standing == "met" and m.cases >= LEAST_CASES for m in measurements)
    return "achieved" if sure else "inconclusive"


def make_claim(look: FinalLook) -> Claim:
    return Claim(
        outcome=outcome_of(look.measurements),
        candidate=look.candidate.number,
        harness=look.candidate.harness or "",
        harness_id=look.candidate.harness_id or "",
        measurements=look.measurements,
        starting_measurements=look.starting,
        comparison=look.comparison,
        evidence=list(_evidence(look)),
    )


def _evidence(look: FinalLook) -> Iterator[str]:
    for found, interval, before in zip(
        look.measurements, look.intervals, look.development, strict=True
    ):
        yield _finding(found, interval)
        if before.standing == "met" and found.standing == "unmet":
            yield (
                f"It had {_figure(before.value)} on the development Cases, and that did not carry "
                "over: it may be fitted to them."
            )
    yield _against_start(look)
    if look.other_claims:
        yield (
            f"Other Goals have made {counted(look.other_claims, 'claim')} on this Benchmark. Each "
            "further look at the same held-out Cases makes a lucky result likelier."
        )


def _figure(value: float | None) -> str:
    """With digits enough that a near miss does not read as the target, and no exponent."""
    return np.format_float_positional(value or 0, precision=4, fractional=False, trim="-")


def _finding(found: Measurement, interval: tuple[float, float] | None) -> str:
    if found.value is None:
        lack = (
            "Some Cases failed to execute, or did not record it"
            if found.criterion.is_usage
            else "No Case has it"
        )
        return f"{found.text}: unmeasured. {lack}, so it is not met."
    value = _figure(found.value)
    if found.best_value != found.value:
        value += f" to {_figure(found.best_value)}, as the unknown outcomes fall,"
    said = f"{found.text}: {found.standing}, at {value} on {found.cases:,} held-out Cases."
    if found.cases < LEAST_CASES:
        return f"{said} That is too few for a claim, which takes {LEAST_CASES}."
    if interval is None:
        return said
    said += f" Its 95% interval is {interval[0]:.3f} to {interval[1]:.3f}"
    if interval[0] < found.criterion.limit <= interval[1]:
        return f"{said}, so on new Cases it could fall on either side of the target."
    return f"{said}."


def _against_start(look: FinalLook) -> str:
    if not look.candidate.number:
        return "No candidate beat the starting Version, so these figures are its own."
    change = look.comparison
    if change is None or change.interval is None:
        return "No Case was scored for both it and the starting Version, so they are not compared."
    low, high = change.interval
    return (
        f"Against the starting Version: {change.verdict.replace('_', ' ')}. The score changed by "
        f"{change.delta:+.3f} (95% interval {low:+.3f} to {high:+.3f}, "
        f"p = {change.p_value:.2g}) over {change.paired:,} paired Cases, of which "
        f"{change.gains:,} gained and {change.regressions:,} regressed."
    )
