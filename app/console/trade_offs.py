"""Candidates' scores against what they cost and how long they take."""

from collections.abc import Sequence
from typing import NamedTuple

from app.domain.scores.dashboards import Standing

# The cost of one result is often a fraction of a cent.
_RESULTS_PRICED = 1000


class Spot(NamedTuple):
    number: int
    """The candidate's row in the table under the plots."""
    standing: Standing
    amount: float
    upper: float
    """The 95th percentile of a latency, and otherwise the amount again."""
    measured: int
    """The number of results that the amount comes from."""

    @property
    def is_partial(self) -> bool:
        """Whether some result lacks the measurement, which may then be far from typical."""
        counts = self.standing.summary.counts
        return self.measured < (counts.total - counts.missing) * len(self.standing.snapshots)


def costs(standings: Sequence[Standing]) -> dict[int, Spot]:
    """Place, by row, each candidate that recorded a cost. An unknown cost is not zero."""
    spots = {}
    for number, standing in enumerate(standings, 1):
        cost, count = standing.measurements.cost, standing.measurements.cost_count
        if cost is not None:
            amount = cost / count * _RESULTS_PRICED
            spots[number] = Spot(number, standing, amount, amount, count)
    return spots


def latencies(standings: Sequence[Standing]) -> dict[int, Spot]:
    spots = {}
    for number, standing in enumerate(standings, 1):
        measured = standing.measurements
        median, upper = measured.latency_ms_p50, measured.latency_ms_p95
        if median is not None and upper is not None:
            spots[number] = Spot(number, standing, median, upper, measured.latency_count)
    return spots
