"""Publishing Cases."""

from collections.abc import Sequence

from app.domain.assets import Publication, Publishing
from app.domain.cases import CASES, Case
from app.services import assets
from app.services.runtime import Tx


async def publish_cases(
    tx: Tx,
    project: str,
    cases: Sequence[Case],
    how: Publishing | None = None,
    origin: dict[str, str] | None = None,
) -> Publication:
    return await assets.publish(tx, project, CASES, cases, how, origin)
