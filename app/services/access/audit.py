"""Reading the audit log."""

from app.domain.access.audit import AuditEvent, AuditQuery, InstanceAuditQuery
from app.domain.paging import Page
from app.services.runtime import Tx
from app.storage.access import audit


async def list_project_events(tx: Tx, project: str, query: AuditQuery) -> Page[AuditEvent]:
    return await audit.page(tx, project, query)


async def list_events(tx: Tx, query: InstanceAuditQuery) -> Page[AuditEvent]:
    return await audit.page(tx, query.project, query)
