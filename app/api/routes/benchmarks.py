from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.access.projects import Amendment, ArchiveQuery, Benchmark, NewBenchmark
from app.domain.benchmarks.cases import CaseRevision
from app.domain.benchmarks.snapshots import NewSnapshot, Snapshot
from app.domain.paging import Page, Paging
from app.services.access import projects
from app.services.benchmarks import snapshots
from app.storage.benchmarks import benchmarks as stored_benchmarks

router = APIRouter(tags=["Benchmarks"], route_class=Route)
BENCHMARKS = "/v1/projects/{project}/benchmarks"
BENCHMARK = f"{BENCHMARKS}/{{benchmark}}"

_EVERY_CASE = NewSnapshot()


@router.post(BENCHMARKS, status_code=201, dependencies=[require("editor")])
async def create_benchmark(tx: WriteTx, project: str, new: NewBenchmark) -> Benchmark:
    """Create a Benchmark, which holds a series of frozen Versions and the Runs against them."""
    return await projects.create_benchmark(tx, project, new)


@router.get(BENCHMARKS, dependencies=[require("viewer")])
async def list_benchmarks(
    tx: ReadTx, project: str, query: InQuery[ArchiveQuery]
) -> Page[Benchmark]:
    """List a Project's Benchmarks, in key order."""
    return await stored_benchmarks.page(tx, project, query)


@router.get(BENCHMARK, dependencies=[require("viewer")])
async def get_benchmark(tx: ReadTx, project: str, benchmark: str) -> Benchmark:
    """Get a Benchmark by its key."""
    return await stored_benchmarks.get(tx, project, benchmark)


@router.patch(BENCHMARK, dependencies=[require("manager")])
async def amend_benchmark(
    tx: WriteTx, project: str, benchmark: str, amendment: Amendment
) -> Benchmark:
    """Rename, describe, archive or restore a Benchmark. Archived, it takes no Versions or Runs."""
    return await projects.amend_benchmark(tx, project, benchmark, amendment)


@router.post(f"{BENCHMARK}/snapshots", status_code=201, dependencies=[require("editor")])
async def create_snapshot(
    tx: WriteTx, project: str, benchmark: str, new: NewSnapshot = _EVERY_CASE
) -> Snapshot:
    """Freeze a selection of Case revisions, for several Versions to share."""
    return await snapshots.create_snapshot(tx, project, benchmark, new)


@router.get(f"{BENCHMARK}/snapshots", dependencies=[require("viewer")])
async def list_snapshots(
    tx: ReadTx, project: str, benchmark: str, paging: InQuery[Paging]
) -> Page[Snapshot]:
    """List a Benchmark's Dataset Snapshots, newest first."""
    return await snapshots.list_snapshots(tx, project, benchmark, paging)


@router.get("/v1/dataset-snapshots/{snapshot}", dependencies=[require("viewer")])
async def get_snapshot(tx: ReadTx, snapshot: str) -> Snapshot:
    """Get a Dataset Snapshot by its id."""
    return await snapshots.get_snapshot(tx, snapshot)


@router.get("/v1/dataset-snapshots/{snapshot}/cases", dependencies=[require("viewer")])
async def list_snapshot_cases(
    tx: ReadTx, snapshot: str, paging: InQuery[Paging]
) -> Page[CaseRevision]:
    """List a Snapshot's Cases by key, with references. A candidate should read the manifest."""
    return await snapshots.list_cases(tx, snapshot, paging)
