from app.api.operations import Routes
from app.domain.benchmarks.merges import (
    Merge,
    MergeRequest,
    PulledFiles,
    RecordedBase,
    RevisionContents,
    RevisionIds,
)
from app.services.benchmarks import merges
from app.services.runtime import Tx

routes = Routes("Benchmark files")
BENCHMARK = "/v1/projects/{project}/benchmarks/{benchmark}"


@routes.post(f"{BENCHMARK}/merges/preview", "viewer", writes=False)
async def preview_merge(tx: Tx, project: str, benchmark: str, file: MergeRequest) -> Merge:
    """How a benchmark file differs from the next Version, and which side changed each item."""
    return await merges.preview_merge(tx, project, benchmark, file)


@routes.post(f"{BENCHMARK}/merges", "editor")
async def apply_merge(tx: Tx, project: str, benchmark: str, file: MergeRequest) -> Merge:
    """Merge a benchmark file with the next Version, and freeze that once nothing is left to do.

    Send it again after giving the `contested` contents, and after publishing `to_publish`.
    """
    return await merges.apply_merge(tx, project, benchmark, file)


@routes.put(f"{BENCHMARK}/merge-base", "viewer")
async def record_pull(tx: Tx, project: str, benchmark: str, file: PulledFiles) -> RecordedBase:
    """Record what your files hold after a pull, as the base of your next merge."""
    return await merges.record_pull(tx, project, benchmark, file)


@routes.post("/v1/projects/{project}/revision-contents", "viewer", writes=False)
async def read_revisions(tx: Tx, project: str, wanted: RevisionIds) -> RevisionContents:
    """The contents of many revisions of Cases, Policies, Rubrics and the like, by id."""
    return await merges.read_revisions(tx, project, wanted)
