"""Reading and searching the blocks of Reference Materials."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from app.domain.coverage.references import MATERIALS, Block, BlockQuery, Language, Search
from app.domain.coverage.search_words import query_of
from app.domain.errors import Cause, Invalid, NotFound
from app.domain.paging import Page
from app.services.runtime import Tx
from app.storage import assets, references


async def get_block(tx: Tx, project: str, block_id: str) -> Block:
    tx.actor.require("viewer", project)
    if block := (await references.by_id(tx, project, [block_id])).get(block_id):
        return block
    raise NotFound("block", block_id)


async def list_blocks(tx: Tx, project: str, query: BlockQuery) -> Page[Block]:
    tx.actor.require("viewer", project)
    material = await assets.get(tx, project, MATERIALS, query.material)
    window, cursor = query.window(material.block_count)
    return Page(items=await references.between(tx, material.id, window), next_cursor=cursor)


async def search_blocks(tx: Tx, project: str, search: Search) -> Page[Block]:
    tx.actor.require("viewer", project)
    if search.material:
        ids = [(await assets.get(tx, project, MATERIALS, search.material)).id]
    else:
        ids = [stamp.id for stamp in await assets.in_force(tx, project, MATERIALS)]
    by_language: dict[Language, list[str]] = defaultdict(list)
    for material_id, material in zip(ids, await assets.contents(tx, MATERIALS, ids), strict=True):
        by_language[material.language].append(material_id)
    found = []
    for language, own in by_language.items():
        found += await references.search(tx, own, language, query_of(search.q), search.limit)
    found.sort(key=lambda hit: (-hit[0], hit[1].id))
    return Page(items=[block for _, block in found[: search.limit]], next_cursor=None)


async def block_texts(
    tx: Tx, project: str, ids: Sequence[str], location: str = "blocks"
) -> list[str]:
    """Each block's text after its source, in the order asked. Another Project's are refused.

    The caller authorizes, since a judge or a Contribution's recipient is not a member.
    """
    blocks = await require_blocks(tx, project, {location: ids})
    return [blocks[block_id].cited() for block_id in ids]


async def require_blocks(
    tx: Tx, project: str, wanted: Mapping[str, Sequence[str]]
) -> dict[str, Block]:
    """The blocks that lists of ids name. Each list is keyed by its place in the request."""
    ids = list({block_id for some in wanted.values() for block_id in some})
    blocks = await references.by_id(tx, project, ids) if ids else {}
    causes = [
        Cause(
            location=f"{location}[{row}]",
            code="unknown_block",
            message=f"The Project has no block {block_id!r}. Search its Reference Materials.",
        )
        for location, some in wanted.items()
        for row, block_id in enumerate(some)
        if block_id not in blocks
    ]
    if causes:
        raise Invalid.of(causes)
    return blocks
