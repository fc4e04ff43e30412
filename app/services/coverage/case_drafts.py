"""Asking for drafted Cases, and adopting or discarding them."""

from collections.abc import Sequence

from app.domain.assets import Publishing
from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.facets import FacetFilter
from app.domain.coverage.case_drafts import (
    DraftAdoption,
    DraftCases,
    DraftDiscarding,
    Drafting,
    DraftingDetail,
    NewDrafting,
    Sources,
    plan_facets,
)
from app.domain.coverage.ontology import PATTERNS
from app.domain.coverage.references import Search
from app.domain.coverage.search_words import any_word_of
from app.domain.errors import Cause, Conflict, Invalid, describe
from app.domain.models.providers import Blocked
from app.services.access.projects import require_open_project
from app.services.agents.briefs import current_brief
from app.services.benchmarks.cases import publish_cases
from app.services.coverage.ontology import current_ontology
from app.services.coverage.references import search_blocks
from app.services.models.budgets import require_room
from app.services.runtime import Tx
from app.storage import assets
from app.storage.coverage import case_drafts

_BLOCKS_SHOWN = 8


async def start_drafting(tx: Tx, project: str, new: NewDrafting) -> DraftingDetail:
    await require_open_project(tx, project)
    sources = await _gather_sources(tx, project, new)
    try:
        await require_room(tx, project, new.drafter.provider, new.drafter.model, new.count)
    except Blocked as blocked:
        raise Conflict(blocked.stop_reason.code, blocked.stop_reason.message) from None
    drafting = await case_drafts.add(
        tx, project=project, request=new, sources=sources, author=tx.actor.name
    )
    await tx.enqueue(project, drafting.id, [DraftCases()])
    await tx.audit(project, "case_drafting.started", drafting.id, count=new.count)
    return DraftingDetail.of(drafting, drafts=[])


async def _gather_sources(tx: Tx, project: str, new: NewDrafting) -> Sources:
    pattern = await assets.find(tx, project, PATTERNS, new.pattern, "approved")
    if pattern is None:
        message = f"The Project has no Pattern {new.pattern!r} in force. Publish it first."
        raise Invalid.at("pattern", "unknown_key", message)
    ontology, brief = await current_ontology(tx, project), await current_brief(tx, project)
    facets = plan_facets(new, pattern.key, ontology.topic_groups)
    meanings = {
        f"{kind} {value}": ontology.meanings[kind].get(value)
        for planned in facets
        for kind, values in FacetFilter.of(planned, patterns=[]).facet_conditions()
        for value in values
    }
    about = [f"{name.partition(' ')[2]} {meaning or ''}" for name, meaning in meanings.items()]
    words = any_word_of(" ".join([*about, new.instructions or ""]).strip() or pattern.instructions)
    search = Search.model_construct(q=new.search or words, limit=_BLOCKS_SHOWN)
    return Sources(
        pattern_id=pattern.id,
        brief_id=brief.id if brief else None,
        block_ids=[block.id for block in (await search_blocks(tx, project, search)).items],
        facets=facets,
        meanings={name: meaning for name, meaning in meanings.items() if meaning},
    )


async def get_drafting(tx: Tx, drafting_id: str) -> DraftingDetail:
    drafting = await case_drafts.get(tx, drafting_id)
    tx.actor.require("viewer", drafting.project, ("Case Drafting", drafting_id))
    return DraftingDetail.of(drafting, drafts=await case_drafts.drafts_of(tx, drafting_id))


async def adopt_drafts(tx: Tx, drafting_id: str, adoption: DraftAdoption) -> DraftingDetail:
    """Publish drafts as new Cases, all or none. No existing Case is ever changed."""
    ids = [chosen.id for chosen in adoption.drafts]
    drafting, drafted = await _lock_proposed(tx, drafting_id, ids)
    cases = [chosen.applied_to(case) for case, chosen in zip(drafted, adoption.drafts, strict=True)]
    headers = await assets.headers(tx, drafting.project, CASES, [case.key for case in cases])
    taken = {header.key for header in headers}
    causes = [
        Cause(
            location=f"drafts[{row}].key",
            code="key_taken",
            message=f"The Project has a Case {case.key!r} already. Give the draft another `key`.",
        )
        for row, case in enumerate(cases)
        if case.key in taken
    ]
    if causes:
        raise Conflict("key_taken", describe(causes), causes)
    drafter = drafting.request.drafter
    origin = {
        "drafting_id": drafting.id,
        "pattern_id": drafting.sources.pattern_id,
        "provider": drafter.provider,
        "model": drafter.model,
    }
    how = Publishing(note=adoption.note)
    published = await publish_cases(tx, drafting.project, cases, how, origin)
    case_ids = [item["id"] for item in published.items]
    await case_drafts.decide(tx, ids, "adopted", tx.actor.name, case_ids)
    await tx.audit(drafting.project, "case_drafts.adopted", drafting.id, count=len(ids))
    return await get_drafting(tx, drafting_id)


async def discard_drafts(tx: Tx, drafting_id: str, discarding: DraftDiscarding) -> DraftingDetail:
    ids = discarding.drafts
    drafting, _ = await _lock_proposed(tx, drafting_id, ids)
    await case_drafts.decide(tx, ids, "discarded", tx.actor.name)
    await tx.audit(drafting.project, "case_drafts.discarded", drafting.id, count=len(ids))
    return await get_drafting(tx, drafting_id)


async def _lock_proposed(
    tx: Tx, drafting_id: str, ids: Sequence[str]
) -> tuple[Drafting, list[Case]]:
    drafting = await case_drafts.get(tx, drafting_id)
    # Publishing takes this lock too, so no key can be taken between the check and the write.
    await assets.lock(tx, drafting.project)
    drafts = {draft.id: draft for draft in await case_drafts.drafts_of(tx, drafting_id)}
    cases = []
    for row, draft_id in enumerate(ids):
        if (draft := drafts.pop(draft_id, None)) is None:
            message = f"{draft_id!r} is not a draft of this Drafting, or is named twice."
            raise Invalid.at(f"drafts[{row}]", "unknown_draft", message)
        if draft.status != "proposed" or draft.content is None:
            raise Conflict("wrong_status", f"Draft {draft_id!r} is {draft.status}, not proposed.")
        cases.append(draft.content)
    return drafting, cases
