"""Publishing Cases, and the Input Schema that they must meet."""

from collections.abc import Sequence

import numpy as np
from pydantic_core import from_json, to_json

from app.domain.assets import Publication, Publishing
from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.input_schemas import (
    INPUT_SCHEMAS,
    InputSchema,
    NonconformingCase,
    SchemaPublication,
)
from app.domain.benchmarks.snapshots import BATCH_BYTES
from app.domain.errors import Cause, Invalid
from app.domain.groups import split
from app.domain.model import Json
from app.services.assets import publish
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets

_MAX_LISTED = 1000


async def publish_cases(
    tx: Tx,
    project: str,
    cases: Sequence[Case],
    how: Publishing | None = None,
    origin: dict[str, str] | None = None,
) -> Publication:
    # The lock keeps a new schema from coming between the check and the write.
    await assets.lock(tx, project)
    if schema := await assets.find(tx, project, INPUT_SCHEMAS, "default", "approved"):
        contents = await run_in_thread_if(
            len(cases) > 1000, lambda: [to_json(c.content) for c in cases]
        )
        causes = [
            Cause(
                location=f"cases[{row}].{location}",
                code="input_schema_violation",
                message=f"Case {cases[row].key!r} does not meet the Input Schema: {message}",
            )
            for row, location, message in await _faults(tx, schema.schema_, contents)
        ]
        if causes:
            raise Invalid.of(causes)
    return await publish(tx, project, CASES, cases, how, origin)


async def publish_input_schema(
    tx: Tx, project: str, schema: InputSchema, how: Publishing | None = None
) -> SchemaPublication:
    publication = await publish(tx, project, INPUT_SCHEMAS, [schema], how)
    headers = await assets.in_force(tx, project, CASES)
    first_faults: dict[str, tuple[str, str]] = {}
    for batch in split(np.array([header.size for header in headers]), BATCH_BYTES):
        documents = await assets.documents(tx, [headers[position].id for position in batch])
        contents = await run_in_thread_if(len(batch) > 1000, _contents, documents)
        for row, location, message in await _faults(tx, schema.schema_, contents):
            first_faults.setdefault(headers[batch[row]].key, (location, message))
    listed = [
        NonconformingCase(key=key, location=location, message=message)
        for key, (location, message) in list(first_faults.items())[:_MAX_LISTED]
    ]
    return SchemaPublication(
        **dict(publication), nonconforming_count=len(first_faults), nonconforming=listed
    )


def _contents(documents: Sequence[bytes]) -> list[bytes]:
    return [to_json(from_json(document)["content"]) for document in documents]


async def _faults(tx: Tx, schema: Json, contents: Sequence[bytes]) -> list[tuple[int, str, str]]:
    return [
        (row, f"content.{path}" if path else "content", message)
        for row, path, message in await tx.runtime.checker.schema_faults(schema, contents)
    ]
