"""The model weights that a candidate or a Harness names."""

from app.domain.harnesses.weights import WEIGHTS
from app.services import assets
from app.services.runtime import Tx


async def pin_weights(tx: Tx, project: str, refs: list[str]) -> list[str]:
    """The id of the version that each key or id names now."""
    if not refs:
        return []
    return [header.id for header in await assets.select(tx, project, WEIGHTS, refs)]
