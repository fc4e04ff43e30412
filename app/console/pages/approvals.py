"""The queue of proposed Policies and Rubrics, and the decisions that were made."""

from typing import Any, Literal

from fastapi import Request
from pydantic import Field

from app.console.entries import Entries, faults_on, or_shown_again
from app.console.field_changes import FieldChange, field_changes
from app.console.inputs import Fields, model_from
from app.console.rendering import Screen
from app.console.routing import Answer, Once, Pages
from app.domain.assets import Kind, Status
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.governance.proposals import Proposal
from app.domain.model import Params, Ref, Text
from app.domain.paging import Paging
from app.services import assets
from app.services.governance import proposals
from app.services.runtime import Caller, Tx

pages = Pages()
APPROVALS = "/console/projects/{project}/approvals"

_KINDS: dict[str, Kind[Any, Any]] = {POLICIES.plural: POLICIES, RUBRICS.plural: RUBRICS}


class Listing(Paging):
    limit: int = Field(25, ge=1, le=25)


class Pressed(Params):
    """The button. Each sets one of these to its proposal's id."""

    approve: Ref | None = None
    reject: Ref | None = None


class Ruling(Params):
    """One proposal's card."""

    kind: Literal["policies", "rubrics"]
    note: Text | None = None


@pages.get(APPROVALS, "viewer")
async def list_proposals(tx: Tx, project: str, paging: Listing) -> Screen:
    return await _queue(tx, project, paging, Entries())


@pages.post(APPROVALS, "manager")
async def decide_proposal(
    caller: Caller, once: Once, project: str, pressed: Pressed, fields: Fields, request: Request
) -> Answer:
    """It answers with the queue, so that the notes on the other proposals stay."""
    proposal, entries = pressed.approve or pressed.reject or "", Entries(fields)
    status: Status = "approved" if pressed.approve else "rejected"

    async def show(tx: Tx) -> Screen:
        return await _queue(tx, project, model_from(Listing, request.query_params), entries)

    async def decide(tx: Tx) -> Screen:
        with faults_on(proposal):
            form = model_from(Ruling, entries.on(proposal).fields)
        await assets.decide(tx, project, _KINDS[form.kind], proposal, status, form.note)
        return await show(tx)

    return await or_shown_again(caller, once(decide), show)


@pages.get(f"{APPROVALS}/decided", "viewer")
async def list_decided(tx: Tx, project: str, paging: Listing) -> Screen:
    page = await proposals.list_decided(tx, project, paging)
    contents = [_KINDS[item.kind].content.of(item.content) for item in page.items]
    fields = [await field_changes(content, content) for content in contents]
    return Screen("approvals_decided.html", decided=page, fields=fields, kinds=_KINDS)


async def _queue(tx: Tx, project: str, paging: Paging, entries: Entries) -> Screen:
    page = await proposals.list_proposals(tx, project, paging)
    changes = {proposal.id: await _changes(tx, project, proposal) for proposal in page.items}
    return Screen("approvals.html", proposals=page, changes=changes, kinds=_KINDS, entries=entries)


async def _changes(tx: Tx, project: str, proposal: Proposal) -> list[FieldChange]:
    """Each field, marked where it differs from the version in force."""
    kind = _KINDS[proposal.kind]
    before = after = kind.content.of(proposal.content)
    if proposal.in_force_id:
        before = kind.content.of(await assets.get(tx, project, kind, proposal.in_force_id))
    return await field_changes(before, after)
