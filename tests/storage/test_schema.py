import asyncio

import asyncpg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.ext.asyncio import create_async_engine

from app.storage.migrate import MIGRATIONS, migrate
from app.storage.schema import metadata
from tests.support.api import cases
from tests.support.processes import new_database, sql

PERMANENT = [
    table for table in metadata.sorted_tables if table.info.keys() & {"append_only", "mutable"}
]


def test_the_migrations_make_the_tables_that_the_code_describes(server):
    async def differences():
        url = server.settings["database_url"]
        engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=lambda: asyncpg.connect(url)
        )
        async with engine.connect() as connection:
            found = await connection.run_sync(
                lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
            )
        await engine.dispose()
        return found

    assert asyncio.run(differences()) == []


def test_the_records_of_a_verdict_are_all_permanent():
    kept = {"assets", "results", "judgments", "corrections", "benchmark_versions", "runs"}
    assert kept <= {table.name for table in PERMANENT}


@pytest.mark.parametrize("table", PERMANENT, ids=lambda table: table.name)
def test_the_database_itself_refuses_to_change_what_is_permanent(server, table):
    fixed = [c.name for c in table.c if c.name not in table.info.get("mutable", [])]
    statements = [f'UPDATE {table.name} SET "{name}" = "{name}"' for name in fixed]

    async def attempt():
        connection = await asyncpg.connect(server.settings["database_url"])
        for statement in [
            *statements,
            f"DELETE FROM {table.name}",
            f"TRUNCATE {table.name} CASCADE",
        ]:
            with pytest.raises(asyncpg.RestrictViolationError):
                await connection.execute(statement)
        await connection.close()

    asyncio.run(attempt())


def test_the_database_refuses_to_reopen_a_trial(server, project):
    trial = project.version(cases(1)).run(["yes"])["trials"][0]
    with pytest.raises(asyncpg.RestrictViolationError):
        server.sql("UPDATE trials SET completed_at = NULL WHERE id = $1", trial["id"])


def test_processes_that_start_together_migrate_once(servers, start):
    url = new_database(servers.database_url)
    processes = [start("migrate", database_url=url) for _ in range(3)]
    assert [process.popen.wait() for process in processes] == [0, 0, 0]
    newest = max(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))
    assert sql(url, "SELECT version_num FROM alembic_version") == [(newest,)]
    asyncio.run(migrate(url))


def test_a_database_of_a_later_release_is_refused(new_store, start):
    store = new_store()
    sql(store["database_url"], "UPDATE alembic_version SET version_num = '9999'")
    process = start("api", **store)
    assert process.popen.wait() == 2
    assert "newer than this release" in process.log.read_text()
