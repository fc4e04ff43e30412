from fastapi import Request
from fastapi.responses import StreamingResponse

from app.api.operations import Routes
from app.domain import json_lines
from app.domain.benchmarks.cases import CaseIds, ManifestItem
from app.domain.benchmarks.instructions import Instructions
from app.domain.benchmarks.standards import PolicyVersion, RubricVersion
from app.domain.benchmarks.versions import NewVersion, Version
from app.domain.paging import Page, Paging
from app.services.benchmarks import freezing, versions
from app.services.runtime import Caller, Tx

routes = Routes("Benchmark Versions")
VERSIONS = "/v1/projects/{project}/benchmarks/{benchmark}/versions"
VERSION = "/v1/benchmark-versions/{version}"

_EVERYTHING = NewVersion()


@routes.post(VERSIONS, "editor", status=201)
async def create_version(
    tx: Tx, project: str, benchmark: str, new: NewVersion = _EVERYTHING
) -> Version:
    """Freeze Cases, approved Policies and Rubrics, where each applies, and the judge."""
    return await freezing.create_version(tx, project, benchmark, new)


@routes.get(VERSIONS, "viewer")
async def list_versions(tx: Tx, project: str, benchmark: str, paging: Paging) -> Page[Version]:
    """Newest first."""
    return await versions.list_versions(tx, project, benchmark, paging)


@routes.get(f"{VERSIONS}/{{number}}", "viewer")
async def find_version(tx: Tx, project: str, benchmark: str, number: str) -> Version:
    """A Version by its number, or `latest`."""
    return await versions.find_version(tx, project, benchmark, number)


@routes.get(VERSION, "viewer")
async def get_version(tx: Tx, version: str) -> Version:
    """A Version by its id."""
    return await versions.get_version(tx, version)


@routes.get(f"{VERSION}/policies", "viewer")
async def list_version_policies(tx: Tx, version: str, paging: Paging) -> Page[PolicyVersion]:
    """The exact Policy versions that it froze."""
    return await versions.list_policies(tx, version, paging)


@routes.get(f"{VERSION}/rubrics", "viewer")
async def list_version_rubrics(tx: Tx, version: str, paging: Paging) -> Page[RubricVersion]:
    """The exact Rubric versions that it froze."""
    return await versions.list_rubrics(tx, version, paging)


@routes.get(f"{VERSION}/manifest", "viewer")
async def get_manifest(tx: Tx, version: str, paging: Paging) -> Page[ManifestItem]:
    """The Cases to answer, in key order and without references. Reading it reserves nothing."""
    return await versions.read_manifest(tx, version, paging)


@routes.get(f"{VERSION}/manifest.jsonl", "viewer", media=(json_lines.MEDIA_TYPE,))
async def stream_manifest(caller: Caller, version: str) -> StreamingResponse:
    """The whole manifest, a Case a line."""
    lines = await versions.stream_manifest(caller, version)
    return StreamingResponse(
        lines, headers={"etag": f'"{version}"'}, media_type=json_lines.MEDIA_TYPE
    )


@routes.get(f"{VERSION}/case-ids", "viewer")
async def get_case_ids(tx: Tx, version: str) -> CaseIds:
    """Every Case's id and key without its content, for checking a file before it is sent."""
    return await versions.read_case_ids(tx, version)


@routes.get(f"{VERSION}/instructions", "viewer")
async def get_instructions(tx: Tx, version: str, request: Request) -> Instructions:
    """Ready-to-run requests that submit to this Version and read the score."""
    return await versions.get_instructions(tx, version, str(request.base_url).rstrip("/"))
