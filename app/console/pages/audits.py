"""Audits: drawing a sample, asking for its review, and the score that experts would give."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.audits.audits import MAX_SEED, MAX_SIZE, AuditQuery, NewAudit, NewReview
from app.domain.errors import NotFound
from app.domain.experts.contributions import Recipient
from app.domain.model import Name, Params, Ref
from app.domain.paging import Paging
from app.services.audits import reports
from app.services.audits.drawing import auditable_trials, draw_audit
from app.services.experts.audit_reviews import ask_for_review
from app.services.experts.trial_names import name_trials
from app.storage.audits import audits
from app.storage.experts import contributions

router = APIRouter(route_class=PageRoute)
AUDITS = "/console/versions/{version}/audits"


class Listing(Paging):
    limit: int = Field(20, ge=1, le=20)
    trial: Ref | None = None
    """The Trial to offer first for a new audit."""


class Drawing(Params):
    trial: Ref
    size: int = Field(ge=1, le=MAX_SIZE)
    baseline: Ref | None = None
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    checks: list[Ref] = Field(default_factory=list)
    reviewer: Name | None = None


class Asking(Params):
    reviewer: Name
    unlabelled_only: bool = False


class Reading(AuditQuery):
    points: float = Field(5, gt=0, le=100)
    """This is half of the wanted width, in percentage points."""


@router.get(AUDITS, dependencies=[require("viewer")])
async def list_audits(
    tx: ReadTx, version: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    page = await audits.page(tx, query, version_id=version)
    offered = await auditable_trials(tx, version, query.trial)
    names = await name_trials(tx, list({*offered, *(audit.trial_id for audit in page.items)}))
    scores = [await reports.audited_score(tx, audit) for audit in page.items]
    return Screen(
        "audits/list.html", page=page, scores=scores, offered=offered, names=names, query=query
    )


@router.post(AUDITS, dependencies=[require("editor")])
async def draw_sample(
    tx: WriteTx, version: str, form: Annotated[Drawing, fields_as(Drawing)], request: Request
) -> Response:
    await auditable_trials(tx, version, form.trial)
    new = validated(NewAudit, **form.model_dump(exclude={"trial", "reviewer"}))
    audit = await draw_audit(tx, form.trial, new)
    if form.reviewer:
        return await ask_for_audit_review(tx, audit.id, Asking(reviewer=form.reviewer), request)
    return see_other(f"/console/versions/{version}/audits/{audit.id}")


@router.get(f"{AUDITS}/{{audit_id}}", dependencies=[require("viewer")])
async def show_audit(
    tx: ReadTx, version: str, audit_id: str, query: Annotated[Reading, fields_as(Reading)]
) -> Screen:
    if (await audits.get(tx, audit_id)).version_id != version:
        raise NotFound("audit", audit_id)
    report = await reports.report_audit(tx, audit_id, query.but(width=query.points / 50))
    baseline = [report.difference.baseline_trial_id] if report.difference else []
    return Screen(
        "audits/audit.html",
        report=report,
        names=await name_trials(tx, [report.trial_id, *baseline]),
        reviews=[await contributions.get(tx, review) for review in report.reviews],
        query=query,
        max_size=MAX_SIZE,
    )


@router.post("/console/audits/{audit}/reviews", dependencies=[require("manager")])
async def ask_for_audit_review(
    tx: WriteTx, audit: str, form: Annotated[Asking, fields_as(Asking)], request: Request
) -> Screen:
    """It answers with a page, since the link is a secret that no address may hold."""
    found, recipient = await audits.get(tx, audit), Recipient(name=form.reviewer)
    review = NewReview(recipient=recipient, unlabelled_only=form.unlabelled_only)
    contribution = await ask_for_review(tx, found, review, str(request.base_url))
    return Screen("contributions/link.html", contribution=contribution, audit=found)
