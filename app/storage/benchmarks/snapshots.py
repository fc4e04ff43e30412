"""Dataset Snapshots."""

import sqlalchemy as sa

from app.domain.benchmarks.snapshots import Snapshot
from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.tables.benchmarks import dataset_snapshots as snapshots

_COLUMNS = [snapshots.c[name] for name in Snapshot.model_fields]


async def add(db: Db, **values: object) -> Snapshot:
    statement = snapshots.insert().values(id=new_id("snap"), **values).returning(*_COLUMNS)
    return Snapshot.of((await db.execute(statement)).mappings().one())


async def get(db: Db, snapshot_id: str) -> Snapshot:
    if row := (await db.execute(sa.select(*_COLUMNS).filter_by(id=snapshot_id))).mappings().first():
        return Snapshot.of(row)
    raise NotFound("Dataset Snapshot", snapshot_id)


async def packed_case_index(db: Db, snapshot_id: str) -> bytes:
    packed: bytes = await db.scalar(sa.select(snapshots.c.roster).filter_by(id=snapshot_id))
    return packed


async def page(db: Db, project: str, benchmark: str, paging: Paging) -> Page[Snapshot]:
    select = sa.select(*_COLUMNS).filter_by(project=project, benchmark=benchmark)
    return await paginate(db, Snapshot.of, select, snapshots.c.id, paging, newest_first=True)
