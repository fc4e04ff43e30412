"""The scores of a Version and of those before it."""

from typing import NamedTuple

from app.domain.benchmarks.versions import Version
from app.domain.scores.columns import Column
from app.domain.scores.dashboards import ranked_kind
from app.domain.scores.histories import HistoryQuery, ScoreHistory, VersionPoint
from app.domain.scores.summaries import Summary
from app.services.benchmarks.versions import get_version, pair_index_of
from app.services.runs.columns import cached_view, columns_of, summaries_of
from app.services.runtime import Tx
from app.storage.benchmarks import versions
from app.storage.runs import runs

# A first read loads each Version that it shows, so the larger they are, the fewer are shown.
_MAX_CASES = 500_000
_MAX_VERSIONS = 50


class _Scored(NamedTuple):
    columns: list[Column]
    summaries: list[Summary]
    total: int


async def read_history(tx: Tx, version_id: str, query: HistoryQuery) -> ScoreHistory:
    newest = await get_version(tx, version_id)
    found = await versions.scored_until(tx, newest, query.candidate, _MAX_VERSIONS + 1)
    points: list[VersionPoint] = []
    kind, cases, total = "", 0, 0
    for count, version in enumerate(found):
        if len(points) >= query.limit or cases >= _MAX_CASES or count == _MAX_VERSIONS:
            return ScoreHistory(points=points, has_earlier=True)
        scored = await _scored(tx, version, query.candidate, query.limit - len(points))
        kind = kind or ranked_kind(scored.columns)
        points[:0] = [
            VersionPoint.of(
                column.run,
                run_id=column.run.id,
                version_number=version.number,
                reevaluated=column.run.original_id is not None,
                summary=summary,
                comparable=column.score_kind == kind,
            )
            for column, summary in zip(scored.columns, scored.summaries, strict=True)
        ]
        cases, total = cases + version.case_count, total + scored.total
    return ScoreHistory(points=points, has_earlier=total > len(points))


async def _scored(tx: Tx, version: Version, candidate: str | None, limit: int) -> _Scored:
    """The scores are remembered apart from the Version, which is large and may be forgotten."""

    async def load() -> _Scored:
        found, total = await runs.representatives(tx, version.id, limit, candidate)
        columns = await columns_of(tx, found)
        summaries = await summaries_of(tx, await pair_index_of(tx, version.id), columns)
        return _Scored(columns, summaries, total)

    def weigh(scored: _Scored) -> int:
        return sum(5000 * (len(column.trials) + 2) for column in scored.columns)

    activity = await runs.activity(tx, version.id, candidate)
    return await cached_view(tx, ("history", version.id, candidate, limit, activity), load, weigh)
