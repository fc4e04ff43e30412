"""Harness Drafts: saving, validating, debugging and publishing one."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from app.domain.assets import AssetQuery
from app.domain.benchmarks.cases import CASES
from app.domain.errors import Cause, Conflict, Invalid, causes_of
from app.domain.harnesses.harnesses import (
    HARNESSES,
    Debugging,
    DebugReport,
    Definition,
    Harness,
    HarnessDraft,
    HarnessVersion,
    Rehearsal,
    Validation,
)
from app.domain.harnesses.prompts import CaseFailed
from app.domain.harnesses.worlds import TOOLS
from app.domain.model import Slug
from app.domain.models.providers import Blocked, Transient
from app.services.assets import select
from app.services.harnesses.executor import Executor
from app.services.harnesses.harnesses import pin_tools, pin_worlds, require_runnable, save_version
from app.services.runtime import Caller, Tx, running
from app.storage import assets
from app.storage.harnesses import harnesses

_FIRST = AssetQuery(status="approved", limit=3)


async def save_draft(tx: Tx, project: str, key: str, definition: Definition) -> HarnessDraft:
    try:
        TypeAdapter(Slug).validate_python(key)
    except ValidationError as error:
        raise Invalid.at("key", "invalid_key", causes_of(error.errors())[0].message) from None
    await tx.audit(project, "harness_draft.saved", key)
    return await harnesses.save_draft(tx, project, key, definition, tx.actor.name)


async def discard_draft(tx: Tx, project: str, key: str) -> None:
    await harnesses.delete_draft(tx, project, (await harnesses.get_draft(tx, project, key)).key)
    await tx.audit(project, "harness_draft.discarded", key)


async def publish_draft(tx: Tx, project: str, key: str, note: str | None) -> HarnessVersion:
    """Save the Draft as the key's next Version, which is not activated."""
    harness = Harness.of((await harnesses.get_draft(tx, project, key)).definition, key=key)
    parent = await assets.find(tx, project, HARNESSES, key)
    parent_id = parent.id if parent else None
    return await save_version(tx, project, harness, parent_id=parent_id, note=note)


async def validate_draft(caller: Caller, project: str, key: str) -> Validation:
    """Check that what the Draft names exists, its dependencies install and its code loads."""
    async with caller.reading() as tx:
        harness = (await harnesses.get_draft(tx, project, key)).definition
    faults = []
    try:
        async with _executor(caller, project, harness, []) as executor:
            await executor.check_loads()
    except Invalid as refusal:
        faults = refusal.causes
    except Blocked as blocked:
        faults = [Cause(location="code", code=blocked.stop_reason.code, message=str(blocked))]
    except CaseFailed as failure:
        faults = [Cause(location="code", code="does_not_load", message=str(failure))]
    return Validation(valid=not faults, faults=faults)


async def debug_draft(caller: Caller, project: str, key: str, request: Debugging) -> DebugReport:
    """Execute the Draft on a few Cases. Only the model usage is recorded."""
    async with caller.reading() as tx:
        harness = (await harnesses.get_draft(tx, project, key)).definition
        refs = request.cases or [
            c.id for c in (await assets.page(tx, project, CASES, _FIRST)).items
        ]
        ids = [header.id for header in await select(tx, project, CASES, refs)]
        cases = [from_json(document) for document in await assets.documents(tx, ids)]
    if not cases:
        raise Invalid.at("cases", "no_cases", "The Project has no Cases. Publish some first.")
    try:
        async with (
            _executor(caller, project, harness, cases) as executor,
            running(*map(executor.execute, cases)) as executions,
        ):
            endings = await asyncio.gather(*executions)
    except Blocked as blocked:
        raise Conflict(blocked.stop_reason.code, str(blocked)) from None
    except Transient as fault:
        raise Conflict("provider_unavailable", f"{fault} Try again when it is well.") from None
    return DebugReport(
        items=[
            Rehearsal(case_key=case["key"], result=result, log=log)
            for case, (result, log) in zip(cases, endings, strict=True)
        ]
    )


@asynccontextmanager
async def _executor(
    caller: Caller, project: str, harness: Definition, cases: Sequence[dict[str, Any]]
) -> AsyncIterator[Executor]:
    async with caller.reading() as tx:
        await require_runnable(tx, project, harness)
        tool_ids = [*(await pin_tools(tx, project, harness.tools)).values()]
        tools = await assets.contents(tx, TOOLS, tool_ids)
        refs = {ref for case in cases if tools and (ref := case.get("world_instance_ref"))}
        worlds = await pin_worlds(tx, project, refs)
    async with caller.runtime.gateway.meter(project) as meter:
        yield await Executor.prepare(caller, project, harness, tools, worlds, meter)
