"""Coverage Stories: what a Benchmark's Cases are meant to cover."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Response

from app.api.deps import ReadTx, WriteTx
from app.console.coverage_frame import pick_benchmark
from app.console.deps import SentFields, fields_as, require
from app.console.editing import content_to_save, history_of
from app.console.entries import Entries
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.console.story_form import kept_cards, story_from
from app.domain.assets import AssetQuery
from app.domain.coverage.grids import known_axes
from app.domain.coverage.reports import CurrentCoverageQuery, axes_of, why_uncountable
from app.domain.coverage.stories import STORIES, FiledStory, PublishCoverageStories, Story
from app.domain.errors import Invalid
from app.domain.model import Params, Ref, Slug
from app.domain.paging import Paging
from app.services.coverage import reports, stories
from app.services.coverage.ontology import current_ontology

router = APIRouter(route_class=PageRoute)
LIST = "/console/projects/{project}/stories"


class Named(Paging):
    benchmark: Slug | None = None
    key: Slug | None = None
    add: bool = False
    """Open the card of a new requirement."""


class Sent(Params):
    benchmark: Slug
    based_on: Ref | None = None
    add: bool = False


@router.get(LIST, dependencies=[require("viewer")])
async def list_stories(
    tx: ReadTx, project: str, query: Annotated[Named, fields_as(Named)]
) -> Screen:
    frame, listed, outcomes = await pick_benchmark(tx, project, query.benchmark), None, {}
    if benchmark := frame["benchmark"]:
        listed = await stories.list_stories(tx, project, benchmark.key, AssetQuery.of(query))
        asked = CurrentCoverageQuery(benchmark=benchmark.key, limit=1)
        outcomes = {s.id: s for s in (await reports.current_coverage(tx, project, asked)).stories}
    return Screen("coverage/stories.html", listed=listed, reports=outcomes, **frame)


@router.get(f"{LIST}/edit", dependencies=[require("editor")])
async def show_story_form(
    tx: ReadTx, project: str, query: Annotated[Named, fields_as(Named)]
) -> Response:
    frame = await pick_benchmark(tx, project, query.benchmark)
    if not (benchmark := frame["benchmark"]):
        return see_other(LIST.format(project=project))
    counter = await reports.current_counter(tx, project, benchmark.key)
    return Screen(
        "coverage/story_form.html",
        shown=query.key and await stories.get_story(tx, project, benchmark.key, query.key),
        axes=await asyncio.to_thread(known_axes, counter),
        adding=query.add,
        **frame,
    )


@router.post(f"{LIST}/edit", dependencies=[require("editor")])
async def save_story(
    tx: WriteTx, project: str, form: Annotated[Sent, fields_as(Sent)], fields: SentFields
) -> Response:
    benchmark, entries = form.benchmark, Entries(fields)
    base = await stories.get_story(tx, project, benchmark, form.based_on) if form.based_on else None
    yours, ontology = story_from(base, entries), await current_ontology(tx, project)
    for card, requirement in zip(kept_cards(base, entries), yours.requirements, strict=True):
        if reason := why_uncountable(requirement, axes_of(requirement, ontology)):
            raise Invalid.at(f"{card}.for_each", "uncountable_requirement", reason)
    filed = FiledStory.of(yours, key=f"{benchmark}/{yours.key}")
    story = Story.of(await content_to_save(tx, project, STORIES, filed, fields), key=yours.key)
    batch = PublishCoverageStories(coverage_stories=[story])
    await stories.publish_stories(tx, project, benchmark, batch)
    path = LIST.format(project=project)
    if form.add:
        return see_other(url(f"{path}/edit", benchmark=benchmark, key=story.key, add=1) + "#new")
    return see_other(url(path, benchmark=benchmark))


@router.get(f"{LIST}/history", dependencies=[require("viewer")])
async def show_story_history(
    tx: ReadTx, project: str, query: Annotated[Named, fields_as(Named)]
) -> Response:
    listing = url(LIST.format(project=project), benchmark=query.benchmark)
    if not (query.benchmark and query.key):
        return see_other(listing)
    history = await history_of(tx, project, STORIES, f"{query.benchmark}/{query.key}", query)
    title = f"Story {query.key}"
    return Screen(
        "coverage/history.html", subtab="Stories", title=title, back=listing, history=history
    )


@router.post(f"{LIST}/retire", dependencies=[require("editor")])
async def retire_story(
    tx: WriteTx, project: str, form: Annotated[Sent, fields_as(Sent)]
) -> Response:
    await stories.retire_story(tx, project, form.benchmark, form.based_on or "", None)
    return see_other(url(LIST.format(project=project), benchmark=form.benchmark))
