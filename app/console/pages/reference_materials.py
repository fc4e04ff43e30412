"""Uploading, reading and searching Reference Materials, and citing their blocks."""

from collections import defaultdict
from contextlib import suppress
from pathlib import PurePath
from typing import Annotated, get_args

from fastapi import APIRouter, Response, UploadFile
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.console.deps import fields_as, require
from app.console.editing import may_edit
from app.console.inputs import key_from
from app.console.pages.imports import ENCODINGS
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.assets import AssetQuery
from app.domain.benchmarks.standards import RUBRICS
from app.domain.coverage.documents import default_key, file_name
from app.domain.coverage.references import (
    MATERIALS,
    BlockQuery,
    Citation,
    Language,
    MaterialUpload,
    Search,
)
from app.domain.errors import Invalid
from app.domain.model import Ref
from app.domain.paging import Paging, cursor_at
from app.services import assets
from app.services.coverage import references
from app.services.coverage.reference_uploads import upload_material
from app.storage import assets as stored_assets

router = APIRouter(route_class=PageRoute)
LIST = "/console/projects/{project}/reference-materials"
BLOCK = f"{LIST}/blocks/{{block}}"

_HITS = 50


class Finding(Paging):
    q: str | None = Field(None, max_length=1000)
    material: Ref | None = None


@router.get(LIST, dependencies=[require("viewer")])
async def list_materials(
    tx: ReadTx, project: str, query: Annotated[Finding, fields_as(Finding)]
) -> Screen:
    hits = None
    if query.q:
        search = Search(q=query.q, material=query.material, limit=_HITS)
        hits = (await references.search_blocks(tx, project, search)).items
    citations = await references.citations(tx, project)
    return Screen(
        "coverage/materials.html",
        materials=await stored_assets.page(tx, project, MATERIALS, AssetQuery.of(query)),
        query=query,
        hits=hits,
        most_hits=_HITS,
        cited=_grouped(citations, "block_id"),
        citing=_grouped(citations, "material"),
        languages=get_args(Language),
        encodings=ENCODINGS,
        most_bytes=tx.limits.import_bytes,
        editable=await may_edit(tx, project),
    )


@router.post(LIST, dependencies=[require("editor")])
async def upload_reference_material(
    tx: WriteTx,
    project: str,
    file: UploadFile,
    form: Annotated[MaterialUpload, fields_as(MaterialUpload)],
) -> Response:
    name, is_named = file_name(file.filename or ""), bool(form.key)
    upload = form if is_named else form.but(key=_key_of_file(name))
    material = await upload_material(
        tx, project, name, await file.read(), upload, may_replace_another_file=is_named
    )
    return see_other(f"{LIST.format(project=project)}/{material.key}")


@router.get(f"{LIST}/{{material}}", dependencies=[require("viewer")])
async def show_material(
    tx: ReadTx, project: str, material: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    shown = await stored_assets.get(tx, project, MATERIALS, material)
    citations = await references.citations(tx, project, shown.key)
    return Screen(
        "coverage/material.html",
        shown=shown,
        blocks=await references.list_blocks(tx, project, BlockQuery.of(paging, material=shown.id)),
        generations=await stored_assets.history(tx, project, MATERIALS, shown.key, Paging()),
        cited=_grouped(citations, "block_id"),
        outdated=[each for each in citations if each.generation < shown.generation],
        editable=await may_edit(tx, project),
    )


@router.post(f"{LIST}/{{material}}/retire", dependencies=[require("editor")])
async def retire_material(tx: WriteTx, project: str, material: str) -> Response:
    await assets.decide(tx, project, MATERIALS, material, "retired")
    return see_other(LIST.format(project=project))


@router.get(BLOCK, dependencies=[require("viewer")])
async def open_block(tx: ReadTx, project: str, block: str) -> Response:
    """Lead to the block among its neighbours, in the generation that holds it."""
    found = await references.get_block(tx, project, block)
    start = found.position - found.position % Paging().limit
    path = f"{LIST.format(project=project)}/{found.material_id}"
    return see_other(f"{url(path, cursor=cursor_at(start) if start else None)}#{found.id}")


@router.get(f"{BLOCK}/cite", dependencies=[require("editor")])
async def choose_citing_rubric(
    tx: ReadTx, project: str, block: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    return Screen(
        "coverage/cite.html",
        block=await references.get_block(tx, project, block),
        rubrics=await stored_assets.page(tx, project, RUBRICS, AssetQuery.of(paging)),
        editable=await may_edit(tx, project),
    )


def _key_of_file(name: str) -> str:
    """Return the API's default key, or else one of the name's Latin letters and digits."""
    try:
        return default_key(name)
    except Invalid:
        with suppress(Invalid):
            return key_from(PurePath(name).stem)
        raise


def _grouped(citations: list[Citation], field: str) -> dict[str, list[Citation]]:
    groups = defaultdict(list)
    for citation in citations:
        groups[getattr(citation, field)].append(citation)
    return dict(groups)
