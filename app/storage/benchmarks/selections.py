"""What each Benchmark leaves out, and what each user or token last applied to it."""

from app.domain.benchmarks.bases import Base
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


async def base_of(db: Db, project: str, benchmark: str, holder: str) -> bytes | None:
    stored: bytes | None = await db.value(
        "SELECT base FROM merge_bases WHERE project = $1 AND benchmark = $2 AND holder = $3",
        *(project, benchmark, holder),
    )
    return stored


async def last_applied(db: Db, project: str, benchmark: str) -> bytes | None:
    """The base of whoever last applied a file to the end, or pulled one."""
    stored: bytes | None = await db.value(
        """SELECT base FROM merge_bases WHERE project = $1 AND benchmark = $2
           AND settled_at IS NOT NULL ORDER BY settled_at DESC LIMIT 1""",
        *(project, benchmark),
    )
    return stored


async def save_base(
    db: Db, project: str, benchmark: str, holder: str, base: Base, *, settled: bool
) -> None:
    await db.execute(
        """INSERT INTO merge_bases (project, benchmark, holder, base, settled_at)
           VALUES ($1, $2, $3, $4, CASE WHEN $5 THEN now() END)
           ON CONFLICT (project, benchmark, holder) DO UPDATE SET base = excluded.base,
               settled_at = coalesce(excluded.settled_at, merge_bases.settled_at)""",
        *(project, benchmark, holder, base.model_dump_json().encode(), settled),
    )
