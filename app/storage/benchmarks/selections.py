"""What each Benchmark leaves out of its Project."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.benchmarks.next_versions import Selection
from app.storage.database import Db
from app.storage.tables.benchmarks import benchmark_selections as selections


async def get(db: Db, project: str, benchmark: str) -> Selection | None:
    select = sa.select(selections.c.selection).filter_by(project=project, benchmark=benchmark)
    stored = await db.scalar(select)
    return Selection.model_validate_json(stored) if stored else None


async def save(db: Db, project: str, benchmark: str, selection: Selection) -> None:
    key = {"project": project, "benchmark": benchmark}
    values = {"selection": selection.model_dump_json(exclude_defaults=True).encode()}
    statement = insert(selections).values(key | values)
    await db.execute(statement.on_conflict_do_update(index_elements=key, set_=values))
