"""Reading and searching the blocks of Reference Materials."""

from collections import defaultdict

from pydantic_core import from_json

from app.domain.assets import Status
from app.domain.coverage.references import MATERIALS, Block, BlockQuery, Citation, Language, Search
from app.domain.coverage.search_words import query_of
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.coverage import references


async def get_block(tx: Tx, project: str, block_id: str) -> Block:
    if block := (await references.by_id(tx, project, [block_id])).get(block_id):
        return block
    raise NotFound("block", block_id)


async def list_blocks(tx: Tx, project: str, query: BlockQuery) -> Page[Block]:
    material = await assets.get(tx, project, MATERIALS, query.material)
    window, cursor = query.window(material.block_count)
    return Page(items=await references.between(tx, material.id, window), next_cursor=cursor)


async def citations(tx: Tx, project: str, material: str | None = None) -> list[Citation]:
    """List what each Rubric that is in force or proposed cites, in the order of their keys."""
    rubrics = await references.citing_rubrics(tx, project)

    def read_cites() -> dict[tuple[str, str], Status]:
        # The version in force comes before its proposals, and stands for them.
        cited: dict[tuple[str, str], Status] = {}
        for key, status, document in rubrics:
            for block_id in from_json(document).get("cites", ()):
                cited.setdefault((key, block_id), status)
        return cited

    cited = await run_in_thread_if(len(rubrics) > 1000, read_cites)
    blocks = await references.by_id(tx, project, [*{block_id for _, block_id in cited}])
    return [
        Citation.of(blocks[block_id], rubric=key, status=status, block_id=block_id)
        for (key, block_id), status in cited.items()
        if material in (None, blocks[block_id].material)
    ]


async def search_blocks(tx: Tx, project: str, search: Search) -> Page[Block]:
    if search.material:
        ids = [(await assets.get(tx, project, MATERIALS, search.material)).id]
    else:
        ids = [header.id for header in await assets.in_force(tx, project, MATERIALS)]
    by_language: dict[Language, list[str]] = defaultdict(list)
    for material_id, material in zip(ids, await assets.contents(tx, MATERIALS, ids), strict=True):
        by_language[material.language].append(material_id)
    found = []
    for language, own in by_language.items():
        found += await references.search(tx, own, language, query_of(search.q), search.limit)
    found.sort(key=lambda hit: (-hit[0], hit[1].id))
    return Page(items=[block for _, block in found[: search.limit]], next_cursor=None)
