"""The blocks of Reference Materials."""

from collections.abc import Sequence

from app.domain.coverage.passages import Passage
from app.domain.coverage.references import Block, Language, MaterialGeneration
from app.domain.ids import new_ids
from app.storage.database import Db

_BLOCKS = """SELECT b.id, a.key AS material, b.material_id, a.number AS generation,
                    a.status = 'approved' AS current, b.position, b.file, b.page, b.heading, b.text
             FROM reference_blocks b JOIN assets a ON a.id = b.material_id"""


async def add(
    db: Db,
    project: str,
    material: MaterialGeneration,
    passages: Sequence[Passage],
    words: Sequence[str],
) -> None:
    await db.execute(
        """INSERT INTO reference_blocks
               (id, project, material_id, position, file, page, heading, text, words)
           SELECT id, $1, $2, place - 1, $3, page, heading, text,
                  to_tsvector($4::text::regconfig, words)
           FROM unnest($5::text[], $6::text[], $7::text[], $8::int[], $9::text[])
                WITH ORDINALITY AS new (id, words, text, page, heading, place)""",
        *(project, material.id, material.file, material.language),
        *(new_ids("blk", len(passages)), words, *zip(*passages, strict=True)),
    )


async def by_id(db: Db, project: str, ids: Sequence[str]) -> dict[str, Block]:
    """Those of the ids that are this Project's."""
    rows = await db.rows(f"{_BLOCKS} WHERE b.project = $1 AND b.id = ANY($2)", project, ids)
    return {row["id"]: Block.of(row) for row in rows}


async def between(db: Db, material_id: str, positions: range) -> list[Block]:
    rows = await db.rows(
        f"""{_BLOCKS} WHERE b.material_id = $1 AND b.position >= $2::bigint AND b.position < $3
            ORDER BY b.position""",
        *(material_id, positions.start, positions.stop),
    )
    return [Block.of(row) for row in rows]


async def search(
    db: Db, material_ids: Sequence[str], language: Language, query: str, limit: int
) -> list[tuple[float, Block]]:
    """The best matches among generations of one language, each with its rank."""
    rows = await db.rows(
        f"""WITH best AS (
                SELECT id, ts_rank(words, query, 1) AS rank
                FROM reference_blocks, websearch_to_tsquery($2::text::regconfig, $3) AS query
                WHERE material_id = ANY($1) AND words @@ query ORDER BY rank DESC, id LIMIT $4
            ) SELECT * FROM best JOIN ({_BLOCKS}) AS blocks USING (id)""",
        *(material_ids, language, query, limit),
    )
    return [(row["rank"], Block.of(row)) for row in rows]
