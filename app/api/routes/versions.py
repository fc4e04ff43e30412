from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.responses import text_responses
from app.api.route import Route
from app.domain import json_lines
from app.domain.benchmarks.cases import CaseIds, ManifestItem
from app.domain.benchmarks.instructions import Instructions
from app.domain.benchmarks.standards import PolicyVersion, RubricVersion
from app.domain.benchmarks.versions import NewVersion, Version
from app.domain.paging import Page, Paging
from app.services.benchmarks import freezing, versions

router = APIRouter(tags=["Benchmark Versions"], route_class=Route)
VERSIONS = "/v1/projects/{project}/benchmarks/{benchmark}/versions"
VERSION = "/v1/benchmark-versions/{version}"

_EVERYTHING = NewVersion()
# Some generated clients read no answer whose only type is JSON Lines.
_TEXT = "text/plain"


@router.post(VERSIONS, status_code=201, dependencies=[require("editor")])
async def create_version(
    tx: WriteTx, project: str, benchmark: str, new: NewVersion = _EVERYTHING
) -> Version:
    """Freeze Cases, approved Policies and Rubrics, where each applies, and the judge."""
    return await freezing.create_version(tx, project, benchmark, new)


@router.get(VERSIONS, dependencies=[require("viewer")])
async def list_versions(
    tx: ReadTx, project: str, benchmark: str, paging: InQuery[Paging]
) -> Page[Version]:
    """List a Benchmark's Versions, newest first."""
    return await versions.list_versions(tx, project, benchmark, paging)


@router.get(f"{VERSIONS}/{{number}}", dependencies=[require("viewer")])
async def find_version(tx: ReadTx, project: str, benchmark: str, number: str) -> Version:
    """Find a Version by its number, or as `latest`."""
    return await versions.find_version(tx, project, benchmark, number)


@router.get(VERSION, dependencies=[require("viewer")])
async def get_version(tx: ReadTx, version: str) -> Version:
    """Get a Version by its id or its name."""
    return await versions.get_version(tx, version)


@router.get(f"{VERSION}/policies", dependencies=[require("viewer")])
async def list_version_policies(
    tx: ReadTx, version: str, paging: InQuery[Paging]
) -> Page[PolicyVersion]:
    """List the exact Policy versions that a Version froze."""
    return await versions.list_policies(tx, version, paging)


@router.get(f"{VERSION}/rubrics", dependencies=[require("viewer")])
async def list_version_rubrics(
    tx: ReadTx, version: str, paging: InQuery[Paging]
) -> Page[RubricVersion]:
    """List the exact Rubric versions that a Version froze."""
    return await versions.list_rubrics(tx, version, paging)


@router.get(f"{VERSION}/manifest", dependencies=[require("viewer")])
async def get_manifest(tx: ReadTx, version: str, paging: InQuery[Paging]) -> Page[ManifestItem]:
    """List the Cases to answer, in key order and without references. This reserves nothing."""
    return await versions.read_manifest(tx, version, paging)


@router.get(
    f"{VERSION}/manifest.jsonl",
    dependencies=[require("viewer")],
    response_class=StreamingResponse,
    responses=text_responses(json_lines.MEDIA_TYPE, _TEXT),
)
async def stream_manifest(caller: CurrentCaller, version: str, request: Request) -> Response:
    """Download the whole manifest, with one Case on each line."""
    lines = await versions.stream_manifest(caller, version)
    media = _TEXT if request.headers.get("accept") == _TEXT else json_lines.MEDIA_TYPE
    return StreamingResponse(lines, 200, {"etag": f'"{version}"', "vary": "Accept"}, media)


@router.get(f"{VERSION}/case-ids", dependencies=[require("viewer")])
async def get_case_ids(tx: ReadTx, version: str) -> CaseIds:
    """Get every Case's id and key without its content, to check a file before it is sent."""
    return await versions.read_case_ids(tx, version)


@router.get(f"{VERSION}/instructions", dependencies=[require("viewer")])
async def get_instructions(tx: ReadTx, version: str, request: Request) -> Instructions:
    """Get ready-to-run requests that submit to this Version and read the score."""
    return await versions.get_instructions(tx, version, str(request.base_url).rstrip("/"))
