from fastapi import APIRouter, Request

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.idempotency import shown_once
from app.api.route import Route
from app.domain.audits.audits import Audit, AuditQuery, AuditReport, DrawnAudit, NewAudit, NewReview
from app.domain.experts.contributions import InvitedContribution
from app.domain.paging import Page, Paging
from app.services.audits import reports
from app.services.experts import audit_reviews
from app.storage.audits import audits

router = APIRouter(tags=["Audits"], route_class=Route)


@router.post(
    "/v1/trials/{trial}/audits",
    status_code=201,
    dependencies=[require("editor"), shown_once("invitation")],
)
async def create_audit(tx: WriteTx, trial: str, new: NewAudit, request: Request) -> DrawnAudit:
    """Draw a random sample of a completed Trial's Cases, for people to label."""
    return await audit_reviews.create_audit(tx, trial, new, str(request.base_url))


@router.get("/v1/trials/{trial}/audits", dependencies=[require("viewer")])
async def list_audits(tx: ReadTx, trial: str, paging: InQuery[Paging]) -> Page[Audit]:
    """List every audit of a Trial, newest first."""
    return await audits.page(tx, paging, trial_id=trial)


@router.get("/v1/audits/{audit}", dependencies=[require("viewer")])
async def get_audit(tx: ReadTx, audit: str, query: InQuery[AuditQuery]) -> AuditReport:
    """Estimate the score that the labellers would give to all of the Trial's Cases."""
    return await reports.report_audit(tx, audit, query)


@router.post(
    "/v1/audits/{audit}/reviews",
    status_code=201,
    dependencies=[require("manager"), shown_once("invitation")],
)
async def ask_for_audit_review(
    tx: WriteTx, audit: str, review: NewReview, request: Request
) -> InvitedContribution:
    """Ask an expert for a blind case review of the sample. Their link is shown once."""
    found = await audits.get(tx, audit)
    return await audit_reviews.ask_for_review(tx, found, review, str(request.base_url))
