"""A query that was first planned on a small table still uses its index after a bulk load."""

import asyncio

import sqlalchemy as sa

from app.storage import assets
from app.storage.database import Database
from app.storage.runs import results
from tests.support.processes import sql

ADD = """WITH added AS (
             INSERT INTO results (trial_id, position) SELECT 't', generate_series({0}, {1}))
         INSERT INTO assets (id, project, kind, key, number, status, digest, content, author)
         SELECT n, 'p', 'cases', n, 1, 'proposed', '', '', '' FROM generate_series({0}, {1}) n"""
SCANNED = sa.text("SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables")


def test_no_table_is_scanned_for_each_row_while_its_statistics_are_stale(new_store):
    url = new_store()["database_url"]
    for table in ("assets", "results"):
        sql(url, f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
    sql(url, ADD.format(0, 2))
    sql(url, "ANALYZE")

    async def run():
        database = Database(url, 1)

        async def rows_scanned_for(positions):
            async with database.transaction() as db:
                before = await db.scalar(SCANNED)
                assert len(await results.at(db, "t", positions)) == len(positions)
                # Each decision's foreign key is checked by a query that PostgreSQL itself keeps.
                await assets.decide(db, [*map(str, positions)], "approved", None, "someone")
                return await db.scalar(SCANNED) - before

        for _ in range(10):
            await rows_scanned_for([0, 1])
        await asyncio.to_thread(sql, url, ADD.format(3, 20_000))
        assert await rows_scanned_for([*range(19_950, 20_000)]) <= 20_001
        await database.close()

    asyncio.run(run())
