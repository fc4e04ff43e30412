"""The facet values that a Project has declared."""

from typing import Any

from app.domain.assets import C, Kind
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.coverage.ontology import DIMENSIONS, PATTERNS, SCENARIOS, TOPICS, Ontology
from app.domain.ids import digest_of
from app.services.runtime import Tx
from app.storage import assets


async def current_ontology(tx: Tx, project: str) -> Ontology:
    digests: list[list[str]] = []

    async def declared(kind: Kind[C, Any]) -> list[C]:
        headers = await assets.in_force(tx, project, kind)
        digests.append([header.digest for header in headers])
        return await assets.contents(tx, kind, [s.id for s in headers]) if headers else []

    return Ontology(
        dimensions=await declared(DIMENSIONS),
        topics=await declared(TOPICS),
        topic_groups=await declared(TOPIC_GROUPS),
        scenarios=await declared(SCENARIOS),
        patterns=await declared(PATTERNS),
        digest=digest_of(digests),
    )
