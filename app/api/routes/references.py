from typing import Annotated

from fastapi import Form, UploadFile

from app.api.asset_routes import add_reading_routes
from app.api.operations import Routes
from app.domain.coverage.references import (
    MATERIALS,
    Block,
    BlockQuery,
    MaterialGeneration,
    MaterialUpload,
    Search,
)
from app.domain.paging import Page
from app.services.coverage import references
from app.services.coverage.reference_uploads import upload_material
from app.services.runtime import Tx

routes = Routes("Reference Materials")
PROJECT = "/v1/projects/{project}"


class MaterialForm(MaterialUpload):
    file: UploadFile
    """Text, Markdown or PDF."""


@routes.post(f"{PROJECT}/reference-materials", "editor", status=201, upload=True)
async def upload_reference_material(
    tx: Tx, project: str, form: Annotated[MaterialForm, Form(media_type="multipart/form-data")]
) -> MaterialGeneration:
    """Split a file into blocks, as its key's next generation. Unchanged content is a no-op."""
    name, data = form.file.filename or "", await form.file.read()
    return await upload_material(tx, project, name, data, form)


add_reading_routes(routes, MATERIALS)


@routes.get(f"{PROJECT}/reference-blocks", "viewer")
async def list_reference_blocks(tx: Tx, project: str, query: BlockQuery) -> Page[Block]:
    """The blocks of one generation, in reading order."""
    return await references.list_blocks(tx, project, query)


@routes.get(f"{PROJECT}/reference-blocks/{{block}}", "viewer")
async def get_reference_block(tx: Tx, project: str, block: str) -> Block:
    """One block, of any generation."""
    return await references.get_block(tx, project, block)


@routes.get(f"{PROJECT}/reference-search", "viewer")
async def search_references(tx: Tx, project: str, search: Search) -> Page[Block]:
    """The blocks that match best, in one page."""
    return await references.search_blocks(tx, project, search)
