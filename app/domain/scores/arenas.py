"""The arena: every pair of columns, Case against Case."""

from collections.abc import Sequence
from itertools import combinations
from urllib.parse import urlencode

import numpy as np
from pydantic import Field

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.groups import Flags
from app.domain.model import Json, Ref, View
from app.domain.scores.differences import ChangeArrays
from app.domain.scores.matrix import MatrixColumn, Population, ScoredColumn, matrix_column
from app.domain.scores.regressions import ALPHA, Finding, Rule
from app.domain.scores.significance import holm, holm_level
from app.domain.scores.slices import Slice


class ArenaQuery(Slice):
    runs: list[Ref] = Field(default_factory=list)
    """Ids of Runs, or of single Trials. The default is the newest representative Runs."""


class Match(View):
    """A comparison of two columns, counted in Cases from the side of `candidate`."""

    baseline: str
    candidate: str
    wins: int
    ties: int
    losses: int
    unpaired: int
    """The number of Cases with an unknown outcome on either side, which are not compared."""
    delta: float | None
    p_value: float | None
    adjusted_p_value: float | None
    """The p-value adjusted by Holm's method over all the matches."""
    verdict: Finding
    """The comparison's verdict, at a significance level corrected for all the matches."""
    significant: bool
    """Whether the verdict is `better` or `worse`."""
    comparable: bool
    """Whether the two columns aggregate their Trials alike and had the same check rules."""
    link: str
    """The path of the full comparison."""


class Arena(View):
    version_id: str
    filter: dict[str, Json]
    population: Population
    columns: list[MatrixColumn]
    omitted_runs: int
    """The number of representative Runs that did not fit in the default columns."""
    matches: list[Match]
    """A match for each pair of columns, with the earlier column as the baseline."""


def build_arena(
    pair_index: PairIndex,
    query: ArenaQuery,
    population: Flags,
    columns: Sequence[ScoredColumn],
    changes: Sequence[ChangeArrays],
    omitted: int,
) -> Arena:
    """`changes` has one row for each combination of two columns, in order."""
    filter_, paired = query.slice_filter, [found for found in changes if found.paired[0]]
    adjusted = iter(holm(np.array([found.p_value[0] for found in paired])).tolist())
    rule = Rule(alpha=holm_level(np.array([found.sure_p[0] for found in paired]), ALPHA))
    comparison = f"/v1/benchmark-versions/{pair_index.version.id}/comparison"
    matches = []
    for (a, b), found in zip(combinations(columns, 2), changes, strict=True):
        sides = {"baseline": a.column.id, "candidate": b.column.id}
        change, verdict = found.row(0), rule.finding(found)
        match = Match.of(
            change | sides,
            wins=change["gains"],
            ties=change["paired"] - change["gains"] - change["regressions"],
            losses=change["regressions"],
            adjusted_p_value=next(adjusted) if change["paired"] else None,
            verdict=verdict,
            significant=verdict in ("better", "worse"),
            comparable=bool(found.comparable[0]),
            link=f"{comparison}?{urlencode(sides | filter_, True)}",
        )
        matches.append(match)
    return Arena(
        version_id=pair_index.version.id,
        filter=filter_,
        population=Population.marked(population),
        columns=[matrix_column(column, population if filter_ else None) for column in columns],
        omitted_runs=omitted,
        matches=matches,
    )
