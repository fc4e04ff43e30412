"""The blocks of Reference Materials that Rubrics and prompts cite."""

from collections.abc import Mapping, Sequence

from app.domain.coverage.references import Block
from app.domain.errors import Cause, Invalid
from app.services.runtime import Tx
from app.storage.coverage import references


async def require_blocks(
    tx: Tx, project: str, wanted: Mapping[str, Sequence[str]]
) -> dict[str, Block]:
    """The blocks that lists of ids name. Each list is keyed by its place in the request.

    Another Project's are refused. The caller authorizes, since a judge is not a member.
    """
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
