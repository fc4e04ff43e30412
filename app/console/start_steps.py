"""How far a Project has come on the way to its first score."""

from typing import NamedTuple

from app.domain.access.projects import Benchmark
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.standards import RUBRICS
from app.domain.benchmarks.versions import Version
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import versions
from app.storage.runs import runs


class Start(NamedTuple):
    has_benchmark: bool
    has_cases: bool
    has_rubrics: bool
    awaits_approval: bool
    version: Version | None


async def start_of(tx: Tx, project: str, benchmarks: list[Benchmark]) -> Start | None:
    """Return None once the Project has a Run."""
    if benchmarks and await runs.any_in(tx, project):
        return None
    has_rubrics = await assets.any_are(tx, project, RUBRICS, "approved")
    numbered = next((benchmark for benchmark in benchmarks if benchmark.latest_version), None)
    return Start(
        bool(benchmarks),
        await assets.any_are(tx, project, CASES, "approved"),
        has_rubrics,
        not has_rubrics and await assets.any_are(tx, project, RUBRICS, "proposed"),
        await versions.numbered(tx, project, numbered.key, None) if numbered else None,
    )
