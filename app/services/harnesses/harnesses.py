"""Saved Harness Versions, and what they refer to."""

import asyncio
from collections.abc import Collection, Sequence

from app.adapters.sandbox.sandboxes import require_sandbox
from app.adapters.sandbox.settings import sandbox_settings
from app.domain.assets import Publication, Publishing
from app.domain.errors import Invalid, NotFound
from app.domain.harnesses.diffs import DiffQuery, HarnessDiff, diff
from app.domain.harnesses.harnesses import HARNESSES, Definition, Harness, HarnessVersion
from app.domain.harnesses.worlds import TOOLS, WORLDS
from app.domain.models.providers import Blocked
from app.services import assets
from app.services.cache import cached
from app.services.models.budgets import require_provider
from app.services.runs.submissions import pin_weights
from app.services.runtime import Tx
from app.storage import assets as stored
from app.storage.harnesses import harnesses


async def publish_harnesses(
    tx: Tx,
    project: str,
    contents: Sequence[Harness],
    how: Publishing | None = None,
    origin: dict[str, str] | None = None,
) -> Publication:
    """Save a Version of each, with its weights pinned. None is activated."""
    pinned = []
    for harness in contents:
        await require_runnable(tx, project, harness)
        pinned.append(harness.but(weights=await pin_weights(tx, project, harness.weights)))
    return await assets.publish(tx, project, HARNESSES, pinned, how, origin)


async def save_version(
    tx: Tx,
    project: str,
    harness: Harness,
    *,
    parent_id: str | None = None,
    note: str | None = None,
    origin: dict[str, str] | None = None,
) -> HarnessVersion:
    """Save a new, inactive Version, or return the key's newest if it has the same content."""
    origin = (origin or {}) | ({"parent_id": parent_id} if parent_id else {})
    # Rebuilding validates a changed copy, and drops a stored Version's id, number and status.
    content = Harness.of(harness.model_dump(include=set(Harness.model_fields)))
    saved = await publish_harnesses(tx, project, [content], Publishing(note=note), origin)
    return await get_version(tx, project, saved.items[0]["id"])


async def get_version(tx: Tx, project: str, ref: str) -> HarnessVersion:
    """Find a Harness Version by its id, or as `KEY@NUMBER`."""
    if found := await harnesses.exact_id(tx, project, ref):
        return (await stored.revisions(tx, HARNESSES, [found]))[0]
    raise NotFound("Harness Version", ref)


async def parent_of(tx: Tx, project: str, version: HarnessVersion) -> HarnessVersion | None:
    """The Version that it was made from or, where none is recorded, the one before it."""
    before = f"{version.key}@{version.number - 1}" if version.number > 1 else None
    ref = version.provenance.origin.get("parent_id", before)
    return await get_version(tx, project, ref) if ref else None


async def named_version(tx: Tx, project: str, ref: str, location: str) -> HarnessVersion:
    """Find the Harness Version that a request's body names at `location`."""
    try:
        return await get_version(tx, project, ref)
    except NotFound:
        message = f"There is no Harness Version {ref!r}. Give its id, or KEY@NUMBER."
        raise Invalid.at(location, "unknown_harness", message) from None


async def diff_versions(tx: Tx, project: str, query: DiffQuery) -> HarnessDiff:
    before, after = [await get_version(tx, project, ref) for ref in (query.before, query.after)]
    return await asyncio.to_thread(diff, before, after)


async def require_runnable(tx: Tx, project: str, harness: Definition) -> None:
    """Refuse a Harness that names what is not there, or whose code has no sandbox."""
    await pin_tools(tx, project, harness.tools)
    await pin_weights(tx, project, harness.weights)
    if harness.configuration.limits.memory_mb > (most := sandbox_settings().memory_mb):
        message = f"The limit is {most:,} MB (TRIALBOOK_SANDBOX_MEMORY_MB)."
        raise Invalid.at("configuration.limits.memory_mb", "limit_exceeded", message)
    if harness.model:
        require_provider(tx, harness.model.provider, "model.provider")
    if harness.code:
        try:
            await cached("sandbox works", require_sandbox, lambda _: 1)
        except Blocked as blocked:
            raise Invalid.at("code", blocked.stop_reason.code, str(blocked)) from None


async def pin_tools(tx: Tx, project: str, refs: list[str]) -> dict[str, str]:
    return {s.key: s.id for s in await assets.select(tx, project, TOOLS, refs)}


async def pin_worlds(tx: Tx, project: str, refs: Collection[str]) -> dict[str, str]:
    """The id of the version that each `world_instance_ref` names now."""
    named = {s.id: s.id for s in await stored.headers_by_id(tx, project, WORLDS, list(refs))}
    named |= {header.key: header.id for header in await stored.in_force(tx, project, WORLDS)}
    if unknown := sorted(set(refs) - named.keys()):
        message = f"A Case names the world {unknown[0]!r}, which the Project lacks. Publish it."
        raise Invalid.at("world_instance_ref", "unknown_world", message)
    return {ref: named[ref] for ref in sorted(refs)}
