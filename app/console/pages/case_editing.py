"""Reading one Case with its history, and adding, editing, retiring and restoring it."""

import asyncio
from base64 import b64encode
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response, UploadFile
from pydantic import MISSING, Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.case_fields import edited, form_of, with_image
from app.console.deps import SentFields, fields_as, require
from app.console.editing import content_to_save, history_of
from app.console.facet_fields import dimensions_in, known_facets, picked_facets
from app.console.inputs import Fields
from app.console.pages.case_list import CASES_PAGE
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.access.projects import ArchiveQuery
from app.domain.assets import Published, Publishing
from app.domain.benchmarks.case_search import CaseFilter
from app.domain.benchmarks.cases import CASES, Case, CaseContent, CaseRevision
from app.domain.benchmarks.facets import Facets
from app.domain.benchmarks.versions import Version
from app.domain.errors import Conflict, Invalid
from app.domain.ids import digest_of
from app.domain.limits import Limits
from app.domain.media.images import Unshowable, read_image
from app.domain.media.parts import Medium
from app.domain.model import Name, Params, Ref, Slug, Text
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks import case_edits
from app.services.benchmarks.versions import version_in
from app.services.runs import results
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.access import projects as stored_projects
from app.storage.benchmarks import benchmarks as stored_benchmarks
from app.storage.benchmarks import versions as stored_versions

router = APIRouter(route_class=PageRoute)
_BLANK = Case.model_construct(key="", content=CaseContent.model_construct(input=MISSING))


class ViewQuery(Paging):
    limit: int = Field(10, ge=1, le=100)
    key: Ref
    version_id: Ref | None = None
    saved: Literal["changed", "unchanged"] | None = None


class Source(Params):
    """What fills the form. The form sends it back, so that its fields are read against the same."""

    version_id: Ref | None = None
    reference_from: Ref | None = None
    """This Trial's response to the Case is offered as the reference."""
    as_json: bool = False
    benchmark: Slug | None = None


class EditQuery(Source):
    key: Ref


class NewQuery(Source, CaseFilter):
    pattern: list[Name] = Field(default_factory=list)


class CaseForm(Source):
    key: Name | None = None
    based_on: Ref | None = None
    variation_of: Ref | None = None
    pattern: list[Name] = Field(default_factory=list)
    note: Text | None = None


class Chosen(Params):
    case_id: Ref
    benchmark: Slug | None = None
    to: Literal["input", "case_materials"] = "input"


ChosenCase = Annotated[Chosen, fields_as(Chosen)]


@router.get(f"{CASES_PAGE}/view", dependencies=[require("viewer")])
async def view_case(
    tx: ReadTx, project: str, query: Annotated[ViewQuery, fields_as(ViewQuery)]
) -> Screen:
    frozen = await _version(tx, project, query.version_id)
    case = await case_edits.case_in(tx, project, query.key, frozen)
    history = await history_of(tx, project, CASES, case.key, Paging.of(query), changes_only=True)
    return Screen(
        "cases/view.html",
        project=await stored_projects.get(tx, project),
        query=query,
        case=case,
        frozen=frozen or await stored_versions.newest_holding(tx, project, case.id),
        left_out_of=await case_edits.leaving_out(tx, project, case.key),
        history=history,
        newest_id=(await stored_assets.headers(tx, project, CASES, [case.key]))[-1].id,
    )


@router.get(f"{CASES_PAGE}/new", dependencies=[require("editor")])
async def show_new_case(
    tx: ReadTx, project: str, query: Annotated[NewQuery, fields_as(NewQuery)], fields: SentFields
) -> Screen:
    frozen, original = await _version(tx, project, query.version_id), None
    if fields.get("from"):
        key = validated(EditQuery, key=fields["from"]).key
        original = await case_edits.case_in(tx, project, key, frozen)
    draft = Case.of(original) if original else _BLANK
    dimensions = dimensions_in(query.dimension, "dimension")
    asked = {"dimensions": dimensions, "topics": query.topic, "scenarios": query.scenario}
    asked["patterns"] = query.pattern
    facets = validated(Facets, **dict(draft.facets) | {n: v for n, v in asked.items() if v})
    benchmarks = (await stored_benchmarks.page(tx, project, ArchiveQuery())).items
    source = Source(
        as_json=query.as_json, benchmark=frozen.benchmark if frozen else query.benchmark
    )
    shown = {"case": None, "original": original, "benchmarks": benchmarks}
    return await _form(tx, project, draft.but(facets=facets), source, **shown)


@router.get(f"{CASES_PAGE}/edit", dependencies=[require("editor")])
async def show_case_form(
    tx: ReadTx, project: str, query: Annotated[EditQuery, fields_as(EditQuery)]
) -> Screen:
    newest = await stored_assets.get(tx, project, CASES, query.key)
    case = newest = await stored_assets.get(tx, project, CASES, newest.key)
    source, is_same_input = Source.of(query), True
    if frozen := await _version(tx, project, query.version_id):
        if own := await case_edits.own_revision(tx, newest, frozen):
            case, source = own, source.but(benchmark=frozen.benchmark)
        held = await case_edits.case_in(tx, project, case.key, frozen)
        is_same_input = held.content == case.content
    draft = await _draft(tx, case, source)
    shown = {"case": case, "original": None, "newest": newest, "is_same_input": is_same_input}
    return await _form(tx, project, draft, source, **shown)


@router.post(f"{CASES_PAGE}/save", dependencies=[require("editor")])
async def save_case(
    tx: WriteTx, project: str, form: Annotated[CaseForm, fields_as(CaseForm)], fields: SentFields
) -> Response:
    source_id = form.based_on or form.variation_of
    source = await stored_assets.get(tx, project, CASES, source_id) if source_id else None
    base = source if form.based_on else None
    blank = _BLANK.but(facets=Facets(patterns=form.pattern))
    draft = await _draft(tx, source, form) if source else blank
    key = base.key if base else form.key
    case = await asyncio.to_thread(_case_from, draft, key, fields, tx.limits, form.as_json)
    case = await content_to_save(tx, project, CASES, case, fields)
    note = form.note or (f"A variation of {source.key}." if source and not base else None)
    how = Publishing(note=note, benchmark=form.benchmark)
    return _saved(project, await case_edits.save_case(tx, project, case, how, base))


@router.post(f"{CASES_PAGE}/attach", dependencies=[require("editor")])
async def attach_image(tx: WriteTx, project: str, file: UploadFile, form: ChosenCase) -> Response:
    content = await file.read()
    try:
        image = await asyncio.to_thread(
            lambda: read_image(Medium("image", b64encode(content).decode()))
        )
    except Unshowable as fault:
        raise Invalid.at("file", "invalid_image", f"This file holds {fault}.") from None
    newest = await _still_newest(tx, project, form.case_id)
    value = with_image(getattr(newest.content, form.to), image.url, is_input=form.to == "input")
    case = Case.of(newest, content=newest.content.model_copy(update={form.to: value}))
    return _saved(project, await case_edits.save_case(tx, project, case, Publishing(), newest))


@router.post(f"{CASES_PAGE}/retire", dependencies=[require("editor")])
async def retire_case(tx: WriteTx, project: str, form: ChosenCase) -> Response:
    newest = await _still_newest(tx, project, form.case_id)
    await assets.decide(tx, project, CASES, newest.id, "retired")
    return see_other(url(f"{CASES_PAGE.format(project=project)}/view", key=newest.key))


@router.post(f"{CASES_PAGE}/bring-back", dependencies=[require("editor")])
async def bring_case_back(tx: WriteTx, project: str, form: ChosenCase) -> Response:
    """Put a retired Case in force again, or else into a Benchmark that leaves it out."""
    newest = await _still_newest(
        tx, project, form.case_id, "approved" if form.benchmark else "retired"
    )
    if form.benchmark:
        await case_edits.take_in(tx, project, form.benchmark, {newest.key})
        return see_other(url(f"{CASES_PAGE.format(project=project)}/view", key=newest.key))
    saved = await case_edits.save_case(tx, project, Case.of(newest), Publishing(), newest)
    return _saved(project, saved)


async def _version(tx: Tx, project: str, version_id: str | None) -> Version | None:
    return await version_in(tx, project, version_id) if version_id else None


async def _still_newest(
    tx: Tx, project: str, case_id: str, status: str = "approved"
) -> CaseRevision:
    await stored_assets.lock(tx, project)
    shown = await stored_assets.get(tx, project, CASES, case_id)
    newest = await stored_assets.get(tx, project, CASES, shown.key)
    if (newest.id, newest.status) != (shown.id, status):
        detail = "This Case has changed since the page was shown. Reload it, and try again."
        raise Conflict("outdated_version", detail)
    return newest


async def _draft(tx: Tx, case: CaseRevision, source: Source) -> Case:
    if source.reference_from is None:
        return Case.of(case)
    result = await results.get_result(tx, source.reference_from, case.key)
    if result.response is MISSING:
        raise Invalid.at(
            "reference_from", "no_response", "That Trial has no response to this Case."
        )
    return Case.of(case, reference=result.response)


def _values(case: Case) -> dict[str, Any]:
    return dict(case.content) | {"reference": case.reference, "metadata": case.metadata}


async def _form(tx: Tx, project: str, draft: Case, source: Source, **shown: Any) -> Screen:
    forms = await asyncio.to_thread(
        lambda: {n: form_of(n, v, as_json=source.as_json) for n, v in _values(draft).items()}
    )
    return Screen(
        "cases/form.html",
        project=await stored_projects.get(tx, project),
        draft=draft,
        source=source,
        forms=forms,
        known=await known_facets(tx, project),
        **shown,
    )


def _case_from(draft: Case, key: str | None, fields: Fields, limits: Limits, as_json: bool) -> Case:
    values = {n: edited(n, v, fields, limits, as_json=as_json) for n, v in _values(draft).items()}
    given = {name: value for name, value in values.items() if value is not MISSING}
    content = {name: given.pop(name) for name in CaseContent.model_fields if name in given}
    return validated(
        Case,
        # A file without keys gets the same.
        key=key or digest_of(content)[:16],
        content=content,
        facets=dict(draft.facets) | picked_facets(fields, draft.facets),
        world_instance_ref=draft.world_instance_ref,
        **given,
    )


def _saved(project: str, item: Published) -> Response:
    saved = "unchanged" if item["change"] == "unchanged" else "changed"
    return see_other(
        url(f"{CASES_PAGE.format(project=project)}/view", key=item["key"], saved=saved)
    )
