from typing import Annotated

from fastapi import APIRouter, Form, UploadFile

from app.api.asset_routes import add_reading_routes
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.coverage.references import (
    MATERIALS,
    Block,
    BlockQuery,
    Citation,
    CitationQuery,
    MaterialGeneration,
    MaterialUpload,
    Search,
)
from app.domain.paging import Page
from app.services.coverage import references
from app.services.coverage.reference_uploads import upload_material

router = APIRouter(tags=["Reference Materials"], route_class=Route)
PROJECT = "/v1/projects/{project}"


class MaterialForm(MaterialUpload):
    file: UploadFile
    """The file is text, Markdown or PDF."""


@router.post(f"{PROJECT}/reference-materials", status_code=201, dependencies=[require("editor")])
async def upload_reference_material(
    tx: WriteTx, project: str, form: Annotated[MaterialForm, Form(media_type="multipart/form-data")]
) -> MaterialGeneration:
    """Split a file into blocks, as its key's next generation. Unchanged content is a no-op."""
    name, data = form.file.filename or "", await form.file.read()
    return await upload_material(tx, project, name, data, form)


add_reading_routes(router, MATERIALS)


@router.get(f"{PROJECT}/reference-blocks", dependencies=[require("viewer")])
async def list_reference_blocks(
    tx: ReadTx, project: str, query: InQuery[BlockQuery]
) -> Page[Block]:
    """List the blocks of one generation of a Reference Material, in reading order."""
    return await references.list_blocks(tx, project, query)


@router.get(f"{PROJECT}/reference-blocks/{{block}}", dependencies=[require("viewer")])
async def get_reference_block(tx: ReadTx, project: str, block: str) -> Block:
    """Get a block of any generation by its id."""
    return await references.get_block(tx, project, block)


@router.get(f"{PROJECT}/reference-search", dependencies=[require("viewer")])
async def search_references(tx: ReadTx, project: str, search: InQuery[Search]) -> Page[Block]:
    """Search the Reference Materials. The blocks that match best come in one page."""
    return await references.search_blocks(tx, project, search)


@router.get(f"{PROJECT}/reference-citations", dependencies=[require("viewer")])
async def list_reference_citations(
    tx: ReadTx, project: str, query: InQuery[CitationQuery]
) -> Page[Citation]:
    """List the blocks that Rubrics in force or proposed cite, and whether each is outdated."""
    return Page.cut(await references.citations(tx, project, query.material), query)
