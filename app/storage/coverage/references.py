"""The blocks of Reference Materials."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.domain.assets import Status
from app.domain.benchmarks.standards import RUBRICS
from app.domain.coverage.passages import Passage
from app.domain.coverage.references import Block, Language, MaterialGeneration
from app.domain.ids import new_ids
from app.storage.database import Db
from app.storage.queries import among
from app.storage.tables.assets import assets
from app.storage.tables.coverage import reference_blocks as blocks

_BLOCKS = sa.select(
    *blocks.c["id", "material_id", "position", "file", "page", "heading", "text"],
    assets.c.key.label("material"),
    assets.c.number.label("generation"),
    (assets.c.status == "approved").label("current"),
).join_from(blocks, assets)


async def add(
    db: Db,
    project: str,
    material: MaterialGeneration,
    passages: Sequence[Passage],
    words: Sequence[str],
) -> None:
    statement = sa.text(
        """INSERT INTO reference_blocks
               (id, project, material_id, position, file, page, heading, text, words)
           SELECT id, :project, :material, place - 1, :file, page, heading, text,
                  to_tsvector(CAST(:language AS text)::regconfig, words)
           FROM unnest(CAST(:ids AS text[]), CAST(:words AS text[]), CAST(:texts AS text[]),
                       CAST(:pages AS int[]), CAST(:headings AS text[]))
                WITH ORDINALITY AS new (id, words, text, page, heading, place)"""
    )
    texts, pages, headings = zip(*passages, strict=True)
    source = {"material": material.id, "file": material.file, "language": material.language}
    columns = {"words": words, "texts": texts, "pages": pages, "headings": headings}
    ids = new_ids("blk", len(passages))
    await db.execute(statement, {"project": project, "ids": ids, **source, **columns})


async def by_id(db: Db, project: str, ids: Sequence[str]) -> dict[str, Block]:
    """Read those of the blocks that are this Project's."""
    select = _BLOCKS.where(blocks.c.project == project, among(blocks.c.id, ids))
    return {row["id"]: Block.of(row) for row in (await db.execute(select)).mappings()}


async def citing_rubrics(db: Db, project: str) -> list[tuple[str, Status, bytes]]:
    """Read the key, status and document of each Rubric in force or proposed that may cite."""
    select = (
        sa.select(*assets.c["key", "status", "content"])
        .filter_by(project=project, kind=RUBRICS.plural)
        .where(assets.c.status.in_(["approved", "proposed"]))
        .where(sa.text("position('\"cites\"' IN content) > 0"))
        .order_by(assets.c.key, assets.c.number)
    )
    return [(key, status, content) for key, status, content in await db.execute(select)]


async def between(db: Db, material_id: str, positions: range) -> list[Block]:
    # A cursor can name a position beyond the column's range.
    start, stop = (sa.literal(end, sa.BigInteger) for end in (positions.start, positions.stop))
    select = _BLOCKS.where(
        blocks.c.material_id == material_id, blocks.c.position >= start, blocks.c.position < stop
    )
    return [
        Block.of(row) for row in (await db.execute(select.order_by(blocks.c.position))).mappings()
    ]


async def search(
    db: Db, material_ids: Sequence[str], language: Language, query: str, limit: int
) -> list[tuple[float, Block]]:
    """Find the best matches among generations of one language, each with its rank."""
    best = (
        sa.text(
            """SELECT id, ts_rank(words, query, 1) AS rank FROM reference_blocks,
                      websearch_to_tsquery(CAST(:language AS text)::regconfig, :query) AS query
               WHERE material_id = ANY(:materials) AND words @@ query
               ORDER BY rank DESC, id LIMIT :limit"""
        )
        .columns(sa.column("id"), sa.column("rank"))
        .cte("best")
    )
    select = _BLOCKS.add_columns(best.c.rank).join(best, best.c.id == blocks.c.id)
    values = {"materials": material_ids, "language": language, "query": query, "limit": limit}
    return [(row["rank"], Block.of(row)) for row in (await db.execute(select, values)).mappings()]
