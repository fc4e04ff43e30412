"""A Version's results: its dashboard, the matrix, the comparison and the arena."""

from typing import get_args

from pydantic import Field

from app.console.inputs import Fields, model_from
from app.console.rendering import Screen, see_other, url
from app.console.routing import Answer, Pages
from app.domain.benchmarks.layout import Layout
from app.domain.errors import Invalid
from app.domain.model import Params, Ref
from app.domain.scores.arenas import ArenaQuery
from app.domain.scores.comparisons import ComparisonQuery
from app.domain.scores.dashboards import DashboardQuery
from app.domain.scores.matrix import MatrixQuery
from app.domain.scores.slices import FACETS, GroupBy
from app.services.benchmarks import versions
from app.services.runs.run_choices import newest_runs
from app.services.runtime import Tx
from app.services.scores import comparisons, dashboards, matrix

pages = Pages()
VERSION = "/console/versions/{version}"


class Sides(Params):
    runs: list[Ref] = Field(default_factory=list)


@pages.get(VERSION, "viewer")
async def show_dashboard(tx: Tx, version: str, query: DashboardQuery) -> Screen:
    dashboard = await dashboards.read_dashboard(tx, version, query)
    return Screen("results/dashboard.html", dashboard=dashboard, query=query)


@pages.get(f"{VERSION}/matrix", "viewer")
async def show_matrix(tx: Tx, version: str, query: MatrixQuery) -> Screen:
    found = await matrix.read_matrix(tx, version, query)
    layout = await versions.layout_of(tx, version)
    return Screen(
        "results/matrix.html",
        matrix=found,
        query=query,
        groupings=get_args(GroupBy),
        filterable=_filterable(layout),
        choices=await newest_runs(tx, layout.version),
    )


def _filterable(layout: Layout) -> dict[str, object]:
    """The values that each filter can take."""
    standard, roster = layout.standard, layout.roster
    rules = {"policy": standard.policy_keys, "rubric": standard.rubric_keys}
    facets = {str(kind): values for kind, values in roster.facets.items() if kind in FACETS}
    return {**rules, **facets, "case": roster.keys}


@pages.get(f"{VERSION}/arena", "viewer")
async def show_arena(tx: Tx, version: str, query: ArenaQuery) -> Screen:
    arena = await comparisons.read_arena(tx, version, query)
    return Screen(
        "results/arena.html",
        arena=arena,
        matches={(match.baseline, match.candidate): match for match in arena.matches},
        choices=await newest_runs(tx, await versions.get_version(tx, version)),
    )


@pages.get(f"{VERSION}/comparison", "viewer")
async def show_comparison(tx: Tx, version: str, fields: Fields, picked: Sides) -> Answer:
    choices = await newest_runs(tx, await versions.get_version(tx, version))
    if "baseline" in fields or "candidate" in fields:
        query = model_from(ComparisonQuery, fields)
        comparison = await comparisons.read_comparison(tx, version, query)
        return Screen("results/comparison.html", comparison=comparison, choices=choices)
    if len(picked.runs) > 2:
        message = "Tick two Runs to compare them, or one to compare it with the newest."
        raise Invalid.at("runs", "needs_two_columns", message)
    # Runs that are used for score come first.
    others = sorted(choices.items, key=lambda run: not run.used_for_score)
    two = list(dict.fromkeys([*picked.runs, *(run.id for run in others)]))[:2]
    if len(two) < 2:
        return Screen("results/comparison.html", comparison=None)
    # Ids sort by age.
    baseline, candidate = sorted(two)
    path = f"/console/versions/{version}/comparison"
    return see_other(url(path, baseline=baseline, candidate=candidate))
