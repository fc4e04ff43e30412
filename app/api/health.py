"""The routes for orchestrators and monitors. They need no token, and tell nothing of a Project."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app.api.observing import FAILED_JOBS, JOBS
from app.domain.errors import Unavailable
from app.domain.jobs import LANES
from app.domain.model import View
from app.services.runtime import Runtime
from app.storage import jobs

router = APIRouter(tags=["Operations"])


class Health(View):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    redis: Literal["up", "down"]
    """While Redis is down, submissions are accepted and their work waits. Nothing is lost."""


@router.get("/healthz", operation_id="get_health", summary="Get health")
async def get_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz", operation_id="get_readiness", summary="Get readiness")
async def get_readiness(request: Request) -> Readiness:
    """The database answers and takes writes. A 503 says if it is read-only or its disk is full."""
    runtime: Runtime = request.app.state.runtime
    await runtime.database.require_writable()
    return Readiness(redis="up" if await runtime.queue.is_up() else "down")


@router.get(
    "/metrics",
    operation_id="get_metrics",
    summary="Get metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def get_metrics(request: Request) -> Response:
    """Read this process's metrics, in Prometheus's format."""
    with suppress(Unavailable):
        async with request.app.state.runtime.database.connect() as db:
            backlog, failed = await jobs.backlog(db), await jobs.backlog(db, failed=True)
        for lane in LANES:
            JOBS.labels(lane).set(backlog.get(lane, 0))
            FAILED_JOBS.labels(lane).set(failed.get(lane, 0))
    # With every route in use, writing them out takes a tenth of a second.
    return Response(await asyncio.to_thread(generate_latest), media_type=CONTENT_TYPE_LATEST)
