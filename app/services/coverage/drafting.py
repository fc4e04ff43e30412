"""The job that has a model draft Cases, one a call, saving each as it comes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from app.domain.agents.briefs import BRIEFS
from app.domain.assets import Publishing
from app.domain.benchmarks.cases import Case, CaseContent
from app.domain.benchmarks.input_schemas import INPUT_SCHEMAS
from app.domain.coverage.case_drafts import DraftCases, Drafting, conclude
from app.domain.coverage.drafting_prompt import drafting_chat, read_draft, second_chat
from app.domain.coverage.ontology import PATTERNS
from app.domain.errors import Invalid
from app.domain.evaluation.evaluations import StopReason
from app.domain.models.providers import Blocked, CallFailed, Unreadable
from app.services.benchmarks.cases import publish_cases
from app.services.benchmarks.citations import require_blocks
from app.services.metering.meter import Meter
from app.services.runtime import Tx
from app.services.work import JobContext, save_answers
from app.storage import assets
from app.storage.coverage import case_drafts


async def draft_cases(context: JobContext, _: DraftCases) -> None:
    async with context.reading() as tx:
        drafting = await case_drafts.get(tx, context.job.subject)
        shared = await _shared_sections(tx, drafting)
        done = len(await case_drafts.drafts_of(tx, drafting.id))
    if drafting.state == "queued":
        async with context.writing() as tx:
            await case_drafts.set_state(tx, drafting.id, "running")
    try:
        async with context.runtime.gateway.meter(drafting.project) as meter:
            for turn in range(done, drafting.request.count):
                await _draft_one(context, drafting, shared, turn, meter)
    except Blocked as blocked:
        return await _end(context, blocked.stop_reason)
    except CallFailed as failure:
        return await _end(context, StopReason(code="model_call_failed", message=str(failure)))
    return await _end(context)


async def give_up(context: JobContext, error: str) -> None:
    await _end(context, StopReason(code="gave_up", message=f"The job failed too often. {error}"))


async def _end(context: JobContext, stop_reason: StopReason | None = None) -> None:
    async with context.writing() as tx:
        drafting = await case_drafts.get(tx, context.job.subject)
        drafts = await case_drafts.drafts_of(tx, drafting.id)
        state, outcome = conclude(drafting.request.count, drafts, stop_reason)
        await case_drafts.set_state(tx, drafting.id, state, outcome)
        await context.finish(tx)


async def _shared_sections(tx: Tx, drafting: Drafting) -> dict[str, Any]:
    sources = drafting.sources
    (pattern,) = await assets.contents(tx, PATTERNS, [sources.pattern_id])
    briefs = await assets.contents(tx, BRIEFS, [sources.brief_id] if sources.brief_id else [])
    schema = await assets.find(tx, drafting.project, INPUT_SCHEMAS, "default", "approved")
    blocks = await require_blocks(tx, drafting.project, {"blocks": sources.block_ids})
    return {
        "brief": briefs and briefs[0].text,
        "references": [blocks[block_id].cited() for block_id in sources.block_ids],
        "input_schema": schema and schema.schema_,
        "pattern": {"instructions": pattern.instructions, "examples": pattern.examples},
        "instructions": drafting.request.instructions,
        "meanings": sources.meanings,
    }


async def _draft_one(
    context: JobContext, drafting: Drafting, shared: dict[str, Any], turn: int, meter: Meter
) -> None:
    drafter, facets = drafting.request.drafter, drafting.sources.facets[turn]
    async with context.reading() as tx:
        drafts = await case_drafts.drafts_of(tx, drafting.id)
    earlier = [draft.content.content for draft in drafts if draft.content and not draft.fault]
    own = {"facets": facets, "earlier": [content.input for content in earlier]}
    examples = shared["pattern"]["examples"]
    key = f"drafted-{drafting.id[-8:]}-{turn + 1:02}"
    # Where there is an Input Schema, it alone decides the shape of an input.
    shapes = [] if shared["input_schema"] else examples
    read = partial(read_draft, key=key, facets=facets, examples=shapes, limits=tx.limits)
    # One input, such as "Summarise this", makes different Cases with different documents.
    known = [*(CaseContent.model_construct(input=example) for example in examples), *earlier]
    chat, case, fault = drafting_chat(drafter, shared, own), None, None
    with suppress(Unreadable):
        case = read(await meter.ask(chat, str))
    try:
        if case is None or case.content in known:
            # The second request's schema has no place for documents.
            seen = [*earlier, case.content] if case else earlier
            has_materials = any("case_materials" in each.model_dump() for each in seen)
            case = await meter.ask(
                chat if has_materials else second_chat(drafter, shared, own), read
            )
    except Unreadable as unreadable:
        fault = StopReason(code="unreadable_reply", message=str(unreadable))

    async def store(tx: Tx) -> None:
        # An earlier try may have been committed, though its connection broke.
        if len(await case_drafts.drafts_of(tx, drafting.id)) == turn:
            found = await _fault_of(tx, drafting.project, case, known) if case else fault
            await case_drafts.add_draft(tx, drafting.id, case, found)

    await save_answers(context, store)


async def _fault_of(
    tx: Tx, project: str, case: Case, known: Sequence[CaseContent]
) -> StopReason | None:
    if case.content in known:
        message = "The model repeated an earlier draft, or one of the Pattern's examples."
        return StopReason(code="duplicate_draft", message=message)
    try:
        await publish_cases(tx, project, [case], Publishing(dry_run=True))
    except Invalid as refusal:
        return StopReason(code=refusal.code, message=refusal.detail)
    return None
