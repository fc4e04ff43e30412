"""Choosing a judge: starting a comparison, its ranking, and how to adopt a contender."""

from typing import Annotated, Any

import yaml
from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.console.deps import SentFields, fields_as, require
from app.console.editing import may_edit
from app.console.judge_form import Card, Choices, cards_in, request_of
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import Rubric
from app.domain.benchmarks.versions import Version
from app.domain.experts.judge_comparisons import (
    MAX_CONTENDERS,
    MAX_SIZE,
    Contender,
    ContenderQuery,
    JudgeComparisonForecast,
)
from app.domain.model import Name
from app.domain.paging import Paging
from app.services.benchmarks import versions
from app.services.experts import judge_comparisons, judge_rankings
from app.services.runtime import Tx
from app.storage.experts import judge_comparisons as stored_comparisons
from app.storage.experts import labels

router = APIRouter(route_class=PageRoute)
LIST = "/console/versions/{version}/agreement/judges"
COMPARISON = "/console/judge-comparisons/{judge_comparison}"

_RUBRICS_OFFERED = 1000


class Shown(Paging):
    limit: int = Field(25, ge=1, le=100)
    contender: Name | None = None
    """The default is the winner, or else the first in the ranking."""


async def _rubrics_of(tx: Tx, pair_index: PairIndex, cards: list[Card]) -> dict[str, Rubric]:
    keys = {key for card in cards for key in (card.rubrics, card.filled_from)}
    return await versions.rubrics_named(tx, pair_index, keys)


async def _list_screen(
    tx: Tx,
    pair_index: PairIndex,
    paging: Paging,
    cards: list[Card],
    choices: Choices,
    forecast: JudgeComparisonForecast | None = None,
) -> Screen:
    version, table = pair_index.version, pair_index.rubric_table
    rubrics = await _rubrics_of(tx, pair_index, cards)
    judged = [
        key for key, is_judged in zip(table.rubric_keys, table.judged, strict=True) if is_judged
    ]
    return Screen(
        "judges/list.html",
        comparisons=await stored_comparisons.page(tx, version.id, paging),
        has_labels=bool(judged and await labels.labelled_trials(tx, version.id, 1)),
        can_edit=await may_edit(tx, version.project, version.benchmark),
        cards=[card.filled(rubrics) for card in cards],
        graded={key for key, rubric in rubrics.items() if rubric.scale},
        choices=choices,
        forecast=forecast,
        providers=tx.runtime.gateway.describe(),
        rubric_keys=judged[:_RUBRICS_OFFERED],
        most={"cards": MAX_CONTENDERS, "size": MAX_SIZE},
    )


def _new_card(version: Version) -> list[Card]:
    return [Card.like(version.judge)] if version.judge else []


@router.get(LIST, dependencies=[require("viewer")])
async def list_judge_comparisons(
    tx: ReadTx,
    version: str,
    paging: Annotated[Paging, fields_as(Paging)],
    choices: Annotated[Choices, fields_as(Choices)],
) -> Screen:
    pair_index = await versions.open_pair_index(tx, version)
    return await _list_screen(tx, pair_index, paging, _new_card(pair_index.version), choices)


@router.post(LIST, dependencies=[require("editor")])
async def prepare_judge_comparison(
    tx: ReadTx, version: str, fields: SentFields, choices: Annotated[Choices, fields_as(Choices)]
) -> Screen:
    pair_index, forecast = await versions.open_pair_index(tx, version), None
    cards = [card for row, card in enumerate(cards_in(fields)) if row != choices.remove]
    if choices.intent == "estimate":
        new = request_of(cards, choices, await _rubrics_of(tx, pair_index, cards))
        forecast = await judge_comparisons.forecast_comparison(tx, version, new)
    elif choices.intent == "add" and len(cards) < MAX_CONTENDERS:
        cards += _new_card(pair_index.version)
    return await _list_screen(tx, pair_index, Paging(), cards, choices, forecast)


@router.post(f"{LIST}/start", dependencies=[require("editor")])
async def start_judge_comparison(
    tx: WriteTx, version: str, fields: SentFields, choices: Annotated[Choices, fields_as(Choices)]
) -> Response:
    pair_index, cards = await versions.open_pair_index(tx, version), cards_in(fields)
    new = request_of(cards, choices, await _rubrics_of(tx, pair_index, cards))
    started = await judge_comparisons.start_comparison(tx, version, new)
    return see_other(COMPARISON.format(judge_comparison=started.id))


@router.get(COMPARISON, dependencies=[require("viewer")])
async def show_judge_comparison(
    tx: ReadTx, judge_comparison: str, query: Annotated[Shown, fields_as(Shown)]
) -> Screen:
    report = await judge_rankings.report_comparison(tx, judge_comparison)
    version = await versions.get_version(tx, report.version_id)
    name = query.contender or report.winner or report.ranking[0].name
    shown, disagreements = report.contenders[report.place_of(name)], None
    if report.state != "running":
        listed = ContenderQuery.of(query, contender=name)
        disagreements = await judge_rankings.list_tuning_disagreements(tx, report.id, listed)
    return Screen(
        "judges/comparison.html",
        version=version,
        report=report,
        shown=shown,
        adoption=_as_in_a_benchmark_file(shown, version),
        # An unset field is sent empty, or the form would keep the present judge's value.
        judge_entries={f"judge.{n}": "" if v is None else v for n, v in shown.judge},
        disagreements=disagreements,
        can_edit=await may_edit(tx, version.project, version.benchmark),
    )


def _as_in_a_benchmark_file(contender: Contender, version: Version) -> str:
    changes: dict[str, Any] = {}
    if contender.judge != version.judge:
        changes["judge"] = contender.judge.model_dump(exclude_defaults=True)
    if contender.rubrics:
        changes["rubrics"] = [
            {"key": key, **wording.model_dump(exclude_none=True)}
            for key, wording in contender.rubrics.items()
        ]
    return yaml.safe_dump(changes, allow_unicode=True, sort_keys=False) if changes else ""


@router.post(f"{COMPARISON}/cancel", dependencies=[require("editor")])
async def cancel_judge_comparison(tx: WriteTx, judge_comparison: str) -> Response:
    await judge_comparisons.cancel_comparison(tx, judge_comparison)
    return see_other(COMPARISON.format(judge_comparison=judge_comparison))


@router.post(f"{COMPARISON}/retry", dependencies=[require("editor")])
async def retry_judge_comparison(tx: WriteTx, judge_comparison: str) -> Response:
    await judge_comparisons.retry_comparison(tx, judge_comparison)
    return see_other(COMPARISON.format(judge_comparison=judge_comparison))
