from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, require
from app.api.route import Route
from app.domain.operations import (
    AttemptQuery,
    FailedJob,
    JobAttempt,
    ProviderState,
    StoppedEvaluation,
)
from app.domain.paging import Page, Paging
from app.services.models import providers
from app.storage import operations

router = APIRouter(tags=["Operations"], route_class=Route)


@router.get("/v1/providers", dependencies=[require("admin")])
async def list_provider_states(tx: ReadTx, paging: InQuery[Paging]) -> Page[ProviderState]:
    """List the model providers, and whether each is being called or is rate limited."""
    return await providers.list_provider_states(tx, paging)


@router.get("/v1/stopped-evaluations", dependencies=[require("admin")])
async def list_stopped_evaluations(tx: ReadTx, paging: InQuery[Paging]) -> Page[StoppedEvaluation]:
    """List the evaluations that wait for a retry, as after a refused key, newest Trial first."""
    return await operations.stopped_evaluations(tx, paging)


@router.get("/v1/failed-jobs", dependencies=[require("admin")])
async def list_failed_jobs(tx: ReadTx, paging: InQuery[Paging]) -> Page[FailedJob]:
    """List the jobs that were given up, newest first, with what to do about each."""
    return await operations.failed_jobs(tx, paging)


@router.get("/v1/job-attempts", dependencies=[require("admin")])
async def list_job_attempts(tx: ReadTx, query: InQuery[AttemptQuery]) -> Page[JobAttempt]:
    """List the attempts at jobs that have ended, newest first."""
    return await operations.attempts(tx, query)
