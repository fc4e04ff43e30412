from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.access.allowlist import Allowlist
from app.domain.access.audit import AuditEvent, AuditQuery, InstanceAuditQuery
from app.domain.access.explanations import AccessQuery, Explanation, OwnAccessQuery
from app.domain.paging import Page
from app.services.access import allowlist, explanations
from app.storage.access import allowlist as stored_allowlist
from app.storage.access import audit

router = APIRouter(tags=["Access and audit"], route_class=Route)


@router.get("/v1/me/access", dependencies=[require("any")])
async def explain_own_access(tx: ReadTx, query: InQuery[OwnAccessQuery]) -> Explanation:
    """Explain why this token can or cannot act in a Project, or work on a Contribution."""
    return await explanations.explain_own_access(tx, query)


@router.get("/v1/projects/{project}/access", dependencies=[require("manager")])
async def explain_access(tx: ReadTx, project: str, query: InQuery[AccessQuery]) -> Explanation:
    """Explain, check by check, why a user, a token or a recipient can or cannot act."""
    return await explanations.explain_access(tx, project, query)


@router.get("/v1/ip-allowlist", dependencies=[require("admin")])
async def get_ip_allowlist(tx: ReadTx) -> Allowlist:
    """Get the networks that may reach the API. If there are none, every address may."""
    return await stored_allowlist.get(tx)


@router.put("/v1/ip-allowlist", dependencies=[require("admin")])
async def set_ip_allowlist(tx: WriteTx, new: Allowlist) -> Allowlist:
    """Replace the allowlist. A list that leaves out the caller's own address is refused."""
    return await allowlist.set_allowlist(tx, new)


@router.get("/v1/audit-events", dependencies=[require("admin")])
async def list_audit_events(tx: ReadTx, query: InQuery[InstanceAuditQuery]) -> Page[AuditEvent]:
    """List the changes to the instance and to every Project, newest first."""
    return await audit.page(tx, query.project, query)


@router.get("/v1/projects/{project}/audit-events", dependencies=[require("manager")])
async def list_project_audit_events(
    tx: ReadTx, project: str, query: InQuery[AuditQuery]
) -> Page[AuditEvent]:
    """List the changes to a Project, newest first."""
    return await audit.page(tx, project, query)
