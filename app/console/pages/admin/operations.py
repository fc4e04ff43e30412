"""The IP allowlist, the providers' state, and failed jobs."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import SentFields, fields_as, require
from app.console.inputs import lines_in
from app.console.pages.admin import ADMIN
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.text_edits import edited_texts
from app.domain.access.allowlist import Allowlist
from app.domain.operations import AttemptQuery
from app.domain.paging import Paging
from app.services.access import allowlist
from app.services.models import providers
from app.storage import operations
from app.storage.access import allowlist as stored_allowlist

router = APIRouter(route_class=PageRoute)
ALLOWLIST = f"{ADMIN}/allowlist"


@router.get(ALLOWLIST, dependencies=[require("admin")])
async def show_allowlist(tx: ReadTx, request: Request) -> Screen:
    forwarded = request.headers.get("x-forwarded-for")
    return Screen(
        "admin/allowlist.html",
        text=_written(await stored_allowlist.get(tx)),
        is_proxy_untrusted=forwarded and (tx.actor.address or "") not in forwarded,
    )


@router.post(ALLOWLIST, dependencies=[require("admin")])
async def save_allowlist(tx: WriteTx, fields: SentFields) -> Response:
    await stored_allowlist.lock(tx)
    if edited := edited_texts({"networks": _written(await stored_allowlist.get(tx))}, fields):
        lines = [line.split(maxsplit=1) for line in lines_in(edited["networks"])]
        networks = [dict(zip(("network", "note"), line, strict=False)) for line in lines]
        await allowlist.set_allowlist(tx, validated(Allowlist, networks=networks))
    return see_other(f"{ALLOWLIST}?saved=true")


@router.get(f"{ADMIN}/providers", dependencies=[require("admin")])
async def show_providers(tx: ReadTx, paging: Annotated[Paging, fields_as(Paging)]) -> Screen:
    return Screen(
        "admin/providers.html",
        providers=await providers.list_provider_states(tx, Paging(limit=1000)),
        stopped=await operations.stopped_evaluations(tx, paging),
    )


@router.get(f"{ADMIN}/jobs", dependencies=[require("admin")])
async def list_failed_jobs(tx: ReadTx, paging: Annotated[Paging, fields_as(Paging)]) -> Screen:
    return Screen(
        "admin/jobs.html",
        jobs=await operations.failed_jobs(tx, paging),
        days=tx.runtime.settings.job_history_days,
    )


@router.get(f"{ADMIN}/jobs/attempts", dependencies=[require("admin")])
async def list_job_attempts(
    tx: ReadTx, query: Annotated[AttemptQuery, fields_as(AttemptQuery)]
) -> Screen:
    return Screen("admin/attempts.html", attempts=await operations.attempts(tx, query), query=query)


def _written(allowed: Allowlist) -> str:
    return "\n".join(f"{one.network} {one.note or ''}".strip() for one in allowed.networks)
