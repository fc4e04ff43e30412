"""Adding and editing a Case."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import MISSING, Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.case_fields import edited, fields_of, form_of, shaped_like
from app.console.deps import SentFields, fields_as, require
from app.console.editing import content_to_save
from app.console.facet_fields import dimensions_in, known_facets, picked_facets
from app.console.inputs import Fields
from app.console.pages.case_list import CASES_PAGE
from app.console.pages.case_view import show_saved, version_if_named
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.access.projects import ArchiveQuery
from app.domain.assets import Publishing
from app.domain.benchmarks.case_search import CaseFilter
from app.domain.benchmarks.cases import CASES, Case, CaseContent, CaseRevision
from app.domain.benchmarks.facets import Facets
from app.domain.ids import digest_of
from app.domain.limits import Limits
from app.domain.model import Name, Params, Ref, Slug, Text
from app.services.benchmarks import case_edits
from app.services.runs import results
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.access import projects as stored_projects
from app.storage.benchmarks import benchmarks as stored_benchmarks

router = APIRouter(route_class=PageRoute)
_SHAPED = ("input", "reference")


class Source(Params):
    """What fills the form. The form sends it back, so that its fields are read against the same."""

    version_id: Ref | None = None
    reference_from: Ref | None = None
    """This Trial's response to the Case is offered as the reference."""
    reference_field: str | None = None
    """The response goes in this field, where the reference has fields and the response has none."""
    like: Ref | None = None
    """A new Case gets the fields of the Case with this id, since checks may look for them."""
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


@router.get(f"{CASES_PAGE}/new", dependencies=[require("editor")])
async def show_new_case(
    tx: ReadTx, project: str, query: Annotated[NewQuery, fields_as(NewQuery)], fields: SentFields
) -> Screen:
    frozen, original = await version_if_named(tx, project, query.version_id), None
    if fields.get("from"):
        key = validated(EditQuery, key=fields["from"]).key
        original = await case_edits.case_in(tx, project, key, frozen)
    benchmark = frozen.benchmark if frozen else query.benchmark
    model = None if original or query.as_json else await case_edits.typical(tx, project, benchmark)
    draft = Case.of(original) if original else _blank(model, [])
    dimensions = dimensions_in(query.dimension, "dimension")
    asked = {"dimensions": dimensions, "topics": query.topic, "scenarios": query.scenario}
    asked["patterns"] = query.pattern
    facets = validated(Facets, **dict(draft.facets) | {n: v for n, v in asked.items() if v})
    benchmarks = (await stored_benchmarks.page(tx, project, ArchiveQuery())).items
    source = Source(as_json=query.as_json, benchmark=benchmark, like=model.id if model else None)
    wanted = {name: fields_of(_values(model)[name]) for name in _SHAPED} if model else {}
    shown = {"case": None, "original": original, "benchmarks": benchmarks, "wanted": wanted}
    newest = await stored_assets.get(tx, project, CASES, original.key) if original else None
    outdated_in = frozen if newest and Case.of(newest) != draft else None
    return await _form(
        tx, project, draft.but(facets=facets), source, outdated_in=outdated_in, **shown
    )


@router.get(f"{CASES_PAGE}/edit", dependencies=[require("editor")])
async def show_case_form(
    tx: ReadTx, project: str, query: Annotated[EditQuery, fields_as(EditQuery)]
) -> Screen:
    newest = await stored_assets.get(tx, project, CASES, query.key)
    if newest.key != query.key:
        newest = await stored_assets.get(tx, project, CASES, newest.key)
    case, source, is_same_input = newest, Source.of(query), True
    if frozen := await version_if_named(tx, project, query.version_id):
        if own := await case_edits.own_revision(tx, newest, frozen):
            case, source = own, source.but(benchmark=frozen.benchmark)
        held = await case_edits.case_in(tx, project, case.key, frozen)
        is_same_input = held.content == case.content
    response = await _response(tx, case, source)
    draft = _with_response(case, response, source.reference_field)
    shown = {"case": case, "original": None, "newest": newest, "is_same_input": is_same_input}
    if response is not MISSING:
        shown |= {"response": response, "needs_field": _needs_field(case, response)}
    return await _form(tx, project, draft, source, **shown)


@router.post(f"{CASES_PAGE}/save", dependencies=[require("editor")])
async def save_case(
    tx: WriteTx, project: str, form: Annotated[CaseForm, fields_as(CaseForm)], fields: SentFields
) -> Response:
    source_id = form.based_on or form.variation_of
    source = await stored_assets.get(tx, project, CASES, source_id) if source_id else None
    base = source if form.based_on else None
    model = await stored_assets.get(tx, project, CASES, form.like) if form.like else None
    draft = _blank(model, form.pattern)
    if source:
        draft = _with_response(source, await _response(tx, source, form), form.reference_field)
    key = base.key if base else form.key
    case = await asyncio.to_thread(_case_from, draft, model, key, fields, tx.limits, form.as_json)
    case = await content_to_save(tx, project, CASES, case, fields)
    note = form.note or (f"A variation of {source.key}." if source and not base else None)
    how = Publishing(note=note, benchmark=form.benchmark)
    return show_saved(project, await case_edits.save_case(tx, project, case, how, base))


async def _response(tx: Tx, case: CaseRevision, source: Source) -> Any:
    if source.reference_from is None:
        return MISSING
    return (await results.get_result(tx, source.reference_from, case.key)).response


def _with_response(case: CaseRevision, response: Any, field: str | None) -> Case:
    if response is MISSING or (_needs_field(case, response) and field not in case.reference):
        return Case.of(case)
    into_field = _needs_field(case, response)
    return Case.of(case, reference=case.reference | {field: response} if into_field else response)


def _needs_field(case: Case, response: Any) -> bool:
    return bool(fields_of(case.reference)) and not isinstance(response, dict)


def _blank(model: Case | None, patterns: list[str]) -> Case:
    has_fields = {name: bool(model and fields_of(_values(model)[name])) for name in _SHAPED}
    return Case.model_construct(
        key="",
        content=CaseContent.model_construct(input={} if has_fields["input"] else MISSING),
        reference={} if has_fields["reference"] else None,
        facets=Facets(patterns=patterns),
    )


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


def _case_from(
    draft: Case, model: Case | None, key: str | None, fields: Fields, limits: Limits, as_json: bool
) -> Case:
    values = {n: edited(n, v, fields, limits, as_json=as_json) for n, v in _values(draft).items()}
    if model:
        values |= {
            name: shaped_like(_values(model)[name], values[name], limits) for name in _SHAPED
        }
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
