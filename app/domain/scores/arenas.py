"""The arena: every pair of columns, Case against Case."""

from collections.abc import Sequence
from itertools import combinations
from urllib.parse import urlencode

import numpy as np
from pydantic import Field

from app.domain.benchmarks.layout import Layout
from app.domain.groups import Flags
from app.domain.model import Json, Ref, View
from app.domain.scores.differences import ALPHA, Changes
from app.domain.scores.matrix import MatrixColumn, Population, ScoredColumn, matrix_column
from app.domain.scores.significance import holm
from app.domain.scores.slices import Slice, one_row


class ArenaQuery(Slice):
    runs: list[Ref] = Field(default_factory=list)
    """Ids of Runs, or of single Trials. The default is the newest representative Runs."""


class Match(View):
    """Counted in Cases, from the side of `candidate`."""

    baseline: str
    candidate: str
    wins: int
    ties: int
    losses: int
    unpaired: int
    """Unknown on either side, and so neither a win, a tie nor a loss."""
    delta: float | None
    p_value: float | None
    adjusted_p_value: float | None
    """By Holm's method, over all the matches."""
    significant: bool
    link: str
    """The full comparison."""


class Arena(View):
    version_id: str
    filter: dict[str, Json]
    population: Population
    columns: list[MatrixColumn]
    omitted_runs: int
    """Representative Runs that the default columns had no room for."""
    matches: list[Match]
    """One for each pair of columns, with the earlier column as the baseline."""


def build_arena(
    layout: Layout,
    query: ArenaQuery,
    population: Flags,
    columns: Sequence[ScoredColumn],
    omitted: int,
) -> Arena:
    pairs, row, filter_ = list(combinations(columns, 2)), one_row(population), query.slice_filter
    found = [Changes.between(a.cases, b.cases, row).row(0) for a, b in pairs]
    adjusted = iter(holm(np.array([f["p_value"] for f in found if f["paired"]], float)).tolist())
    comparison = f"/v1/benchmark-versions/{layout.version.id}/comparison"
    matches = []
    for (a, b), change in zip(pairs, found, strict=True):
        sides = {"baseline": a.column.id, "candidate": b.column.id}
        p = next(adjusted) if change["paired"] else None
        match = Match.of(
            change | sides,
            wins=change["gains"],
            ties=change["paired"] - change["gains"] - change["regressions"],
            losses=change["regressions"],
            adjusted_p_value=p,
            significant=p is not None and p <= ALPHA,
            link=f"{comparison}?{urlencode(sides | filter_, True)}",
        )
        matches.append(match)
    return Arena(
        version_id=layout.version.id,
        filter=filter_,
        population=Population.marked(population),
        columns=[matrix_column(column, population if filter_ else None) for column in columns],
        omitted_runs=omitted,
        matches=matches,
    )
