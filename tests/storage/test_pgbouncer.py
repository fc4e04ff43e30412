"""The whole path from a migration to a gate, through PgBouncer with its default settings."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest
import sqlalchemy as sa

from app.domain.errors import Unavailable
from app.storage.database import Database, leads_to_pooler
from app.storage.notifications import Notifications
from tests.support.api import Project, cases, results
from tests.support.postgres import PGBOUNCER

pytestmark = [
    pytest.mark.faults,
    pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed."),
]


@pytest.fixture(params=["session", "transaction"])
def url(request, hosted):
    with hosted.pgbouncer(request.param) as port:
        yield hosted.url(hosted.new_database(), port=port)


def test_a_run_is_submitted_evaluated_and_gated(url, new_store, start):
    store = new_store() | {"database_url": url}
    migrations = [start("migrate", **store) for _ in range(2)]
    assert [process.popen.wait() for process in migrations] == [0, 0]
    server = start("serve", **store).ready()
    api, project = server.admin, Project(server.admin)
    version = project.version(cases(40))
    first, *rest = results(["yes"] * 30 + ["no"] * 10)
    receipt = version.submit([], results=[first])
    trial = f"/v1/trials/{receipt['trial']['id']}"

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda result: api.post(f"{trial}/results", {"results": [result]}), rest))
        runs = list(pool.map(lambda _: version.run(["yes"] * 40), range(8)))
    api.post(f"{trial}/complete", {})
    api.wait(receipt["trial"]["id"])

    assert {run["summary"]["score"] for run in runs} == {1}
    gate = f"/v1/runs/{receipt['run']['id']}/gate"
    assert api.post(gate, {"min_score": 0.75})["verdict"] == "passed"
    assert api.post(gate, {"min_score": 0.8})["verdict"] == "failed"
    api.delete(project.path, confirm=project.key)
    assert api.get("/readyz")["status"] == "ok"
    assert '"level":"error"' not in server.log.read_text()
    assert "job failed" not in server.log.read_text()


def test_a_waiting_request_looks_again_though_no_notification_arrives(url):
    async def watch():
        notifications = Notifications(url)
        listening = asyncio.create_task(notifications.listen())
        with notifications.watching("trial_1") as changed:
            for _ in range(3):
                await asyncio.wait_for(changed.wait(), 30)
                changed.clear()
        assert not listening.done()
        listening.cancel()

    asyncio.run(watch())


def test_idle_connections_are_given_back_for_other_processes(hosted):
    async def burst(url):
        database = Database(url, 20, pooled=await leads_to_pooler(url))

        async def use():
            async with database.connect() as db:
                await db.execute(sa.text("SELECT pg_sleep(0.2)"))

        await asyncio.gather(*(use() for _ in range(20)))
        return database

    async def three_processes(url):
        for database in [await burst(url) for _ in range(3)]:
            await database.close()

    with hosted.pgbouncer("session") as port:
        asyncio.run(three_processes(hosted.url(hosted.new_database(), port=port)))


@pytest.mark.parametrize("block", ["connect", "transaction"])
def test_a_pooler_that_never_answers_is_an_outage(hosted, monkeypatch, block):
    monkeypatch.setattr("app.storage.database._ANSWER_SECONDS", 2)

    async def ask(database):
        async with getattr(database, block)() as db:
            return await db.scalar(sa.text("SELECT 1"))

    async def pause_and_resume(port):
        database = Database(hosted.url(port=port), 1)
        console = await asyncpg.connect(hosted.url("pgbouncer", port=port))
        await ask(database)
        await console.execute("PAUSE")
        with pytest.raises(Unavailable):
            await ask(database)
        await console.execute("RESUME")
        assert await ask(database) == 1
        console.terminate()
        await database.close()

    with hosted.pgbouncer("transaction") as port:
        asyncio.run(pause_and_resume(port))
