from app.api.operations import Routes
from app.domain.access.projects import Amendment, ArchiveQuery, Benchmark, NewBenchmark
from app.domain.benchmarks.cases import CaseRevision
from app.domain.benchmarks.snapshots import NewSnapshot, Snapshot
from app.domain.paging import Page, Paging
from app.services.access import projects
from app.services.benchmarks import snapshots
from app.services.runtime import Tx

routes = Routes("Benchmarks")
BENCHMARKS = "/v1/projects/{project}/benchmarks"
BENCHMARK = f"{BENCHMARKS}/{{benchmark}}"

_EVERY_CASE = NewSnapshot()


@routes.post(BENCHMARKS, "editor", status=201)
async def create_benchmark(tx: Tx, project: str, new: NewBenchmark) -> Benchmark:
    """A Benchmark is a series of frozen Versions, and the Runs against them."""
    return await projects.create_benchmark(tx, project, new)


@routes.get(BENCHMARKS, "viewer")
async def list_benchmarks(tx: Tx, project: str, query: ArchiveQuery) -> Page[Benchmark]:
    """A Project's Benchmarks, in key order."""
    return await projects.list_benchmarks(tx, project, query)


@routes.get(BENCHMARK, "viewer")
async def get_benchmark(tx: Tx, project: str, benchmark: str) -> Benchmark:
    """One Benchmark."""
    return await projects.get_benchmark(tx, project, benchmark)


@routes.patch(BENCHMARK, "manager")
async def amend_benchmark(tx: Tx, project: str, benchmark: str, amendment: Amendment) -> Benchmark:
    """Rename, describe, archive or restore it. While archived it takes no new Versions or Runs."""
    return await projects.amend_benchmark(tx, project, benchmark, amendment)


@routes.post(f"{BENCHMARK}/snapshots", "editor", status=201)
async def create_snapshot(
    tx: Tx, project: str, benchmark: str, new: NewSnapshot = _EVERY_CASE
) -> Snapshot:
    """Freeze a selection of Case revisions, for several Versions to share."""
    return await snapshots.create_snapshot(tx, project, benchmark, new)


@routes.get(f"{BENCHMARK}/snapshots", "viewer")
async def list_snapshots(tx: Tx, project: str, benchmark: str, paging: Paging) -> Page[Snapshot]:
    """Newest first."""
    return await snapshots.list_snapshots(tx, project, benchmark, paging)


@routes.get("/v1/dataset-snapshots/{snapshot}", "viewer")
async def get_snapshot(tx: Tx, snapshot: str) -> Snapshot:
    """One Dataset Snapshot."""
    return await snapshots.get_snapshot(tx, snapshot)


@routes.get("/v1/dataset-snapshots/{snapshot}/cases", "viewer")
async def list_snapshot_cases(tx: Tx, snapshot: str, paging: Paging) -> Page[CaseRevision]:
    """Its Cases in key order, references included. A candidate should read the manifest."""
    return await snapshots.list_cases(tx, snapshot, paging)
