from app.api.operations import Routes
from app.domain.access.allowlist import Allowlist
from app.domain.access.audit import AuditEvent, AuditQuery, InstanceAuditQuery
from app.domain.access.explanations import AccessQuery, Explanation, OwnAccessQuery
from app.domain.paging import Page
from app.services.access import allowlist, audit, explanations
from app.services.runtime import Tx

routes = Routes("Access and audit")


@routes.get("/v1/me/access", None)
async def explain_own_access(tx: Tx, query: OwnAccessQuery) -> Explanation:
    """Why this token can or cannot act in a Project, or work on a Contribution."""
    return await explanations.explain_own_access(tx, query)


@routes.get("/v1/projects/{project}/access", "manager")
async def explain_access(tx: Tx, project: str, query: AccessQuery) -> Explanation:
    """Why a user, a token or a recipient can or cannot act, check by check."""
    return await explanations.explain_access(tx, project, query)


@routes.get("/v1/ip-allowlist", "admin")
async def get_ip_allowlist(tx: Tx) -> Allowlist:
    """The networks that may reach the API. With none, every address may."""
    return await allowlist.get_allowlist(tx)


@routes.put("/v1/ip-allowlist", "admin")
async def set_ip_allowlist(tx: Tx, new: Allowlist) -> Allowlist:
    """Replace the whole list. One that leaves out the caller's own address is refused."""
    return await allowlist.set_allowlist(tx, new)


@routes.get("/v1/audit-events", "admin")
async def list_audit_events(tx: Tx, query: InstanceAuditQuery) -> Page[AuditEvent]:
    """The changes to the instance and to every Project, newest first."""
    return await audit.list_events(tx, query)


@routes.get("/v1/projects/{project}/audit-events", "manager")
async def list_project_audit_events(tx: Tx, project: str, query: AuditQuery) -> Page[AuditEvent]:
    """The changes to a Project, newest first."""
    return await audit.list_project_events(tx, project, query)
