"""What each Benchmark leaves out of its Project."""

from app.domain.benchmarks.next_versions import Selection
from app.storage.database import Db


async def get(db: Db, project: str, benchmark: str) -> Selection | None:
    query = "SELECT selection FROM benchmark_selections WHERE project = $1 AND benchmark = $2"
    stored = await db.value(query, project, benchmark)
    return Selection.model_validate_json(stored) if stored else None


async def save(db: Db, project: str, benchmark: str, selection: Selection) -> None:
    await db.execute(
        """INSERT INTO benchmark_selections (project, benchmark, selection) VALUES ($1, $2, $3)
           ON CONFLICT (project, benchmark) DO UPDATE SET selection = excluded.selection""",
        *(project, benchmark, selection.model_dump_json().encode()),
    )
