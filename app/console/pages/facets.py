"""Declaring Dimensions, Topics, Topic Groups, Scenarios and Patterns."""

from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.case_fields import form_of
from app.console.deps import SentFields, fields_as, require
from app.console.editing import content_to_save, history_of, may_edit
from app.console.entries import Entries
from app.console.facet_forms import FACETS, declaration, examples_from
from app.console.inputs import lines_in
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.assets import AssetQuery, Content
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.facets import FacetKind
from app.domain.coverage.grids import known_axes
from app.domain.coverage.ontology import DIMENSIONS, Dimension, Value
from app.domain.coverage.reports import MAX_COMBINATIONS, CurrentCoverageQuery
from app.domain.errors import Invalid
from app.domain.model import Name, Params, Ref
from app.domain.paging import Paging
from app.services import assets
from app.services.coverage import reports
from app.services.runtime import Tx
from app.storage import assets as stored_assets

router = APIRouter(route_class=PageRoute)
LIST = "/console/projects/{project}/facets"


class Listing(Paging):
    kind: FacetKind = "topic"


class Named(Listing):
    key: Name | None = None
    based_on: Ref | None = None


class Declaring(Params):
    kind: Literal["dimension", "topic", "scenario"]
    values: list[str] = Field(default_factory=list)


@router.get(LIST, dependencies=[require("viewer")])
async def list_facets(
    tx: ReadTx, project: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    coverage = await reports.current_coverage(
        tx, project, CurrentCoverageQuery(limit=MAX_COMBINATIONS)
    )
    usage = {report.kind: report for report in coverage.facets}
    listed = await stored_assets.page(tx, project, FACETS[query.kind], AssetQuery.of(query))
    return Screen(
        "coverage/facets.html",
        kinds=FACETS,
        kind=query.kind,
        listed=listed,
        usage=usage,
        cases={each.value: each.cases for each in usage[query.kind].declared},
        editable=await may_edit(tx, project),
    )


@router.get(f"{LIST}/edit", dependencies=[require("editor")])
async def show_facet_form(
    tx: ReadTx, project: str, query: Annotated[Named, fields_as(Named)]
) -> Screen:
    kind, topics = FACETS[query.kind], None
    if query.kind == "topic_group":
        topics = known_axes(await reports.current_counter(tx, project)).get("topic")
    return Screen(
        "coverage/facet_form.html",
        kind=query.kind,
        noun=kind.noun,
        key=query.key,
        shown=query.key and await stored_assets.find(tx, project, kind, query.key),
        topics=topics.values if topics else [],
        form_of=form_of,
        editable=await may_edit(tx, project),
    )


@router.post(f"{LIST}/edit", dependencies=[require("editor")])
async def save_facet(
    tx: WriteTx, project: str, form: Annotated[Named, fields_as(Named)], fields: SentFields
) -> Response:
    kind, entries = FACETS[form.kind], Entries(fields)
    base = await stored_assets.get(tx, project, kind, form.based_on) if form.based_on else None
    examples = examples_from(getattr(base, "examples", []), fields, tx.limits)
    examples += [
        await _input_of(tx, project, key) for key in lines_in(entries.text("example_cases"))
    ]
    yours = declaration(kind, base, entries, examples)
    await assets.publish(
        tx, project, kind, [await content_to_save(tx, project, kind, yours, fields)]
    )
    return _to_list(project, form.kind)


@router.get(f"{LIST}/history", dependencies=[require("viewer")])
async def show_facet_history(
    tx: ReadTx, project: str, query: Annotated[Named, fields_as(Named)]
) -> Response:
    if not query.key:
        return _to_list(project, query.kind)
    kind, listing = FACETS[query.kind], url(LIST.format(project=project), kind=query.kind)
    return Screen(
        "coverage/history.html",
        subtab="Facets",
        title=f"{kind.noun} {query.key}",
        back=listing,
        history=await history_of(tx, project, kind, query.key, query),
    )


@router.post(f"{LIST}/retire", dependencies=[require("editor")])
async def retire_facet(
    tx: WriteTx, project: str, form: Annotated[Named, fields_as(Named)]
) -> Response:
    """It names a revision by its id, so that an edit which nobody here has seen is not retired."""
    await assets.decide(tx, project, FACETS[form.kind], form.based_on or "", "retired")
    return _to_list(project, form.kind)


@router.post(f"{LIST}/declare", dependencies=[require("editor")])
async def declare_used_values(
    tx: WriteTx, project: str, form: Annotated[Declaring, fields_as(Declaring)]
) -> Response:
    if not form.values:
        raise Invalid.at("values", "missing", "Tick at least one value.")
    kind, wanted = FACETS[form.kind], defaultdict[str, list[str]](list)
    for named in form.values:
        key, _, value = named.partition("=") if kind is DIMENSIONS else (named, "", "")
        wanted[key].append(value)
    await stored_assets.lock(tx, project)
    headers = await stored_assets.headers(tx, project, kind, [*wanted])
    stored = await stored_assets.revisions(tx, kind, [header.id for header in headers])
    newest = {revision.key: revision for revision in stored}
    contents: list[Content] = [
        _with_values(key, newest.get(key), values)
        if kind is DIMENSIONS
        else validated(kind.content, key=key, description=_description_of(newest.get(key)))
        for key, values in wanted.items()
    ]
    await assets.publish(tx, project, kind, contents)
    return _to_list(project, form.kind)


def _description_of(newest: Any) -> str | None:
    return newest.description if newest else None


def _with_values(key: str, newest: Any, names: list[str]) -> Dimension:
    values = {v.value: v for v in newest.values} if newest and newest.status == "approved" else {}
    values |= {name: validated(Value, value=name) for name in names if name not in values}
    return validated(
        Dimension, key=key, description=_description_of(newest), values=[*values.values()]
    )


async def _input_of(tx: Tx, project: str, key: str) -> Any:
    if "\0" in key or not (case := await stored_assets.find(tx, project, CASES, key)):
        raise Invalid.at("example_cases", "unknown_key", f"The Project has no Case {key!r}.")
    return case.content.input


def _to_list(project: str, kind: str) -> Response:
    return see_other(url(LIST.format(project=project), kind=kind))
