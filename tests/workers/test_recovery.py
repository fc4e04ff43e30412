"""Evaluation ends unaided, with one judgment for each pair, whatever happens to a worker."""

import asyncio
import signal
import socket
import threading

import pytest
from redis import Redis

from tests.support.api import SAYS_YES, Project, cases
from tests.support.experts import Contribution
from tests.support.goals import Routing, held_until
from tests.support.harnesses import activate, ended, launch
from tests.support.judge_comparisons import Labelled, contender, path_of, standings, truthful
from tests.support.processes import Process, eventually
from tests.support.provider import verdict
from tests.support.receiver import LOOPBACK, Receiver

pytestmark = pytest.mark.faults


@pytest.fixture(scope="module")
def settings(new_store, provider):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unlistened.getsockname()[1]}/v1"
        providers = {
            "local": provider.settings(
                concurrency=6, timeout=2, max_tokens_field="max_completion_tokens"
            ),
            "down": provider.settings(base_url=closed),
        }
        yield {
            "providers": providers,
            "lease_seconds": 1.5,
            "webhook_networks": LOOPBACK,
            **new_store(),
        }


@pytest.fixture(scope="module")
def front(settings, tmp_path_factory):
    process = Process(tmp_path_factory.mktemp("api"), "api", **settings)
    yield process.ready()
    process.stop()


def submit(front, count, judge):
    version = Project(front.admin).version(cases(count), [{"key": "r"}], judge=judge)
    return version.submit(["a"] * count, complete=True)["trial"]["id"]


def evaluation(front, trial):
    return front.admin.get(f"/v1/trials/{trial}")["evaluation"]


def stored(front, trial):
    query = "SELECT pair, passed FROM judgments WHERE trial_id = $1 ORDER BY pair"
    return [tuple(row) for row in front.sql(query, trial)]


def test_a_killed_worker_an_emptied_redis_and_a_hang_cost_only_time(
    front, settings, start, provider
):
    async def answer(call):
        await asyncio.sleep(60 if 20 < call.number <= 27 else 0)
        return verdict()

    model = provider.model(answer)
    doomed = start("worker", **settings)
    trial = submit(front, 60, model.settings(max_tokens=50))
    eventually(lambda: evaluation(front, trial)["progress"]["judged"] >= 20)
    doomed.kill()
    Redis.from_url(settings["redis_url"]).flushdb()

    start("worker", **settings)
    assert front.admin.wait(trial)["evaluation"]["state"] == "completed"
    assert stored(front, trial) == [(pair, True) for pair in range(60)]
    assert len(model.calls) <= 60 + 7 + 6
    assert model.calls[0].body["max_completion_tokens"] == 50


def test_a_judge_comparison_outlives_its_worker(front, settings, start, provider):
    async def answer(call):
        await asyncio.sleep(60 if 20 < call.number <= 26 else 0)
        return truthful(call)

    doomed, model = start("worker", **settings), provider.model(answer)
    labelled = Labelled(Project(front.admin), provider, 40)
    started = labelled.start(contender("other", model))
    eventually(
        lambda: standings(front.admin.get(path_of(started)))["other"]["progress"]["judged"] >= 20
    )
    doomed.kill()
    Redis.from_url(settings["redis_url"]).flushdb()

    start("worker", **settings)
    report = labelled.ended(started)
    assert (report["state"], standings(report)["other"]["overall"]["agreed"]) == ("completed", 40)
    assert len(model.calls) <= 40 + 6 + 6


def test_a_worker_that_wakes_after_its_lease_cannot_write(front, settings, start, provider):
    async def answer(call):
        if call.number == 1:
            sleeper.popen.send_signal(signal.SIGSTOP)
        return verdict()

    model = provider.model(answer)
    sleeper = start("worker", **settings)
    trial = submit(front, 1, model.settings())
    eventually(lambda: model.calls)
    lapsed = "SELECT 1 FROM jobs WHERE subject = $1 AND due_at < now()"
    eventually(lambda: front.sql(lapsed, trial))
    model.answer = lambda call: verdict(False)
    sleeper.popen.send_signal(signal.SIGCONT)

    assert front.admin.wait(trial)["evaluation"]["state"] == "completed"
    assert stored(front, trial) == [(0, False)]


def test_a_providers_limit_holds_across_workers(front, settings, start, provider):
    async def answer(call):
        await asyncio.sleep(0.05)
        return verdict()

    for worker in [start("worker", **settings) for _ in range(2)]:
        worker.ready()
    model = provider.model(answer)
    trials = [submit(front, 40, model.settings()) for _ in range(8)]
    eventually(lambda: len(front.sql("SELECT * FROM provider_shares WHERE slots = 3")) == 2)
    assert {front.admin.wait(trial)["evaluation"]["state"] for trial in trials} == {"completed"}
    assert model.peak == 6


def test_a_provider_out_of_reach_is_tried_again_and_at_last_given_up(front, settings, start):
    start("worker", **settings)
    trial = submit(front, 3, {"provider": "down", "model": "m"})
    # Skips the waits between the job's attempts, which add up to more than a minute.
    hurry = "UPDATE jobs SET failures = 8 WHERE subject = $1 AND failures > 1 RETURNING 1"
    eventually(lambda: front.sql(hurry, trial))
    last = front.admin.wait(trial)["evaluation"]
    assert (last["state"], last["progress"]["pending"]) == ("admission_failed", 3)
    assert "cannot be reached" in last["cause"]["message"]


def test_an_outage_that_one_job_always_meets_ends_its_evaluation(front, settings, start, provider):
    trial = submit(front, 1, provider.model().settings())
    front.sql(
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN RAISE disk_full; END'"""
    )
    front.sql(
        f"""CREATE TRIGGER no_room BEFORE INSERT ON result_snapshots FOR EACH ROW
            WHEN (NEW.trial_id = '{trial}') EXECUTE FUNCTION no_room()"""
    )
    start("worker", **settings)
    hurry = "UPDATE jobs SET failures = 8 WHERE subject = $1 AND failures > 1 RETURNING 1"
    eventually(lambda: front.sql(hurry, trial))
    last = front.admin.wait(trial)["evaluation"]
    assert (last["state"], last["cause"]["code"]) == ("admission_failed", "repeated_failure")
    assert "database" in last["cause"]["message"]


@pytest.mark.parametrize("claimed", [False, True], ids=["waiting", "leased"])
def test_a_job_goes_on_after_the_clock_is_set_back(front, settings, start, provider, claimed):
    trial = submit(front, 2, provider.model().settings())
    # What is stored before the clock goes back an hour lies an hour ahead afterwards.
    query = "UPDATE jobs SET due_at = due_at + interval '1 hour', claimed = $2 WHERE subject = $1"
    front.sql(query, trial, claimed)
    start("worker", **settings)
    assert front.admin.wait(trial)["evaluation"]["state"] == "completed"


def make_unknown(front, subject, minutes_overdue):
    query = """UPDATE jobs SET kind = 'newer', due_at = now() - $2 * interval '1 minute'
               WHERE subject = $1 RETURNING 1"""
    assert front.sql(query, subject, minutes_overdue)


def test_a_job_of_an_unknown_kind_is_left_for_a_newer_worker_and_at_last_abandoned(
    front, settings, start, provider
):
    api, judge = front.admin, provider.model().settings()
    make_unknown(front, trial := submit(front, 2, judge), 1)
    start("worker", **settings)
    # Jobs are offered in order, so the worker has passed the first one by.
    api.wait(submit(front, 1, judge))
    assert front.sql("SELECT attempt FROM jobs WHERE subject = $1", trial)[0][0] == 0

    make_unknown(front, trial, 20)
    assert "No worker knows its kind, 'newer'" in api.wait(trial)["evaluation"]["cause"]["message"]
    assert len(api.all(f"/v1/trials/{trial}/evaluation/attempts")) == 1
    api.post(f"/v1/trials/{trial}/evaluation/retry")
    assert api.wait(trial)["evaluation"]["state"] == "completed"


def test_whatever_an_abandoned_job_worked_on_says_so_and_can_go_on(
    front, settings, start, provider
):
    api, task = front.admin, Routing(front.admin, provider)
    project, model = task.project, task.model.settings()
    receiver = Receiver().subscribe(project)
    goal = task.start(budget={"proposals": 0})
    answers = {ticket.key: ticket.queue for ticket in task.tickets}
    trial = task.version.submit(answers, complete=True)["trial"]["id"]
    group = launch(task.version, activate(project, {"model": model, "prompts": {"system": "Go."}}))
    project.publish("patterns", [{"key": "plain", "instructions": "Ask."}])
    request = {"gap": {"topics": ["a"]}, "pattern": "plain", "count": 1, "drafter": model}
    drafting = api.post(f"{project.path}/case-draftings", request)
    asked = Contribution(project, [{"type": "chat"}], interviewer=model)
    asked.expert.post(f"{asked.task(1)}/messages", {"text": "Hello."})
    for subject in (goal["id"], group["id"], drafting["id"], asked.id, trial):
        make_unknown(front, subject, 20)
    start("worker", **settings)

    assert task.until("paused")["session"]["cause"]["code"] == "job_abandoned"
    assert ended(api, group)["cause"]["code"] == "job_abandoned"
    outcome = eventually(lambda: api.get(f"/v1/case-draftings/{drafting['id']}")["outcome"])
    assert outcome["code"] == "job_abandoned"
    assert "No worker knows" in str(api.get(asked.task(1), wait=30))
    api.wait(trial)
    for event_type in ("goal.paused", "run_group.finished", "evaluation.finished"):
        assert [data["cause"] for data in receiver.events(event_type)] == ["job_abandoned"]
    api.post(f"{task.path}/resume")
    api.post(f"/v1/run-groups/{group['id']}/resume")
    task.until("completed")
    assert ended(api, group)["state"] == "completed"


def test_a_delivery_that_a_kill_cut_short_is_made_again_and_verifies(front, settings, start):
    project = Project(front.admin)
    receiver, worker = Receiver().subscribe(project), start("worker", **settings)
    receiver.may_answer.clear()
    run = project.version(cases(2)).run(["yes", "no"])
    eventually(lambda: receiver.requests, 90)
    worker.kill()
    Redis.from_url(settings["redis_url"]).flushdb()
    receiver.may_answer.set()
    start("worker", **settings).ready()

    assert receiver.attempted()["state"] == "delivered"
    cut_short, again = receiver.requests
    assert cut_short.headers["webhook-id"] == again.headers["webhook-id"]
    event = again.verified(receiver.secret)
    assert (event["type"], event["data"]["summary"]) == ("evaluation.finished", run["summary"])


@pytest.mark.parametrize("table", ["evaluation_attempts", "trials"])
def test_a_job_whose_giving_up_fails_is_not_retried_for_ever(
    front, settings, start, provider, table
):
    trial = submit(front, 1, provider.model().settings())
    column = "id" if table == "trials" else "trial_id"
    front.sql(f"ALTER TABLE {table} ADD CHECK ({column} <> '{trial}') NOT VALID")
    front.sql("UPDATE jobs SET failures = 8 WHERE subject = $1", trial)
    start("worker", **settings)

    def has_failed():
        front.sql("UPDATE jobs SET due_at = now() WHERE subject = $1 AND NOT claimed", trial)
        return front.sql("SELECT 1 FROM jobs WHERE subject = $1 AND failed_at IS NOT NULL", trial)

    eventually(has_failed)
    query = "SELECT outcome FROM job_attempts WHERE subject = $1 ORDER BY id"
    assert [row[0] for row in front.sql(query, trial)] == ["error"] * 3 + ["failed"]
    if table != "trials":
        last = evaluation(front, trial)
        assert (last["state"], last["cause"]["code"]) == ("admission_failed", "job_abandoned")


def test_a_failing_check_job_leaves_the_judges_jobs_alone(front, settings, start, provider):
    release = threading.Event()
    model = provider.model(held_until(release, lambda call: verdict()))
    rubrics = [{"key": "kind"}, SAYS_YES]
    version = Project(front.admin).version(cases(1100), rubrics, judge=model.settings())
    trial = version.submit(["yes"] * 1100, complete=True)["trial"]["id"]
    refused = f"CHECK (trial_id <> '{trial}' OR judge IS NOT NULL)"
    front.sql(f"ALTER TABLE judgments ADD {refused} NOT VALID")
    start("worker", **settings | {"providers": {"local": provider.settings()}, "lease_seconds": 60})
    hurry = "UPDATE jobs SET failures = 8 WHERE subject = $1 AND lane = 'checks' AND failures > 0"
    eventually(lambda: front.sql(hurry, trial) or evaluation(front, trial)["cause"])
    release.set()
    last = front.admin.wait(trial)["evaluation"]
    assert (last["cause"]["code"], last["progress"]["judged"]) == ("repeated_failure", 1100)
