"""A budget is a limit across processes, and every call that is sent is charged."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest
from aiohttp import web

from tests.support.api import Project, cases
from tests.support.experts import Contribution
from tests.support.goals import Routing, held_until, learner
from tests.support.harnesses import activate, ended, launch
from tests.support.processes import Process, eventually
from tests.support.provider import PROTOCOLS, error, verdict

pytestmark = pytest.mark.faults

JUDGED = [{"key": "r"}]


@pytest.fixture(scope="module")
def settings(new_store, provider):
    providers = {
        "local": provider.settings(concurrency=64),
        "anthropic": provider.settings(kind="anthropic", concurrency=64),
        "narrow": provider.settings(concurrency=4),
    }
    return {"providers": providers, **new_store()}


@pytest.fixture(scope="module")
def front(settings, tmp_path_factory):
    """An API process with no worker."""
    process = Process(tmp_path_factory.mktemp("api"), "api", **settings)
    yield process.ready()
    process.stop()


def used(project):
    return project.api.get(f"{project.path}/budget")["used"]


def limit(project, **budget):
    project.api.put(f"{project.path}/budget", budget)


def submit(version, count, mark=""):
    responses = [f"{mark} {number}" for number in range(count)]
    return version.submit(responses, complete=True)["trial"]["id"]


async def before_any_call(database_url, function):
    """No process gets a share of a provider until `function` has returned."""
    connection = await asyncpg.connect(database_url)
    try:
        await connection.execute("BEGIN; LOCK provider_shares")
        return await asyncio.to_thread(function)
    finally:
        await connection.close()


@pytest.mark.parametrize("via", ["local", "anthropic"])
def test_two_workers_and_twenty_runs_keep_to_fifty_calls(front, settings, start, provider, via):
    api, project, release = front.admin, Project(front.admin), threading.Event()
    model = provider.model(held_until(release, lambda call: verdict()))
    version = project.version(cases(20), JUDGED, judge=model.settings(via))
    limit(project, calls=50)
    for worker in [start("worker", **settings) for _ in range(2)]:
        worker.ready()

    def admit_all():
        trials = [submit(version, 20, run) for run in range(20)]
        for path in (f"/v1/trials/{trial}" for trial in trials):
            eventually(lambda path=path: api.get(path)["evaluation"]["state"] == "running")
        return trials

    trials = asyncio.run(before_any_call(settings["database_url"], admit_all))
    eventually(lambda: len(model.calls) >= 50)
    release.set()

    endings = [api.wait(trial)["evaluation"] for trial in trials]
    assert len(model.calls) == used(project)["calls"] == 50
    # No stop has thrown away an answer that was paid for.
    assert sum(ending["progress"]["judged"] for ending in endings) == 50
    assert {ending["cause"]["code"] for ending in endings if ending["cause"]} == {"budget_exceeded"}


@pytest.mark.parametrize("via", PROTOCOLS)
def test_previews_at_once_keep_to_the_budget(api, project, provider, via):
    model = provider.model(lambda call: asyncio.sleep(0.2, verdict()))
    project.version(cases(1))
    limit(project, calls=20)
    preview = {
        "rubric": {"key": "r", "policy": "quality", "criterion": "Is polite."},
        "judge": model.settings(via),
        "examples": [{"case_key": "c000", "response": number} for number in range(20)],
    }
    path = f"{project.path}/rubric-previews"
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api.send("POST", path, preview), range(8)))
    assert {answer.status_code for answer in answers} <= {200, 409}
    shown = [item["outcome"] for answer in answers for item in answer.json().get("items", ())]
    assert len(shown) - shown.count("judge_error") == len(model.calls)
    assert 0 < len(model.calls) <= used(project)["calls"] <= 20


def test_run_groups_at_once_keep_to_the_budget(api, project, provider):
    model = provider.model(lambda call: asyncio.sleep(0.1, "yes"))
    version, harness = project.version(cases(30)), activate(project, {"model": model.settings()})
    limit(project, calls=25)
    groups = [ended(api, group) for group in [launch(version, harness) for _ in range(4)]]
    assert len(model.calls) == sum(group["spent"]["calls"] for group in groups) == 25
    assert sum(group["progress"]["finished"] for group in groups) == 25


@pytest.mark.parametrize("via", PROTOCOLS)
@pytest.mark.parametrize("status", [429, 500])
def test_retries_count_and_stop_at_the_budget(project, provider, via, status):
    model = provider.model(lambda call: error(status))
    version = project.version(cases(1), JUDGED, judge=model.settings(via))
    limit(project, calls=3)
    assert version.run(["a"])["trials"][0]["evaluation"]["cause"]["code"] == "budget_exceeded"
    assert (len(model.calls), used(project)) == (3, {"calls": 3, "tokens": 0, "cost": 0})


def test_a_call_that_times_out_is_charged_its_estimate(project, provider):
    model = provider.model(lambda call: asyncio.sleep(60))
    project.version(cases(1), JUDGED, judge=model.settings("hasty")).run(["a" * 3500])
    assert used(project)["calls"] == 4
    assert used(project)["tokens"] > 4 * 1000


@pytest.mark.parametrize(("total", "tokens"), [(1510, 1510), (None, 1010)])
def test_thinking_that_shows_only_in_the_total_is_charged(project, provider, total, tokens):
    choice = {"finish_reason": "stop", "message": {"content": verdict()}}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": total}
    model = provider.model(
        lambda call: web.json_response({"choices": [choice], "usage": usage}), name="priced-7"
    )
    project.version(cases(1), JUDGED, judge=model.settings()).run(["a"])
    cost = pytest.approx((1000 * 2 + (tokens - 1000) * 10) / 1e6)
    assert used(project) == {"calls": 1, "tokens": tokens, "cost": cost}


def test_a_server_that_reports_no_usage_is_charged_the_estimate(project, provider):
    choice = {"finish_reason": "stop", "message": {"content": verdict()}}
    model = provider.model(lambda call: web.json_response({"choices": [choice]}))
    project.version(cases(1), JUDGED, judge=model.settings()).run(["a" * 3500])
    assert used(project)["tokens"] > 1000


@pytest.mark.parametrize("via", PROTOCOLS)
@pytest.mark.parametrize("budget", [{"tokens": 10_000}, {"cost": 0.02}])
def test_tokens_and_money_hold_when_calls_keep_to_their_estimates(
    api, project, provider, via, budget
):
    model = provider.model(lambda call: call.reply("yes", tokens=1000), name="priced-8")
    padded = [case | {"content": {"input": "a" * 3500}} for case in cases(40)]
    harness = activate(project, {"model": model.settings(via)})
    limit(project, **budget)
    assert ended(api, launch(project.version(padded), harness))["state"] == "stopped"
    ((measure, most),) = budget.items()
    assert 0.8 * most < used(project)[measure] <= most


def test_an_interview_whose_job_is_cancelled_is_charged(api, project, provider):
    model = provider.model(lambda call: asyncio.sleep(60))
    asked = Contribution(project, [{"type": "chat"}], interviewer=model.settings())
    asked.expert.post(f"{asked.task(1)}/messages", {"text": "Hello."})
    eventually(lambda: model.calls)
    api.post(f"{asked.path}/cancel")
    eventually(lambda: used(project)["tokens"] and not model.in_flight)
    assert used(project)["calls"] == 1


def test_a_killed_worker_costs_its_block_and_no_more(front, settings, start, provider):
    api, project, release = front.admin, Project(front.admin), threading.Event()
    model = provider.model(held_until(release, lambda call: verdict()))
    version = project.version(cases(100), JUDGED, judge=model.settings("narrow"))
    limit(project, calls=100)
    doomed, trial = start("worker", **settings), submit(version, 100)
    eventually(lambda: model.in_flight == 4)
    doomed.kill()
    release.set()
    front.sql("UPDATE jobs SET due_at = now() WHERE subject = $1", trial)

    start("worker", **settings)
    assert api.wait(trial)["evaluation"]["cause"]["code"] == "budget_exceeded"
    # The four calls in flight, and a block of twice as many.
    assert 100 - 8 <= len(model.calls) <= used(project)["calls"] == 100


@pytest.fixture
def full_disk(front):
    """Makes inserts into a table fail. Gives a count of the failures, and a way to end them."""
    front.sql("CREATE SEQUENCE refusals")
    front.sql(
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
           AS $$BEGIN PERFORM nextval('refusals'); RAISE disk_full; END$$"""
    )

    class FullDisk:
        def fill(self, table):
            front.sql(f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()")

        def refusals(self):
            return front.sql("SELECT last_value FROM refusals")[0][0]

        def free(self):
            front.sql("DROP FUNCTION IF EXISTS no_room CASCADE")

    yield FullDisk()
    FullDisk().free()
    front.sql("DROP SEQUENCE refusals")


@pytest.mark.parametrize("table", ["verdicts", "results"])
def test_a_full_disk_pauses_the_calls_and_loses_no_answer(
    front, settings, start, provider, full_disk, table
):
    async def answer(call):
        # The later calls outlast the first failure, however slow the machine.
        await asyncio.to_thread(failing.wait, 60 if call.number > 2 else 0)
        return verdict()

    api, project, failing = front.admin, Project(front.admin), threading.Event()
    model = provider.model(answer)
    start("worker", **settings)
    full_disk.fill(table)
    if table == "verdicts":
        trial = submit(project.version(cases(40), JUDGED, judge=model.settings("narrow")), 40)
    else:
        harness = activate(project, {"model": model.settings("narrow")})
        group = launch(project.version(cases(40)), harness)
    eventually(lambda: full_disk.refusals() >= 2)
    failing.set()
    eventually(lambda: full_disk.refusals() >= 5)
    assert len(model.calls) <= 2 + 6
    eventually(lambda: used(project)["calls"] == len(model.calls))

    full_disk.free()
    ending = api.wait(trial)["evaluation"] if table == "verdicts" else ended(api, group)
    assert (ending["state"], len(model.calls)) == ("completed", 40)


def test_a_draft_and_an_interview_reply_are_bought_once_on_a_full_disk(
    front, settings, start, provider, full_disk
):
    api, project = front.admin, Project(front.admin)
    model = provider.model(lambda _: json.dumps({"input": "Why?", "message": "", "artifacts": []}))
    project.publish("patterns", [{"key": "plain", "instructions": "Ask plainly."}])
    start("worker", **settings)
    full_disk.fill("case_drafts")
    wanted = {"gap": {"topics": ["a"]}, "pattern": "plain", "count": 1, "drafter": model.settings()}
    drafting = api.post(f"{project.path}/case-draftings", wanted)["id"]
    eventually(lambda: full_disk.refusals() >= 3)

    interviewer = provider.model(
        held_until(filled := threading.Event(), lambda _: '{"message": "Go on.", "artifacts": []}')
    )
    asked = Contribution(project, [{"type": "chat"}], interviewer=interviewer.settings())
    asked.expert.post(f"{asked.task(1)}/messages", {"text": "Hello."})
    full_disk.fill("contribution_turns")
    before = full_disk.refusals()
    filled.set()
    eventually(lambda: full_disk.refusals() >= before + 6)

    full_disk.free()
    assert asked.screen(1, wait=30)["conversation"]["messages"][-1]["text"] == "Go on."
    eventually(lambda: api.get(f"/v1/case-draftings/{drafting}")["state"] == "completed")
    assert (len(model.calls), len(interviewer.calls)) == (1, 1)


def test_a_proposal_is_bought_once_on_a_full_disk(front, settings, start, provider, full_disk):
    filled = threading.Event()
    task = Routing(front.admin, provider, held_until(filled, learner))
    start("worker", **settings)
    task.start(budget={"proposals": 1})
    eventually(lambda: task.proposer.calls, 60)
    full_disk.fill("goal_candidates")
    filled.set()
    eventually(lambda: full_disk.refusals() >= 3)
    full_disk.free()
    task.until("completed")
    assert (len(task.proposer.calls), len(task.candidates())) == (1, 2)


def test_a_disk_that_stays_full_stops_the_work(front, settings, start, provider, full_disk):
    project, model = Project(front.admin), provider.model()
    start("worker", **settings, save_patience=0.5)
    full_disk.fill("verdicts")
    trial = submit(project.version(cases(3), JUDGED, judge=model.settings()), 3)
    assert front.admin.wait(trial)["evaluation"]["cause"]["code"] == "answers_not_saved"
    assert len(model.calls) == used(project)["calls"] <= 3


def test_no_call_is_sent_that_cannot_be_reserved(front, settings, start, provider, full_disk):
    project, model = Project(front.admin), provider.model()
    start("worker", **settings)
    full_disk.fill("budget_reservations")
    trial = submit(project.version(cases(3), JUDGED, judge=model.settings()), 3)
    eventually(lambda: full_disk.refusals() >= 2)
    assert model.calls == []
    full_disk.free()
    assert (front.admin.wait(trial)["evaluation"]["state"], len(model.calls)) == ("completed", 3)
