"""A Version's results: its dashboard, the matrix, the comparison and the arena."""

from collections.abc import Collection
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx
from app.console.deps import SentFields, fields_as, require
from app.console.inputs import model_from
from app.console.matrix_links import choices_of, labels_of
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Invalid
from app.domain.model import Params, Ref
from app.domain.scores.arenas import ArenaQuery
from app.domain.scores.comparisons import ComparisonQuery
from app.domain.scores.dashboards import DashboardQuery
from app.domain.scores.histories import MAX_POINTS, HistoryQuery
from app.domain.scores.matrix import MatrixQuery
from app.domain.scores.reliability import shown_ks
from app.domain.scores.slices import FACETS, GroupBy
from app.services.audits.reports import audited_runs
from app.services.benchmarks import versions
from app.services.runs.run_choices import newest_runs
from app.services.scores import comparisons, dashboards, histories, matrix
from app.services.scores.classifications import classifiers

router = APIRouter(route_class=PageRoute)
VERSION = "/console/versions/{version}"


class Picked(Params):
    runs: list[Ref] = Field(default_factory=list)
    """They are in order, with the baseline first."""
    ticked: list[Ref] = Field(default_factory=list)
    """They were ticked on the Runs page, whose order says nothing of which is the baseline."""
    baseline: Ref | None = None

    @property
    def columns(self) -> list[str]:
        # Ids sort by age, after the prefix that tells a Run from a Trial.
        by_age = sorted(self.ticked, key=lambda id_: id_.partition("_")[2])
        return sorted(by_age or self.runs, key=lambda id_: id_ != self.baseline)


@router.get(VERSION, dependencies=[require("viewer")])
async def show_dashboard(
    tx: ReadTx, version: str, query: Annotated[DashboardQuery, fields_as(DashboardQuery)]
) -> Screen:
    dashboard = await dashboards.read_dashboard(tx, version, query)
    ks = shown_ks([standing.planned_trials for standing in dashboard.candidates])
    audited = await audited_runs(tx, [standing.run_id for standing in dashboard.candidates])
    earlier = HistoryQuery(candidate=query.candidate, limit=min(query.limit, MAX_POINTS))
    history = await histories.read_history(tx, version, earlier)
    return Screen(
        "results/dashboard.html",
        dashboard=dashboard,
        history=history,
        query=query,
        ks=ks,
        audited=audited,
        has_classifiers=bool(await classifiers(tx, version)),
    )


@router.get(f"{VERSION}/matrix", dependencies=[require("viewer")])
async def show_matrix(
    tx: ReadTx,
    version: str,
    query: Annotated[MatrixQuery, fields_as(MatrixQuery)],
    picked: Annotated[Picked, fields_as(Picked)],
) -> Response:
    if picked.columns or picked.baseline:
        fitted = query.with_columns(picked.columns)
        if picked.baseline or fitted.but(cursor=query.cursor) != query:
            return see_other(url(f"/console/versions/{version}/matrix", **choices_of(fitted)))
    pair_index = await versions.open_pair_index(tx, version)
    filterable, mistyped = _filterable(pair_index), {}
    for field, values in filterable.items():
        given = getattr(query, field)
        if values and given and (unknown := set(given).difference(values)):
            mistyped[field] = min(unknown)
            changes: dict[str, Any] = {field: [value for value in given if value not in unknown]}
            query = query.but(**changes)
    found = await matrix.read_matrix(tx, version, query)
    return Screen(
        "results/matrix.html",
        Invalid.status if mistyped else 200,
        matrix=found,
        has_values=pair_index.rubric_table.has_values,
        mistyped=mistyped,
        query=query,
        labels=labels_of(found.columns),
        case_query=url("", **choices_of(query.but(runs=[]))).replace("?", "&", 1),
        groupings=get_args(GroupBy),
        filterable=filterable,
        choices=await newest_runs(tx, pair_index.version),
    )


def _filterable(pair_index: PairIndex) -> dict[str, Collection[str]]:
    """Return the values that each filter can take."""
    rubric_table, case_index = pair_index.rubric_table, pair_index.case_index
    rules = {"policy": rubric_table.policy_keys, "rubric": rubric_table.rubric_keys}
    facets = {str(kind): values for kind, values in case_index.facets.items() if kind in FACETS}
    return {**rules, **facets, "case": case_index.keys}


@router.get(f"{VERSION}/arena", dependencies=[require("viewer")])
async def show_arena(
    tx: ReadTx, version: str, query: Annotated[ArenaQuery, fields_as(ArenaQuery)]
) -> Screen:
    arena = await comparisons.read_arena(tx, version, query)
    return Screen(
        "results/arena.html",
        arena=arena,
        query=query,
        matches={(match.baseline, match.candidate): match for match in arena.matches},
        choices=await newest_runs(tx, await versions.get_version(tx, version)),
    )


@router.get(f"{VERSION}/comparison", dependencies=[require("viewer")])
async def show_comparison(
    tx: ReadTx, version: str, fields: SentFields, picked: Annotated[Picked, fields_as(Picked)]
) -> Response:
    choices = await newest_runs(tx, await versions.get_version(tx, version))
    if "baseline" in fields or "candidate" in fields:
        query = model_from(ComparisonQuery, fields)
        comparison = await comparisons.read_comparison(tx, version, query)
        chosen = picked.runs or [query.baseline, query.candidate]
        return Screen(
            "results/comparison.html", comparison=comparison, choices=choices, chosen_runs=chosen
        )
    if len(picked.ticked) > 2:
        message = "Tick two Runs to compare them, or one to compare it with the newest."
        raise Invalid.at("ticked", "needs_two_columns", message)
    sides = list(dict.fromkeys(picked.columns))
    if len(sides) < 2:
        # Runs that are used for score come first.
        others = sorted(choices.items, key=lambda run: not run.used_for_score)
        two = list(dict.fromkeys([*sides, *(run.id for run in others)]))[:2]
        sides = Picked(ticked=two).columns
    if len(sides) < 2:
        return Screen("results/comparison.html", comparison=None)
    if not picked.ticked and len(set(picked.runs)) < 2:
        # Nobody chose this pair, so it stays out of the address and of the other tabs.
        query = ComparisonQuery(baseline=sides[0], candidate=sides[1])
        comparison = await comparisons.read_comparison(tx, version, query)
        return Screen("results/comparison.html", comparison=comparison, choices=choices)
    # The other chosen Runs stay in the address, for the way back to the matrix.
    kept = sides if len(sides) > 2 else None
    path = f"/console/versions/{version}/comparison"
    return see_other(url(path, baseline=sides[0], candidate=sides[-1], runs=kept))
