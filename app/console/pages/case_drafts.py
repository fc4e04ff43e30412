"""Having a model draft Cases for a gap, and adopting or discarding each."""

from collections import defaultdict
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import MISSING, Field

from app.api.deps import CurrentCaller, ReadTx, WriteTx
from app.api.forms import validated
from app.console.case_fields import edited, form_of
from app.console.coverage_frame import case_form_for
from app.console.deps import SentFields, fields_as, require
from app.console.editing import may_edit
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.assets import AssetQuery
from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.facets import FacetFilter
from app.domain.coverage.case_drafts import (
    AdoptedDraft,
    DraftAdoption,
    DraftDiscarding,
    DraftingDetail,
    NewDrafting,
)
from app.domain.coverage.grids import FacetQuery
from app.domain.coverage.ontology import PATTERNS, Pattern
from app.domain.errors import Invalid, NotFound
from app.domain.model import Name, Params, Ref, Text
from app.domain.paging import Paging
from app.services import assets
from app.services.coverage import case_drafts
from app.services.models import budgets
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.coverage import case_drafts as stored_drafts

router = APIRouter(route_class=PageRoute)
LIST = "/console/projects/{project}/case-drafts"
DRAFTING = "/console/case-drafts/{drafting}"


class Asking(FacetQuery):
    provider: Name
    model: Name
    count: int = 5
    instructions: Text | None = None
    search: Name | None = None
    recipe: Ref | None = None
    """The key of the Pattern to draft from. Without it, the next two fields declare one."""
    key: Name | None = None
    recipe_text: Text | None = None


class Chosen(Params):
    drafts: list[Ref] = Field(min_length=1)


@router.get(LIST, dependencies=[require("viewer")])
async def list_draftings(
    tx: ReadTx, project: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    page = await stored_drafts.page(tx, project, paging)
    return Screen(
        "coverage/draftings.html",
        draftings=page,
        waiting=await stored_drafts.proposed_counts(tx, [item.id for item in page.items]),
        editable=await may_edit(tx, project),
    )


@router.get(f"{LIST}/new", dependencies=[require("editor")])
async def show_drafting_form(
    tx: ReadTx,
    caller: CurrentCaller,
    project: str,
    query: Annotated[FacetQuery, fields_as(FacetQuery)],
) -> Screen:
    patterns = await stored_assets.page(
        tx, project, PATTERNS, AssetQuery(status="approved", limit=1000)
    )
    latest = (await stored_drafts.page(tx, project, Paging(limit=1))).items
    return Screen(
        "coverage/drafting_form.html",
        query=query,
        case_form=await case_form_for(tx, project, query),
        patterns=[each for each in patterns.items if each.key in (query.pattern or [each.key])],
        providers=budgets.list_providers(caller, project, Paging()).items,
        last=latest[0].request if latest else None,
        editable=await may_edit(tx, project),
    )


@router.post(f"{LIST}/new", dependencies=[require("editor")])
async def start_drafting(
    tx: WriteTx, project: str, form: Annotated[Asking, fields_as(Asking)]
) -> Response:
    new = validated(
        NewDrafting,
        gap=validated(FacetFilter, **dict(form.facets())),
        pattern=form.recipe or await _declare_pattern(tx, project, form),
        drafter={"provider": form.provider, "model": form.model},
        **form.model_dump(include={"count", "instructions", "search"}),
    )
    drafting = await case_drafts.start_drafting(tx, project, new)
    return see_other(DRAFTING.format(drafting=drafting.id))


@router.get(DRAFTING, dependencies=[require("viewer")])
async def show_drafting(tx: ReadTx, drafting: str) -> Screen:
    shown = await case_drafts.get_drafting(tx, drafting)
    adopted = [draft.case_id for draft in shown.drafts if draft.case_id]
    return Screen(
        "coverage/drafting.html",
        drafting=shown,
        again=_as_query(shown.request.gap),
        adopted={case.id: case for case in await stored_assets.revisions(tx, CASES, adopted)},
        editable=await may_edit(tx, shown.project),
    )


@router.post(f"{DRAFTING}/adopt", dependencies=[require("editor")])
async def adopt_drafts(
    tx: WriteTx, drafting: str, form: Annotated[Chosen, fields_as(Chosen)]
) -> Response:
    adoption = DraftAdoption(drafts=[AdoptedDraft(id=draft) for draft in form.drafts])
    return _back_to(await case_drafts.adopt_drafts(tx, drafting, adoption), form.drafts[0])


@router.post(f"{DRAFTING}/discard", dependencies=[require("editor")])
async def discard_drafts(
    tx: WriteTx, drafting: str, form: Annotated[Chosen, fields_as(Chosen)]
) -> Response:
    discarding = DraftDiscarding(drafts=form.drafts)
    return _back_to(await case_drafts.discard_drafts(tx, drafting, discarding), form.drafts[0])


@router.get(f"{DRAFTING}/drafts/{{draft}}", dependencies=[require("editor")])
async def show_draft_form(tx: ReadTx, drafting: str, draft: str) -> Screen:
    shown = await case_drafts.get_drafting(tx, drafting)
    case = _drafted(shown, draft)
    return Screen(
        "coverage/draft_form.html",
        drafting=shown,
        case=case,
        forms={name: form_of(name, value, as_json=False) for name, value in _parts(case).items()},
        editable=await may_edit(tx, shown.project),
    )


@router.post(f"{DRAFTING}/drafts/{{draft}}", dependencies=[require("editor")])
async def adopt_edited_draft(
    tx: WriteTx, drafting: str, draft: str, fields: SentFields
) -> Response:
    case = _drafted(await case_drafts.get_drafting(tx, drafting), draft)
    parts = {n: edited(n, v, fields, tx.limits, as_json=False) for n, v in _parts(case).items()}
    given = {name: value for name, value in parts.items() if value is not MISSING}
    reference, key = given.pop("reference", None), fields.get("key", "").strip()
    chosen = validated(AdoptedDraft, id=draft, key=key, content=given, reference=reference)
    adopted = await case_drafts.adopt_drafts(tx, drafting, DraftAdoption(drafts=[chosen]))
    return _back_to(adopted, draft)


async def _declare_pattern(tx: Tx, project: str, form: Asking) -> str:
    if not form.recipe_text:
        raise Invalid.at("recipe_text", "missing", "Say how such a Case is written.")
    pattern = validated(Pattern, key=form.key or "", instructions=form.recipe_text)
    await stored_assets.lock(tx, project)
    if await stored_assets.find(tx, project, PATTERNS, pattern.key, "approved"):
        message = f"The Pattern {pattern.key!r} exists already. Choose it, or another name."
        raise Invalid.at("key", "key_taken", message)
    await assets.publish(tx, project, PATTERNS, [pattern])
    return pattern.key


def _as_query(gap: FacetFilter) -> dict[str, list[str]]:
    query = defaultdict[str, list[str]](list)
    for kind, values in gap.facet_conditions():
        query[kind] += values
    return query


def _drafted(drafting: DraftingDetail, draft_id: str) -> Case:
    for draft in drafting.drafts:
        if draft.id == draft_id and draft.content:
            return draft.content
    raise NotFound("draft", draft_id)


def _parts(case: Case) -> dict[str, Any]:
    return dict(case.content) | {"reference": case.reference}


def _back_to(drafting: DraftingDetail, draft: str) -> Response:
    return see_other(f"{DRAFTING.format(drafting=drafting.id)}#{draft}")
