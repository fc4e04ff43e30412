"""A database that takes no writes is named as such, and a bug is never taken for an outage."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import asyncpg
import pytest
import sqlalchemy as sa

from app.domain.errors import Conflict, Unavailable
from app.storage.database import Database
from app.storage.tables.agents import memos
from app.storage.tables.runs import results
from tests.support.api import Api, Project, cases
from tests.support.postgres import hosted_postgres
from tests.support.processes import eventually, new_database, sql
from tests.support.provider import verdict

pytestmark = pytest.mark.faults


def assert_named(server, version, code):
    api = server.admin
    assert api.refused(503, "POST", "/v1/projects", {"key": "new"})["code"] == code
    assert api.refused(503, "GET", "/readyz")["code"] == code
    assert f'"code":"{code}"' in server.log.read_text()
    assert api.get(f"{version.path}/runs")["items"][0]["summary"]["score"] == 1


def assert_recovers(server):
    eventually(lambda: server.admin.send("GET", "/readyz").is_success, 60)
    assert Project(server.admin).version(cases(1)).run(["yes"])["summary"]["score"] == 1
    assert "request failed" not in server.log.read_text()


def scored_version(server):
    version = Project(server.admin).version(cases(1))
    version.run(["yes"])
    return version


def set_read_only(servers, url, value):
    name = urlsplit(url).path[1:]
    sql(servers.database_url, f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")


def disconnect(servers, url):
    query = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = $1"
    sql(servers.database_url, query, urlsplit(url).path[1:])


def test_a_standby_is_read_from_the_start_and_written_once_promoted(new_store, start):
    with hosted_postgres() as postgres:
        store = new_store() | {"database_url": postgres.url()}
        first = start("serve", **store).ready()
        version = scored_version(first)
        first.stop()
        postgres.restart_as_standby()

        server = start("serve", "--demo", admin_token="tb_a-newer-admin-token", **store).ready()
        newer, server.admin = server.admin, Api(server.url, first.admin.token)
        assert_named(server, version, "database_read_only")

        postgres.control("promote")
        eventually(lambda: newer.send("GET", "/v1/projects").is_success)
        server.admin.refused(401, "GET", "/v1/projects")
        server.admin = newer
        assert_recovers(server)


def test_a_database_that_turns_read_only_and_back(servers, new_store, start):
    server = start("serve", **new_store()).ready()
    version, url = scored_version(server), server.settings["database_url"]
    set_read_only(servers, url, "on")
    disconnect(servers, url)
    assert_named(server, version, "database_read_only")
    # Open sessions keep the old value, and are replaced when they are two seconds old.
    set_read_only(servers, url, "off")
    time.sleep(2)
    assert_recovers(server)


def test_answers_outlast_a_read_only_spell_longer_than_the_lease(
    servers, new_store, start, provider
):
    async def answer(call):
        if call.number == 1:
            await asyncio.to_thread(set_read_only, servers, url, "on")
            await asyncio.to_thread(disconnect, servers, url)
        return verdict()

    model, providers = provider.model(answer), {"local": provider.settings()}
    server = start("serve", providers=providers, lease_seconds=2, **new_store()).ready()
    url = server.settings["database_url"]
    version = Project(server.admin).version(cases(1), [{"key": "r"}], judge=model.settings())
    trial = version.submit(["a"], complete=True)["trial"]["id"]
    eventually(lambda: "answers not saved" in server.log.read_text())
    eventually(lambda: server.sql("SELECT 1 FROM jobs WHERE due_at < now() - interval '1s'"))
    set_read_only(servers, url, "off")
    assert server.admin.wait(trial)["evaluation"]["state"] == "completed"
    assert len(model.calls) == 1


def test_an_upgrade_waits_for_a_read_only_database(servers, new_store, start):
    url = new_database(servers.database_url)
    set_read_only(servers, url, "on")
    command = start("migrate", database_url=url)
    server = start("serve", **new_store() | {"database_url": url})
    assert command.popen.wait() == 2
    assert "read-only" in command.log.read_text()
    eventually(lambda: "database_read_only" in server.log.read_text(), 90)
    set_read_only(servers, url, "off")
    assert_recovers(server.ready())


def test_a_full_disk_at_the_start(new_store, start):
    first = start("serve", **new_store()).ready()
    version = scored_version(first)
    first.stop()
    first.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'"
    )
    for table in ("projects", "console_sessions"):
        first.sql(f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()")
    server = start("serve", **first.settings).ready()
    assert_named(server, version, "database_full")
    server.sql("DROP FUNCTION no_room CASCADE")
    assert_recovers(server)


@pytest.fixture(scope="module")
def url(new_store):
    return new_store()["database_url"]


def within(url, act, **options):
    async def run():
        database = Database(url, 1)
        try:
            async with database.transaction(**options) as db:
                await act(db)
        finally:
            await database.close()

    asyncio.run(run())


def add_memo(project):
    values = {"project": project, "text": "", "author": "", "updated_at": sa.func.now()}
    return lambda db: db.execute(memos.insert().values(values))


async def open_a_missing_file(db):
    raise FileNotFoundError


async def time_out(db):
    raise TimeoutError


@pytest.mark.parametrize(
    ("bug", "error"),
    [
        (open_a_missing_file, FileNotFoundError),
        (time_out, TimeoutError),
        (lambda db: db.execute(results.select().filter_by(position=[1])), sa.exc.DBAPIError),
        (lambda db: db.copy(results, ["trial_id", "position"], [("t", "one")]), TypeError),
        (lambda db: db.copy(results, ["position"], [(1,)]), asyncpg.NotNullViolationError),
        (add_memo("never-made"), sa.exc.IntegrityError),
    ],
)
def test_a_bug_stays_a_bug(url, bug, error):
    with pytest.raises(error):
        within(url, bug)


def test_a_write_in_a_reading_transaction_is_a_bug(url):
    with pytest.raises(sa.exc.DBAPIError):
        within(url, add_memo("any"), read_only=True)


def test_a_write_for_a_purged_project_says_so(server, project):
    server.admin.delete(project.path, confirm=project.key)
    with pytest.raises(Conflict) as raised:
        within(server.settings["database_url"], add_memo(project.key))
    assert raised.value.code == "purged"


@pytest.mark.parametrize(
    "then",
    [
        lambda db: db.execute(results.select()),
        lambda db: db.copy(results, ["trial_id", "position"], [("t", 1)]),
        lambda db: asyncio.sleep(0),
    ],
    ids=["statement", "copy", "commit"],
)
@pytest.mark.parametrize("noticed", [True, False])
def test_a_lost_connection_is_an_outage(servers, url, then, noticed):
    async def act(db):
        with ThreadPoolExecutor() as pool:
            pool.submit(disconnect, servers, url).result()
        # Without a turn of the event loop, the driver has not yet seen the connection end.
        if noticed:
            await asyncio.sleep(0.1)
        await then(db)

    with pytest.raises(Unavailable):
        within(url, act)


def test_a_copy_is_rolled_back_with_its_transaction(url):
    async def act(db):
        await db.copy(results, ["trial_id", "position"], [("undone", 1)])
        raise LookupError

    with pytest.raises(LookupError):
        within(url, act)
    assert not sql(url, "SELECT FROM results WHERE trial_id = 'undone'")


def test_cancelled_work_leaves_no_transaction_open_and_no_connection_lost(url):
    chance, database = random.Random(0), Database(url, 3)
    in_transaction = sa.text(
        """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
           AND xact_start IS NOT NULL AND backend_type = 'client backend'"""
    )

    async def work(number):
        async with database.transaction() as db:
            await db.copy(results, ["trial_id", "position"], [("cancelled", number)])
            await db.lock("one at a time")
            await db.copy(results, ["trial_id", "position"], [("cancelled too", number)])

    async def hold(together):
        async with database.connect() as db:
            await together.wait()
            assert await db.scalar(sa.text("SHOW plan_cache_mode")) == "auto"

    async def run():
        for batch in range(60):
            tasks = [asyncio.create_task(work(batch * 5 + n)) for n in range(5)]
            for task in tasks * 2:
                await asyncio.sleep(chance.choice([0, 0, 0.001, 0.003]))
                task.cancel()
            for task in tasks:
                with suppress(asyncio.CancelledError):
                    await task
        together = asyncio.Barrier(3)
        await asyncio.gather(*(hold(together) for _ in range(3)))
        async with asyncio.timeout(30), database.connect() as db:
            while await db.scalar(in_transaction) > 1:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        await database.close()

    asyncio.run(run())
    halves = """SELECT position FROM results WHERE trial_id LIKE 'cancelled%'
                GROUP BY position HAVING count(*) = 1"""
    assert not sql(url, halves)
