"""Publishing, deciding on and reading versioned assets of any kind."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from app.domain.assets import (
    AssetHeader,
    C,
    Content,
    Kind,
    Provenance,
    Publication,
    Publishing,
    R,
    Status,
)
from app.domain.benchmarks.standards import POLICIES, Rubric, policy_keys
from app.domain.errors import Cause, Conflict, Invalid, describe
from app.domain.ids import digest_of
from app.domain.paging import Page, Paging
from app.domain.publishing import PublicationPlan
from app.services.access.projects import require_open_project
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.services.webhooks.events import announce_proposals
from app.storage import assets

_BATCH = 1000


async def publish(
    tx: Tx,
    project: str,
    kind: Kind[C, Any],
    contents: Sequence[C],
    how: Publishing | None = None,
    origin: dict[str, str] | None = None,
) -> Publication:
    """Append a version of each item whose content has changed."""
    how = how or Publishing()
    _refuse_repeated_keys(kind, contents)
    await assets.lock(tx, project)
    known: dict[str, list[AssetHeader]] = defaultdict(list)
    for header in await assets.headers(tx, project, kind, [content.key for content in contents]):
        known[header.key].append(header)
    await _require_expected(tx, kind, contents, known, how.expected)
    plan = PublicationPlan(kind, known, kind.first_status(tx.actor.can("manager", project)))
    origin = (origin or {}) | ({"benchmark": how.benchmark} if how.benchmark else {})
    provenance = Provenance(note=how.note, origin=origin) if how.note or origin else None

    async def new_versions() -> AsyncIterator[tuple[AssetHeader, bytes]]:
        # The database stores each batch while the next one is prepared.
        for start in range(0, len(contents), _BATCH):
            batch = contents[start : start + _BATCH]
            for version in await run_in_thread_if(len(contents) > _BATCH, plan.add, batch):
                yield version

    if how.dry_run:
        await run_in_thread_if(len(contents) > _BATCH, plan.add, contents)
        return plan.publication()
    await assets.add(tx, project, kind, new_versions(), provenance, tx.actor.name)
    publication = plan.publication()
    if publication.unchanged < len(contents):
        await require_open_project(tx, project)
        await assets.set_status(tx, plan.superseded, "superseded")
        await assets.decide(tx, plan.approved, "approved", how.note, tx.actor.name)
        counts = publication.model_dump(exclude={"items"})
        await tx.audit(project, f"{kind.plural}.published", project, **counts)
        await announce_proposals(tx, project, kind.plural, publication)
    return publication


async def _require_expected(
    tx: Tx,
    kind: Kind[Any, Any],
    contents: Sequence[Content],
    known: Mapping[str, Sequence[AssetHeader]],
    expected: Mapping[str, int],
) -> None:
    if strays := expected.keys() - {content.key for content in contents}:
        message = f"No item has the key {min(strays)!r}, so nothing can be expected of it."
        raise Invalid.at("expected", "unknown_key", message)
    outdated = {
        row: versions[-1]
        for row, content in enumerate(contents)
        if content.key in expected and (versions := known.get(content.key))
        # Sending again what has just been published supersedes nothing.
        if versions[-1].number != expected[content.key]
        and versions[-1].digest != digest_of(content.stored())
    }
    if outdated:
        revisions = await assets.without_content(tx, [header.id for header in outdated.values()])
        authors = {revision.id: revision.author for revision in revisions}
        causes = [
            Cause(
                location=f"{kind.plural}[{row}]",
                code="outdated_version",
                message=f"The newest revision of {header.key!r} is {header.number}, by "
                f"{authors[header.id]}, and not {expected[header.key]}. "
                "Read it, and publish again.",
            )
            for row, header in outdated.items()
        ]
        raise Conflict("outdated_version", describe(causes), causes)


def _refuse_repeated_keys(kind: Kind[Any, Any], contents: Sequence[Content]) -> None:
    first: dict[str, int] = {}
    causes = [
        Cause(
            location=f"{kind.plural}[{row}].key",
            code="duplicate_key",
            message=f"{kind.plural}[{first[content.key]}] has the key {content.key!r} too.",
        )
        for row, content in enumerate(contents)
        if first.setdefault(content.key, row) != row
    ]
    if causes:
        raise Invalid.of(causes)


async def decide(
    tx: Tx, project: str, kind: Kind[Any, R], ref: str, status: Status, note: str | None = None
) -> R:
    """Approve, reject, retire, activate or deactivate the version that an id or a key names."""
    tx.actor.require(kind.decider, project)
    await assets.lock(tx, project)
    await require_open_project(tx, project)
    in_force = (
        await assets.find(tx, project, kind, ref, "approved") if status == "retired" else None
    )
    version = in_force or await assets.get(tx, project, kind, ref)
    version.require_can_become(status)
    if status == "approved" and isinstance(version, Rubric):
        await require_unrejected_policies(tx, project, {"key": version})
    if status == "approved" and (old := await assets.find(tx, project, kind, version.key, status)):
        if old.number > version.number:
            detail = f"Revision {old.number} was approved since this proposal. Propose it again."
            raise Conflict("outdated_proposal", detail)
        await assets.set_status(tx, [old.id], "superseded")
    await assets.decide(tx, [version.id], status, note, tx.actor.name)
    await tx.audit(project, f"{kind.plural}.{status}", version.id, key=version.key)
    return (await assets.revisions(tx, kind, [version.id]))[0]


async def require_unrejected_policies(tx: Tx, project: str, rubrics: Mapping[str, Rubric]) -> None:
    """Refuse Rubrics whose Policy was rejected. They are keyed by location in the request."""
    known = await assets.headers(tx, project, POLICIES, policy_keys(rubrics.values()))
    rejected = {header.key for header in known} - {s.key for s in known if s.status != "rejected"}
    if causes := [
        Cause(
            location=location,
            code="policy_rejected",
            message=f"Rubric {rubric.key!r} is under Policy {rubric.policy!r}, which was rejected. "
            "Put it under another Policy, or reject it too.",
        )
        for location, rubric in rubrics.items()
        if rubric.policy in rejected
    ]:
        raise Conflict("policy_rejected", describe(causes), causes)


async def history(tx: Tx, project: str, kind: Kind[Any, R], ref: str, paging: Paging) -> Page[R]:
    key = (await assets.get(tx, project, kind, ref)).key
    return await assets.history(tx, project, kind, key, paging)


async def select(
    tx: Tx, project: str, kind: Kind[Any, Any], refs: list[str] | None
) -> list[AssetHeader]:
    """Resolve keys or ids to versions, in key order. With no `refs`, return all in force."""
    if refs is None:
        return await assets.in_force(tx, project, kind)
    if not refs:
        return []
    by_key = await assets.headers(tx, project, kind, refs)
    named = {header.key: header for header in by_key if header.status == "approved"}
    exact = await assets.headers_by_id(tx, project, kind, [ref for ref in refs if ref not in named])
    named |= {
        header.id: header for header in exact if header.status not in ("proposed", "rejected")
    }
    chosen: dict[str, AssetHeader] = {}
    causes = []
    for row, ref in enumerate(refs):
        if (header := named.get(ref)) is None:
            code, message = "unknown_key", f"The Project has no approved {kind.noun} {ref!r}."
        elif chosen.setdefault(header.key, header) != header:
            code, message = (
                "duplicate_key",
                f"Two revisions of {header.key!r} are named. Choose one.",
            )
        else:
            continue
        causes.append(Cause(location=f"{kind.plural}[{row}]", code=code, message=message))
    if causes:
        raise Invalid.of(causes)
    return [chosen[key] for key in sorted(chosen)]
