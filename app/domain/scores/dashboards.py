"""A Version at a glance: who leads, where the weak spots are, and how scores have moved."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import urlencode

import numpy as np
from pydantic import Field

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.model import Name, Params, Ref, View
from app.domain.runs.runs import Candidate
from app.domain.runs.trials import Measurements
from app.domain.scores.columns import Column, ColumnHead
from app.domain.scores.regressions import Finding
from app.domain.scores.scoring import Scores
from app.domain.scores.slices import GroupBy, Rows
from app.domain.scores.summaries import Summary, mean_scores, summarize


class DashboardQuery(Params):
    limit: int = Field(20, ge=1, le=1000)
    """The most items in each list."""
    candidate: Name | None = None
    """Show only the revisions of the candidate with this name."""
    focus: Ref | None = None
    """The Run or Trial whose weakest Policies and slices are listed. The default is the leader."""


class Standing(ColumnHead):
    rank: int | None
    """The rank by the low end of `bounds`, and then by Cases scored, so that unknown outcomes never
    help. It is null if the Run has no score, or is not comparable."""
    comparable: bool
    """Whether the Run aggregates its Trials as the ranked Runs do."""
    against_leader: Finding | None
    """The verdict of a comparison with the leader as baseline. It is null for the leader, and for
    Runs listed beyond the matrix's column limit."""
    summary: Summary
    measurements: Measurements
    """Latency, cost and tokens, over the Trials that count."""
    created_at: datetime


class WeakSpot(View):
    group_by: GroupBy
    key: str
    link: str
    """The path of the matrix of this group's Cases, with the worst first."""
    summary: Summary


class HistoryPoint(View):
    run_id: str
    candidate: Candidate
    created_at: datetime
    summary: Summary
    comparable: bool
    """Whether the Run aggregates its Trials as the ranked Runs do."""


class Dashboard(View):
    version_id: str
    run_count: int
    candidate_count: int
    """The number of candidates, each of which has one representative Run."""
    omitted_runs: int
    """The number of older representative Runs left unranked because there are too many."""
    candidates: list[Standing]
    """The candidates' representative Runs, best first."""
    focus: ColumnHead | None
    weakest_policies: list[WeakSpot]
    weakest_slices: list[WeakSpot]
    history: list[HistoryPoint]
    """The newest representative Runs, oldest first."""


def ranked_kind(columns: Sequence[Column]) -> str:
    """The kind of score that is ranked: the mean if any Run has one, and else the commonest."""
    kinds = Counter(column.score_kind for column in reversed(columns))
    return "mean" if "mean" in kinds or not kinds else kinds.most_common(1)[0][0]


def ranked(
    summaries: Sequence[Summary], comparable: Sequence[bool]
) -> list[tuple[int, int | None]]:
    """Each summary's index and rank, the best first. Equals share a rank, the newest first."""

    def key(summary: Summary, is_comparable: bool) -> tuple[int, float, float]:
        if summary.bounds is None or summary.score is None:
            return 2, 0, 0
        # Between equal worst cases, the Run with more Cases scored ranks higher.
        return int(not is_comparable), -round(summary.bounds[0], 9), -summary.counts.scored

    keys = list(map(key, summaries, comparable))
    in_order = sorted(keys)
    return [
        (index, None if keys[index][0] else bisect_left(in_order, keys[index]) + 1)
        for index in sorted(range(len(keys)), key=lambda index: (keys[index], -index))
    ]


def weakest(
    pair_index: PairIndex, column: Column, scores: Scores, group_by: GroupBy, rows: Rows, limit: int
) -> list[WeakSpot]:
    means = mean_scores(scores, rows.units)
    order = np.argsort(means, kind="stable")[:limit]
    order = order[~np.isnan(means[order])]
    matrix = f"/v1/benchmark-versions/{pair_index.version.id}/matrix?runs={column.id}&sort=score"
    summaries = summarize(scores, rows.units.take(order), rows.totals[order])
    keys = [rows.keys[index] for index in order]
    return [
        WeakSpot(group_by=group_by, key=k, link=f"{matrix}&{urlencode([(group_by, k)])}", summary=s)
        for k, s in zip(keys, summaries, strict=True)
    ]
