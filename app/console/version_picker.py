"""Choosing a Benchmark Version on a page that belongs to the whole Project."""

from dataclasses import dataclass

from app.domain.access.projects import ArchiveQuery, Benchmark
from app.domain.benchmarks.versions import Version
from app.domain.paging import Paging
from app.services.benchmarks import versions
from app.services.runtime import Tx
from app.storage.benchmarks import benchmarks as stored_benchmarks


class PickQuery(Paging):
    benchmark: str = ""
    version_id: str = ""


@dataclass(frozen=True)
class Pick:
    benchmarks: list[Benchmark]
    benchmark: Benchmark | None
    versions: list[Version]
    version: Version | None


async def pick_version(tx: Tx, project: str, query: PickQuery) -> Pick:
    """Pick the Version that was asked for, or else the Benchmark's newest."""
    benchmarks = (await stored_benchmarks.page(tx, project, ArchiveQuery(limit=1000))).items
    if not benchmarks:
        return Pick([], None, [], None)
    usual = next((b for b in benchmarks if b.latest_version), benchmarks[0])
    benchmark = next((b for b in benchmarks if b.key == query.benchmark), usual)
    found = (await versions.list_versions(tx, project, benchmark.key, Paging())).items
    chosen = next((v for v in found if v.id == query.version_id), found[0] if found else None)
    return Pick(benchmarks, benchmark, found, chosen)
