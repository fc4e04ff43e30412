"""Reading one Case with its history, attaching an image to it, and retiring it."""

import asyncio
from base64 import b64encode
from typing import Annotated, Literal

from fastapi import APIRouter, Response, UploadFile
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.console.case_fields import with_image
from app.console.deps import fields_as, require
from app.console.editing import history_of, may_edit
from app.console.pages.case_list import CASES_PAGE
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.assets import Published, Publishing
from app.domain.benchmarks.cases import CASES, Case, CaseRevision
from app.domain.benchmarks.versions import Version
from app.domain.errors import Conflict, Invalid
from app.domain.media.images import Unshowable, read_image
from app.domain.media.parts import Medium
from app.domain.model import Params, Ref, Slug
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks import case_edits
from app.services.benchmarks.versions import version_in
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.benchmarks import versions as stored_versions

router = APIRouter(route_class=PageRoute)


class ViewQuery(Paging):
    limit: int = Field(10, ge=1, le=100)
    key: Ref
    version_id: Ref | None = None
    saved: Literal["changed", "unchanged"] | None = None


class Chosen(Params):
    case_id: Ref
    benchmark: Slug | None = None
    to: Literal["input", "case_materials"] = "input"


ChosenCase = Annotated[Chosen, fields_as(Chosen)]


@router.get(f"{CASES_PAGE}/view", dependencies=[require("viewer")])
async def view_case(
    tx: ReadTx, project: str, query: Annotated[ViewQuery, fields_as(ViewQuery)]
) -> Screen:
    frozen = await version_if_named(tx, project, query.version_id)
    case = await case_edits.case_in(tx, project, query.key, frozen)
    history = await history_of(tx, project, CASES, case.key, Paging.of(query), changes_only=True)
    return Screen(
        "cases/view.html",
        may_edit=await may_edit(tx, project),
        query=query,
        case=case,
        frozen=frozen or await stored_versions.newest_holding(tx, project, case.id),
        left_out_of=await case_edits.leaving_out(tx, project, case.key),
        history=history,
        newest_id=(await stored_assets.headers(tx, project, CASES, [case.key]))[-1].id,
    )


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
    return show_saved(project, await case_edits.save_case(tx, project, case, Publishing(), newest))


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
        await case_edits.take_in(tx, project, form.benchmark, {newest.key: newest.id})
        return see_other(url(f"{CASES_PAGE.format(project=project)}/view", key=newest.key))
    saved = await case_edits.save_case(tx, project, Case.of(newest), Publishing(), newest)
    return show_saved(project, saved)


async def version_if_named(tx: Tx, project: str, version_id: str | None) -> Version | None:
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


def show_saved(project: str, item: Published) -> Response:
    saved = "unchanged" if item["change"] == "unchanged" else "changed"
    return see_other(
        url(f"{CASES_PAGE.format(project=project)}/view", key=item["key"], saved=saved)
    )
