"""Reading and searching the blocks of Reference Materials."""

from collections import defaultdict

from app.domain.coverage.references import MATERIALS, Block, BlockQuery, Language, Search
from app.domain.coverage.search_words import query_of
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.services.runtime import Tx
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
