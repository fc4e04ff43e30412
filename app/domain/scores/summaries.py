"""The one summary that every aggregate takes, at any grouping."""

from functools import cache
from math import comb

import numpy as np

from app.domain.evaluation.outcomes import (
    EXECUTION_FAILED,
    FAIL,
    JUDGE_ERROR,
    MISSING,
    NOT_APPLICABLE,
    OUTCOMES,
    PASS,
    PENDING,
    Outcome,
)
from app.domain.groups import Floats, Groups, Indexes
from app.domain.model import View
from app.domain.scores.scoring import Scores

Z95 = 1.959963984540054


class Counts(View):
    """The number of Cases in each state."""

    total: int
    scored: int
    missing: int
    execution_failed: int
    judge_error: int
    pending: int
    not_applicable: int


class Summary(View):
    outcome: Outcome
    """The most severe unknown outcome among the Cases, or else whether they all pass."""
    counts: Counts
    complete: bool
    """Whether every applicable Case is scored."""
    score: float | None
    """The mean score of the scored Cases, or null if there are none."""
    pass_rate: float | None
    bounds: tuple[float, float] | None
    """The score if every unknown outcome went badly, and if every one went well."""
    interval: tuple[float, float] | None
    """The 95% interval of the score, with n counting scored Cases."""
    gate_failures: int
    """The number of Cases in which a gate Rubric failed, in any counted Trial."""
    pass_at_k: dict[str, float] | None
    """For each k, the chance that a Case passes in at least one of k Trials."""
    pass_hat_k: dict[str, float] | None
    """For each k, the chance that a Case passes in all of k Trials."""


def mean_scores(scores: Scores, rows: Groups) -> Floats:
    """Each row's score alone, for sorting. It is NaN where no Case is scored."""
    scored = scores.scored[rows.members]
    with np.errstate(invalid="ignore"):
        means: Floats = rows.sum(np.where(scored, scores.low[rows.members], 0)) / rows.sum(scored)
    return means


def overall(scores: Scores) -> Summary:
    return summarize(scores, Groups.listing([np.arange(len(scores.outcome))]))[0]


def summarize(scores: Scores, rows: Groups, totals: Indexes | None = None) -> list[Summary]:
    """A summary for each group of units. Cases in `totals` that have no unit are not applicable."""
    members = rows.members
    outcome = scores.outcome[members]
    states = rows.tally(outcome, len(OUTCOMES))
    n, n_applicable = states[:, PASS] + states[:, FAIL], rows.sizes - states[:, NOT_APPLICABLE]
    per_scored, per_applicable = np.maximum(n, 1), np.maximum(n_applicable, 1)
    scored, low = outcome <= FAIL, scores.low[members]
    known = low if scored.all() else low * scored
    total = rows.sum(known)
    bounds = [total, total]
    if (n < n_applicable).any():
        applicable = outcome != NOT_APPLICABLE
        bounds = [rows.sum(ends * applicable) for ends in (low, scores.high[members])]
    if scores.trials == 1:
        by_passes, passed = states[:, [FAIL, PASS]], states[:, PASS]
    else:
        # Unscored units are tallied in an extra last column, which is dropped.
        passes = np.where(scored, scores.passes[members], scores.trials + 1)
        by_passes = rows.tally(passes, scores.trials + 2)[:, :-1]
        passed = rows.sum(scores.pass_rate[members] * scored)
    at_k, hat_k = (by_passes @ t / per_scored[:, None] for t in _chances(scores.trials))
    ks = [str(k) for k in range(1, scores.trials + 1)]
    columns = (
        rows.sizes if totals is None else totals,
        states,
        total / per_scored + 0.0,
        passed / per_scored,
        np.column_stack(bounds) / per_applicable[:, None] + 0.0,
        _intervals(rows, known, total, per_scored),
        rows.sum(scores.gate_failed[members]) if scores.gate_failed.any() else np.zeros_like(n),
        at_k,
        hat_k,
    )
    return [_summary(ks, *row) for row in zip(*(c.tolist() for c in columns), strict=True)]


def _summary(
    ks: list[str],
    total: int,
    states: list[int],
    score: float,
    pass_rate: float,
    bounds: list[float],
    interval: list[float],
    gate_failures: int,
    at_k: list[float],
    hat_k: list[float],
) -> Summary:
    scored, applicable = states[PASS] + states[FAIL], sum(states[:NOT_APPLICABLE])
    gravest = max((code for code in range(NOT_APPLICABLE) if states[code]), default=NOT_APPLICABLE)
    return Summary(
        outcome=OUTCOMES[gravest],
        counts=Counts(
            total=total,
            scored=scored,
            missing=states[MISSING],
            execution_failed=states[EXECUTION_FAILED],
            judge_error=states[JUDGE_ERROR],
            pending=states[PENDING],
            not_applicable=total - applicable,
        ),
        complete=scored == applicable,
        score=score if scored else None,
        pass_rate=pass_rate if scored else None,
        bounds=(bounds[0], bounds[1]) if applicable else None,
        interval=(interval[0], interval[1]) if scored else None,
        gate_failures=gate_failures,
        pass_at_k=dict(zip(ks, at_k, strict=True)) if scored else None,
        pass_hat_k=dict(zip(ks, hat_k, strict=True)) if scored else None,
    )


@cache
def _chances(n: int) -> tuple[Floats, Floats]:
    """pass@k and pass^k for a Case with c passes in n Trials, indexed by c and k - 1."""
    all_pass = np.array([[comb(c, k) / comb(n, k) for k in range(1, n + 1)] for c in range(n + 1)])
    return 1 - all_pass[::-1], all_pass


def _intervals(rows: Groups, known: Floats, total: Floats, n: Indexes) -> Floats:
    """Use Wilson's interval where every score is 0 or 1, and otherwise Agresti and Coull's.

    Both add z²/2 pseudo-observations at each end of the scale, so that a small or unanimous sample
    never claims certainty. `known` is 0 for an unscored unit.
    """
    floor = np.minimum(rows.reduce(np.minimum, known), 0)
    padded = n + Z95**2
    centre = (total + Z95**2 / 2 * (floor + 1)) / padded
    squares = (rows.sum(known**2) + Z95**2 / 2 * (floor**2 + 1)) / padded
    general = Z95 * np.sqrt((squares - centre**2) / padded)
    wilson = Z95 / padded * np.sqrt(np.abs(total * (n - total) / n) + Z95**2 / 4)
    half = np.where(rows.reduce(np.logical_or, (known != 0) & (known != 1), False), general, wilson)
    # Rounding must not leave a score of exactly 0 or 1 outside its own interval.
    low, high = np.minimum(centre - half, total / n), np.maximum(centre + half, total / n)
    return np.column_stack([np.maximum(low, floor), np.minimum(high, 1)])
