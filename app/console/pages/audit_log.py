"""The audit log of a Project, and of the whole instance."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from app.api.deps import ReadTx
from app.console.deps import fields_as, require
from app.console.pages.admin import ADMIN
from app.console.pages.settings import SETTINGS
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.access.audit import AuditQuery
from app.storage.access import audit

router = APIRouter(route_class=PageRoute)

Day = Annotated[date, Field(gt=date(1900, 1, 1), lt=date(9998, 1, 1))]


class Filters(AuditQuery):
    limit: int = Field(50, ge=1, le=1000)
    first_day: Day | None = None
    last_day: Day | None = None

    def as_query(self) -> AuditQuery:
        since = datetime.combine(self.first_day, time(), UTC) if self.first_day else None
        last = datetime.combine(self.last_day, time(), UTC) if self.last_day else None
        return self.but(since=since, until=last + timedelta(days=1) if last else None)


@router.get(f"{SETTINGS}/audit", dependencies=[require("manager")])
async def show_project_audit(
    tx: ReadTx, project: str, query: Annotated[Filters, fields_as(Filters)]
) -> Screen:
    events = await audit.page(tx, project, query.as_query())
    return Screen("settings/audit.html", events=events, query=query)


@router.get(f"{ADMIN}/audit", dependencies=[require("admin")])
async def show_instance_audit(tx: ReadTx, query: Annotated[Filters, fields_as(Filters)]) -> Screen:
    return Screen(
        "admin/audit.html", events=await audit.page(tx, None, query.as_query()), query=query
    )
