import asyncio
import itertools
import random
import subprocess
import uuid

import pytest
import uvloop
from arq import func

from app.adapters.queue import Queue
from app.domain.jobs import JobMessage
from app.services.runtime import running
from tests.support.valkey import Valkey

pytestmark = pytest.mark.faults


def new_queue(servers, namespace=None):
    return Queue(f"{servers.redis_url}?db=13", namespace or uuid.uuid4().hex)


def message(job_id, turn=1):
    return JobMessage("checks", "note", job_id, 0, turn)


def note_ids(queue, noted, **settings):
    async def note(ctx, job_id):
        noted.put_nowait(job_id)

    return queue.run_worker("checks", functions=[func(note, name="note")], **settings)


def test_a_message_reaches_its_function_and_the_worker_stops_whenever_it_is_told(servers):
    async def run():
        queue, noted, chance = new_queue(servers), asyncio.Queue(), random.Random(0)
        queue.send_soon([message(7)])
        tasks = [
            asyncio.create_task(queue.keep_sending()),
            asyncio.create_task(note_ids(queue, noted)),
        ]
        assert await asyncio.wait_for(noted.get(), 30) == 7
        for _ in range(100):
            for task in tasks:
                task.cancel()
            assert not (await asyncio.wait(tasks, timeout=30))[1]
            tasks = [asyncio.create_task(note_ids(queue, noted))]
            for _ in range(chance.randrange(40)):
                await asyncio.sleep(0)
        await queue.close()

    asyncio.run(run())


def test_the_worker_outlives_connections_that_are_lost_at_any_moment(servers):
    async def run():
        name, noted, chance = uuid.uuid4().hex, asyncio.Queue(), random.Random(0)
        sender, receiver = new_queue(servers, name), new_queue(servers, name)
        worker, ids = note_ids(receiver, noted, poll_delay=0.02), itertools.count()
        async with running(sender.keep_sending(), worker) as tasks:
            for _ in range(300):
                sender.send_soon([message(next(ids))])
                for _ in range(chance.randrange(20)):
                    await asyncio.sleep(0)
                # As when Redis dies: the transport is closed before redis-py hears of it.
                for queue in (sender, receiver):
                    for connection in queue._redis.connection_pool._in_use_connections:
                        if connection._writer:
                            connection._writer.transport.abort()
            assert not any(task.done() for task in tasks)
            async with asyncio.timeout(30):
                while noted.empty() or noted.get_nowait() < 300:
                    sender.send_soon([message(next(ids))])
                    await asyncio.sleep(0.01)
        await sender.close()
        await receiver.close()

    uvloop.run(run())


def test_messages_are_run_by_turn_and_then_by_age_and_only_in_their_namespace(servers):
    async def run():
        ours, theirs, noted = new_queue(servers), new_queue(servers), asyncio.Queue()
        assert await theirs.ensure_queued(message(1))
        for each in (message(2, turn=2), message(10), message(9), message(9)):
            assert await ours.ensure_queued(each)
        async with running(note_ids(ours, noted, max_jobs=1, poll_delay=0.01)), asyncio.timeout(30):
            assert [await noted.get() for _ in range(3)] == [9, 10, 2]
        assert [*(await theirs.job_ids("checks")).values()] == [1]
        await ours.close()
        await theirs.close()

    asyncio.run(run())


def test_a_job_that_the_workers_own_process_sends_waits_for_no_poll(servers):
    async def run():
        queue, noted = new_queue(servers), asyncio.Queue()
        worker = note_ids(queue, noted, poll_delay=3600)
        async with running(queue.keep_sending(), worker), asyncio.timeout(30):
            for job_id in range(3):
                queue.send_soon([message(job_id)])
                assert await noted.get() == job_id
        await queue.close()

    asyncio.run(run())


def test_a_certificate_must_be_trusted_and_name_the_host(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-keyout", key, "-out", certificate, "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ("--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")

    async def is_up(url):
        queue = Queue(url, "tls")
        try:
            return await queue.is_up()
        finally:
            await queue.close()

    with Valkey(tmp_path, *tls, tls=True) as valkey:
        named, other = (f"rediss://{host}:{valkey.port}" for host in ("127.0.0.1", "localhost"))
        trusted = f"?ssl_ca_certs={certificate}"
        assert asyncio.run(is_up(named + trusted))
        assert not asyncio.run(is_up(named))
        assert not asyncio.run(is_up(other + trusted))
        assert asyncio.run(is_up(other + trusted + "&ssl_check_hostname=false"))
        assert asyncio.run(is_up(other + "?ssl_cert_reqs=none"))
