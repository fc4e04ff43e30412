"""How jobs pass through arq, whatever happens to Redis, and what is kept of them."""

import asyncio
import re
import signal
import threading
import time
from datetime import datetime, timedelta

import pytest
from redis import Redis

from app.services.runtime import open_runtime, running
from app.settings import Settings
from app.workers import worker as worker_module
from tests.support.api import Project, cases
from tests.support.data import ROOT
from tests.support.goals import held_until
from tests.support.processes import Process, eventually
from tests.support.provider import verdict
from tests.support.valkey import Valkey

pytestmark = pytest.mark.faults

MANUAL = (ROOT / "docs" / "jobs.md").read_text()


@pytest.fixture(scope="module")
def valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as running:
        yield running


@pytest.fixture
def redis(valkey):
    with Redis.from_url(valkey.url) as client:
        yield client


@pytest.fixture(scope="module")
def settings(new_store, valkey, provider):
    providers = {"local": provider.settings(concurrency=8), "other": provider.settings()}
    return new_store() | {"redis_url": valkey.url, "providers": providers}


@pytest.fixture(scope="module")
def front(settings, tmp_path_factory):
    process = Process(tmp_path_factory.mktemp("api"), "api", **settings)
    yield process.ready()
    process.stop()


def submit(front, count=1, model=None):
    judged = {"rubrics": [{"key": "r"}], "judge": model.settings()} if model else {}
    version = Project(front.admin).version(cases(count), **judged)
    return version.submit(["yes"] * count, complete=True)["trial"]["id"]


def state(front, trial):
    return front.admin.wait(trial)["evaluation"]["state"]


def outcomes(front, trial, kind):
    query = "SELECT outcome FROM job_attempts WHERE subject = $1 AND kind = $2 ORDER BY id"
    return [row[0] for row in front.sql(query, trial, kind)]


def queued(redis, lane):
    return [job for key in redis.keys(f"trialbook:*:{lane}") for job in redis.zrange(key, 0, -1)]


def as_user(redis, valkey, rules):
    redis.acl_log_reset()
    redis.execute_command("ACL", "SETUSER", "trialbook", "reset", *rules)
    return valkey.url.replace("//", "//trialbook:PASSWORD@") + "/1"


def fail_once(front, trial):
    """Make the first write of the Trial's judgments raise. A sequence outlives the rollback."""
    front.sql(f"CREATE SEQUENCE {trial}")
    check = f"CASE WHEN trial_id = '{trial}' THEN nextval('{trial}') > 1 END"
    front.sql(f"ALTER TABLE judgments ADD CHECK ({check}) NOT VALID")


def test_the_manuals_acl_allows_all_that_a_worker_does(front, settings, start, redis, valkey):
    rules = re.search(r"ACL SETUSER trialbook (.*)", MANUAL)[1].split()
    restricted = settings | {"redis_url": as_user(redis, valkey, rules)}
    api = start("api", **restricted).ready()
    assert api.admin.get("/readyz")["redis"] == "up"
    fail_once(front, trial := submit(api))
    worker = start("worker", **restricted)
    assert state(api, trial) == "completed"
    assert outcomes(front, trial, "run_checks") == ["error", "succeeded"]
    assert worker.stop() == 0
    assert redis.acl_log() == []


def test_next_jobs_and_retries_do_not_wait_for_the_sweep(front, settings, start, redis, valkey):
    # This user cannot reach the cron jobs' queue, so no sweep ever runs.
    rules = ["on", ">PASSWORD", "+@all", "~arq:*", "~trialbook:*:checks*"]
    restricted = settings | {"redis_url": as_user(redis, valkey, rules)}
    api = start("api", **restricted).ready()
    check = {"type": "contains", "value": "yes"}
    version = Project(api.admin).version(
        cases(500), [{"key": f"r{number}", "check": check} for number in range(45)]
    )
    trial = version.submit(["yes"] * 500, complete=True)["trial"]["id"]
    fail_once(front, trial)
    worker = start("worker", **restricted)
    assert state(api, trial) == "completed"
    assert sorted(outcomes(front, trial, "run_checks")) == ["error"] + ["succeeded"] * 5
    assert "redis unavailable" in worker.log.read_text()


def test_a_large_evaluation_takes_three_slots_of_each_worker_and_a_small_one_passes(
    front, settings, start, provider, redis
):
    release = threading.Event()
    slow = provider.model(held_until(release, lambda call: verdict()))
    first = start("worker", **settings)
    rubrics = [{"key": f"r{number}"} for number in range(80)]
    version = Project(front.admin).version(cases(100), rubrics, judge=slow.settings())
    large = version.submit(["yes"] * 100, complete=True)["trial"]["id"]

    def claimed():
        query = "SELECT FROM jobs WHERE subject = $1 AND claimed AND lane = 'judge'"
        return len(front.sql(query, large))

    eventually(lambda: claimed() == 3, 90)
    assert len(front.sql("SELECT FROM jobs WHERE subject = $1", large)) == 8
    assert len(queued(redis, "judge")) == 3
    judge = provider.model().settings("other")
    small = Project(front.admin).version(cases(1), [{"key": "r"}], judge=judge).run(["yes"])
    assert (small["summary"]["score"], claimed()) == (1, 3)

    start("worker", **settings)
    eventually(lambda: claimed() == 6, 90)
    assert first.stop() == 0
    assert outcomes(front, large, "run_judge") == ["released"] * 3
    front.admin.post(f"/v1/trials/{large}/evaluation/cancel")
    assert outcomes(front, large, "run_judge") == ["released"] * 3 + ["cancelled"] * 3
    eventually(lambda: not queued(redis, "judge") and not slow.in_flight)


def test_a_running_job_outlasts_redis_and_waiting_work_ends_when_it_returns_empty(
    front, settings, start, provider, valkey, redis
):
    release = threading.Event()
    model = provider.model(held_until(release, lambda call: verdict(), from_call=11))
    start("worker", **settings | {"lease_seconds": 600})
    under_way = submit(front, 30, model)
    eventually(lambda: len(model.calls) == 18, 90)
    redis.flushall()
    assert state(front, submit(front)) == "completed"

    # A Redis that hangs is worse than one that refuses: a request that waited would never end.
    valkey.popen.send_signal(signal.SIGSTOP)
    try:
        waiting = submit(front, 5, model)
        release.set()
        assert state(front, under_way) == "completed"
        assert front.admin.get(f"/v1/trials/{waiting}")["evaluation"]["state"] == "queued"
    finally:
        valkey.kill()
        valkey.start()
    assert state(front, waiting) == "completed"
    assert len(model.calls) == 35
    assert outcomes(front, under_way, "run_judge") == ["succeeded"]


def test_a_killed_workers_locks_in_arq_hold_up_nothing(front, settings, start, provider, redis):
    release = threading.Event()
    model = provider.model(held_until(release, lambda call: verdict()))
    doomed = start("worker", **settings | {"lease_seconds": 600})
    claimed = submit(front, 1, model)
    eventually(lambda: model.calls, 90)
    doomed.kill()
    release.set()
    front.sql("UPDATE jobs SET due_at = now() WHERE subject = $1", claimed)
    # This is what a worker leaves that is killed after arq's lock and before the row's claim.
    unclaimed = submit(front)
    (arq_id,) = eventually(lambda: queued(redis, "checks"))
    redis.set(b"arq:in-progress:" + arq_id, 1)

    start("worker", **settings)
    assert (state(front, claimed), state(front, unclaimed)) == ("completed", "completed")
    assert outcomes(front, claimed, "run_judge") == ["lapsed", "succeeded"]
    eventually(lambda: not queued(redis, "checks") + queued(redis, "judge"))


def test_deployments_that_share_a_redis_keep_to_their_own_jobs(
    front, settings, start, new_store, redis
):
    ours = submit(front)
    message = eventually(lambda: queued(redis, "checks"))
    other = start("serve", **new_store() | {"redis_url": settings["redis_url"]}).ready()
    assert state(other, submit(other)) == "completed"
    assert set(message) <= set(queued(redis, "checks"))
    start("worker", **settings)
    assert state(front, ours) == "completed"


def test_a_failed_job_and_its_history_can_be_read_until_they_are_old(front, settings, start):
    trial = submit(front)
    front.sql("UPDATE jobs SET failures = 8, last_error = 'It broke.' WHERE subject = $1", trial)
    worker = start("worker", **settings)
    assert state(front, trial) == "admission_failed"
    front.admin.post(f"/v1/trials/{trial}/evaluation/retry")
    assert state(front, trial) == "completed"
    failed = front.admin.all("/v1/failed-jobs")
    assert [(job["subject"], job["last_error"]) for job in failed] == [(trial, "It broke.")]
    attempts = front.admin.all("/v1/job-attempts", subject=trial)[::-1]
    assert [attempt["outcome"] for attempt in attempts] == ["failed", "succeeded", "succeeded"]
    metrics = front.admin.send("GET", "/metrics").text
    assert 'trialbook_failed_jobs{lane="checks"} 1.0' in metrics
    assert 'trialbook_jobs{lane="checks"} 0.0' in metrics

    worker.stop()
    front.sql("UPDATE jobs SET failed_at = failed_at - interval '8 days'")
    front.sql(
        "UPDATE job_attempts SET ended_at = now() - interval '8 days' WHERE outcome = 'failed'"
    )
    start("worker", **settings)
    eventually(lambda: "failed" not in outcomes(front, trial, "admit_evaluation"), 90)
    assert front.admin.all("/v1/failed-jobs") == []
    assert outcomes(front, trial, "admit_evaluation") == ["succeeded"]


def test_the_sweep_goes_on_after_the_workers_clock_is_set_back(front, settings, monkeypatch):
    true_time, sweeps = time.time, asyncio.Queue()

    class Earlier(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - timedelta(hours=1)

    async def sweep(ctx):
        sweeps.put_nowait(ctx["enqueue_time"].timestamp())

    async def run():
        urls = settings["database_url"], settings["redis_url"]
        async with (
            open_runtime(Settings(), *urls) as runtime,
            running(worker_module.run_worker(runtime)),
            asyncio.timeout(60),
        ):
            before = await sweeps.get()
            monkeypatch.setattr("arq.worker.datetime", Earlier)
            for clock in ("time.time", "arq.utils.time"):
                monkeypatch.setattr(clock, lambda: true_time() - 3600)
            earlier = 0
            while earlier < 2:
                earlier += await sweeps.get() < before - 3000

    monkeypatch.setattr(worker_module, "sweep", sweep)
    asyncio.run(run())
