"""The queue of proposed Policies and Rubrics, and the decisions that were made."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.api.deps import CurrentCaller, ReadTx
from app.console.deps import Once, SentFields, fields_as, require
from app.console.entries import Entries, faults_on, or_shown_again
from app.console.field_changes import FieldChange, field_changes
from app.console.inputs import model_from
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.assets import Kind, Revision, Status
from app.domain.benchmarks.scopes import ScopeDraft, ScopePreview
from app.domain.benchmarks.standards import POLICIES, RUBRICS, Rubric
from app.domain.governance.proposals import Proposal
from app.domain.model import Params, Ref, Text
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks.scopes import preview_scope
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.governance import proposals

router = APIRouter(route_class=PageRoute)
APPROVALS = "/console/projects/{project}/approvals"

_KINDS: dict[str, Kind[Any, Any]] = {POLICIES.plural: POLICIES, RUBRICS.plural: RUBRICS}


class Listing(Paging):
    limit: int = Field(25, ge=1, le=25)


class Pressed(Params):
    """The button that was pressed sets one of these to its proposal's id."""

    approve: Ref | None = None
    reject: Ref | None = None


class Ruling(Params):
    """The fields of one proposal's card."""

    kind: Literal["policies", "rubrics"]
    note: Text | None = None


@router.get(APPROVALS, dependencies=[require("viewer")])
async def list_proposals(
    tx: ReadTx, project: str, paging: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    return await _queue(tx, project, paging, Entries())


@router.post(APPROVALS, dependencies=[require("manager")])
async def decide_proposal(
    caller: CurrentCaller,
    once: Once,
    project: str,
    pressed: Annotated[Pressed, fields_as(Pressed)],
    fields: SentFields,
    request: Request,
) -> Response:
    """It answers with the queue, so that the notes on the other proposals stay."""
    proposal, entries = pressed.approve or pressed.reject or "", Entries(fields)
    status: Status = "approved" if pressed.approve else "rejected"

    async def show(tx: Tx, decided: Revision | None = None) -> Screen:
        paging = model_from(Listing, request.query_params)
        return await _queue(tx, project, paging, entries, decided)

    async def decide(tx: Tx) -> Screen:
        with faults_on(proposal):
            form = model_from(Ruling, entries.on(proposal).fields)
        kind = _KINDS[form.kind]
        return await show(tx, await assets.decide(tx, project, kind, proposal, status, form.note))

    return await or_shown_again(caller, once(decide), show)


@router.get(f"{APPROVALS}/decided", dependencies=[require("viewer")])
async def list_decided(
    tx: ReadTx, project: str, paging: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    page = await proposals.decided(tx, project, paging)
    contents = [_KINDS[item.kind].content.of(item.content) for item in page.items]
    fields = [await field_changes(content, content) for content in contents]
    return Screen("approvals_decided.html", decided=page, fields=fields, kinds=_KINDS)


async def _queue(
    tx: Tx, project: str, paging: Paging, entries: Entries, decided: Revision | None = None
) -> Screen:
    page = await proposals.page(tx, project, paging)
    changes = {proposal.id: await _changes(tx, project, proposal) for proposal in page.items}
    return Screen(
        "approvals.html",
        proposals=page,
        changes=changes,
        reaches={proposal.id: await _reach(tx, project, proposal) for proposal in page.items},
        kinds=_KINDS,
        entries=entries,
        decided=decided,
    )


async def _changes(tx: Tx, project: str, proposal: Proposal) -> list[FieldChange]:
    """Return each field, marked where it differs from the revision in force."""
    kind = _KINDS[proposal.kind]
    before = after = kind.content.of(proposal.content)
    if proposal.in_force_id:
        before = kind.content.of(await stored_assets.get(tx, project, kind, proposal.in_force_id))
    return await field_changes(before, after)


async def _reach(tx: Tx, project: str, proposal: Proposal) -> ScopePreview | None:
    """Count the Cases of a proposal that narrows where it applies, and find its near misses."""
    rule = _KINDS[proposal.kind].content.of(proposal.content)
    if rule.applies_to is None:
        return None
    policy = rule.policy if isinstance(rule, Rubric) else None
    return await preview_scope(tx, project, ScopeDraft(applies_to=rule.applies_to, policy=policy))
