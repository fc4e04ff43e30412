"""The queue of proposed Policies and Rubrics."""

from typing import Any, Literal

from fastapi import Response
from pydantic_core import from_json

from app.console.rendering import Screen, see_other
from app.console.routing import Pages
from app.console.text_diff import Piece, diff
from app.console.wording import as_text
from app.domain.assets import Kind
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.governance.proposals import Proposal
from app.domain.model import Params, Ref, Text
from app.domain.paging import Paging
from app.services import assets
from app.services.cache import compute
from app.services.governance import proposals
from app.services.runtime import Tx

pages = Pages()
APPROVALS = "/console/projects/{project}/approvals"

_KINDS: dict[str, Kind[Any, Any]] = {POLICIES.plural: POLICIES, RUBRICS.plural: RUBRICS}


class Ruling(Params):
    kind: Literal["policies", "rubrics"]
    proposal: Ref
    status: Literal["approved", "rejected"]
    note: Text | None = None


@pages.get(APPROVALS, "viewer")
async def list_proposals(tx: Tx, project: str, paging: Paging) -> Screen:
    page = await proposals.list_proposals(tx, project, paging.but(limit=min(paging.limit, 25)))
    changes = {proposal.id: await _changes(tx, project, proposal) for proposal in page.items}
    return Screen("approvals.html", proposals=page, changes=changes, kinds=_KINDS)


@pages.post(APPROVALS, "manager")
async def decide_proposal(tx: Tx, project: str, form: Ruling) -> Response:
    await assets.decide(tx, project, _KINDS[form.kind], form.proposal, form.status, form.note)
    return see_other(APPROVALS.format(project=project))


async def _changes(tx: Tx, project: str, proposal: Proposal) -> dict[str, list[Piece]]:
    """Each field, marked where it differs from the version in force."""
    kind = _KINDS[proposal.kind]
    before = after = proposal.content
    if proposal.in_force_id:
        in_force = await assets.get(tx, project, kind, proposal.in_force_id)
        before = from_json(kind.content.of(in_force).stored())

    def written(content: dict[str, Any], name: str) -> str:
        default = kind.content.model_fields[name].get_default(call_default_factory=True)
        return "" if (value := content.get(name, default)) is None else as_text(value)

    return {
        name: await compute(True, diff, written(before, name), written(after, name))
        for name in after | before
        if name != "key"
    }
