import re

import pytest

from tests.support.console import Visitor
from tests.support.goals import Routing, learner, memorizer, proposal, router
from tests.support.provider import error, verdict

pytestmark = pytest.mark.workflows

VIEWS = ("", "/results", "/evolution", "/harnesses")


def asks_first(call):
    return learner(call) if call.number > 1 else proposal(question="May I add <b>rules</b>?")


def test_a_question_is_answered_and_the_claim_is_shown(api, provider):
    task = Routing(api, provider, asks_first)
    path = f"/console/goals/{task.start()['id']}"
    editor = Visitor(api.url, task.project.client("editor").token)
    task.until("waiting")
    assert all("May I add &lt;b&gt;rules" in editor.html(path + view) for view in VIEWS)
    assert "Go ahead." in editor.post(f"{path}/messages", text="Go ahead.").text

    claim = task.until("completed")["claim"]
    assert ">Achieved<" in editor.html(f"/console/projects/{task.project.key}/goals")
    results = editor.html(f"{path}/results")
    assert all(r["run_id"] in results for r in api.get(f"{task.path}/results")["receipts"])
    assert editor.html(f"{path}/evolution").count("<summary>") == len(task.candidates())
    assert claim["harness"] in editor.html(f"{path}/harnesses")


def test_only_an_editor_stops_a_goal(api, provider):
    task = Routing(api, provider, asks_first, count=20)
    path = f"/console/goals/{task.start()['id']}"
    task.until("waiting")
    viewer = Visitor(api.url, task.project.client("viewer").token)
    assert f"{path}/stop" not in viewer.html(path)
    assert viewer.post(f"{path}/stop").status_code == 403

    Visitor(api.url, task.project.client("editor").token).post(f"{path}/stop")
    assert "No claim was made" in viewer.html(f"{path}/results")


def test_a_goals_own_runs_are_kept_apart(api, provider):
    task = Routing(api, provider)
    mine = task.version.run({task.tickets[0].key: "billing"}, name="mine")
    goal = task.complete()
    theirs = api.get(f"{task.path}/results")["receipts"][0]["run_id"]
    visitor, root = Visitor(api.url, api.token), f"/console/versions/{task.version.id}"
    for view in ("/matrix", "/arena", "/runs", "/agent-task"):
        page = visitor.html(root + view)
        assert (mine["id"] in page, theirs in page) == (True, False)
    assert f'id="{theirs}"' in visitor.html(f"/console/runs/{theirs}")
    groups = f"/console/projects/{task.project.key}/harnesses/run-groups"
    assert "rungroup_" not in visitor.html(groups)
    assert "rungroup_" in visitor.html(groups, from_goal=True)

    everything = api.all(f"{task.version.path}/runs")
    assert api.all(f"{task.version.path}/runs", from_goal=True) == everything[:-1]
    assert api.all(f"{task.version.path}/run-groups")
    assert not api.all(f"{task.version.path}/run-groups", from_goal=False)
    opening = visitor.html(f"/console/goals/{goal['id']}")
    assert (">Met<" in opening, "Unmet" in opening) == (True, False)


def test_a_candidate_that_failed_held_out_is_never_offered_without_that(api, provider):
    task = Routing(api, provider, memorizer)
    goal = task.complete(settings={"examples": 30})
    visitor, root = Visitor(api.url, api.token), f"/console/projects/{task.project.key}/harnesses"
    path = f"/console/goals/{goal['id']}"
    for page in (f"{path}/harnesses", f"{root}/saved/{goal['claim']['harness_id']}"):
        assert "Not achieved on the held-out Cases: 0%" in visitor.html(page)
        assert "Activate anyway" in visitor.html(page)
    assert "Selected: not achieved" in visitor.html(f"{path}/evolution")
    assert "Activate<" not in visitor.html(root)


@pytest.mark.parametrize("root", ["/console", "/v1"])
@pytest.mark.parametrize(("verb", "state"), [("resume", "completed"), ("cancel", "stopped")])
def test_a_paused_goal_follows_its_run_group(api, provider, root, verb, state):
    task = Routing(api, provider, count=20)
    task.model.answer = lambda call: error(401, message="Bad key.")
    task.start()
    path = f"{root}/run-groups/{task.until('paused')['session']['launch']['run_group_id']}/{verb}"
    task.model.answer = router

    def send(client):
        return (
            client.send("POST", path)
            if root == "/v1"
            else Visitor(api.url, client.token).post(path)
        )

    assert send(task.project.client("submitter")).status_code == 403
    task.until("paused")
    assert send(task.project.client("editor")).is_success
    task.until(state)


def test_a_version_is_compared_with_its_parent(api, provider):
    def blunders_first(call):
        return learner(call) if call.number > 1 else proposal("Guess.")

    task = Routing(api, provider, blunders_first)
    task.complete()
    third = task.candidates()[2]
    assert (third["harness"], third["parent"]) == ("router@3", 0)
    path = f"/console/projects/{task.project.key}/harnesses/saved/{third['harness_id']}"
    page = Visitor(api.url, api.token).html(path)
    assert "Changes since router@1" in page
    assert "Guess." not in page


def test_a_goals_runs_say_that_they_cover_only_some_cases(api, provider):
    task = Routing(api, provider)
    goal = task.complete(constraints=[{"measure": "latency_ms_p95", "at_most": 900_000}])
    runs = [receipt["run_id"] for receipt in api.get(f"{task.path}/results")["receipts"]]
    visitor, root = Visitor(api.url, api.token), f"/console/versions/{task.version.id}"
    for view in ("/matrix", "/comparison", "/arena", f"/cases/{task.tickets[0].key}"):
        page = visitor.html(root + view, runs=runs)
        assert f'{goal["id"]}/results">A Goal</a> ran' in page
        assert "run the candidate again" not in page
    group = api.get(f"/v1/runs/{runs[0]}")["origin"]["run_group_id"]
    assert ">21 of 70<" not in visitor.html(f"/console/run-groups/{group}")
    assert "No Runs yet" not in visitor.html(root) + visitor.html(f"{root}/runs")

    saved = f"/console/projects/{task.project.key}/harnesses/saved/{goal['claim']['harness_id']}"
    pages = visitor.html(f"/console/goals/{goal['id']}/results") + visitor.html(saved)
    said = re.sub("<[^>]*>", "", pages)
    assert "Score at least 90%: met, at 100% on 21" in said
    assert "95th-percentile latency at most 900000 ms: met" in said
    assert not re.search("run_|goal_|latency_ms|Snapshot", said)


def test_too_few_held_out_cases_are_not_shown_as_met(api, provider):
    task = Routing(api, provider)
    goal = task.complete(settings={"held_out": 0.1})
    visitor, path = Visitor(api.url, api.token), f"/console/goals/{goal['id']}"
    page = visitor.html(f"{path}/results")
    assert (">Met<" in page, ">Too few Cases<" in page) == (False, True)
    assert "7 Cases are too few for a claim" in visitor.html(f"{path}/harnesses")


def test_a_paused_goal_counts_the_calls_of_its_run_group(api, provider):
    task = Routing(api, provider, count=20)
    task.model.answer = lambda call: router(call) if call.number < 4 else error(401)
    task.start()
    session = task.until("paused")["session"]
    group = api.get(f"/v1/run-groups/{session['launch']['run_group_id']}")
    assert api.get(task.path)["session"]["harness_spent"]["calls"] >= group["spent"]["calls"] > 0


def test_retrying_its_trial_resumes_a_paused_goal(api, provider):
    judge = provider.model(lambda call: error(400, message="No."))
    task = Routing(api, provider, count=20, rubrics=[{"key": "polite"}], judge=judge.settings())
    task.start(budget={"proposals": 0})
    group = task.until("paused")["session"]["launch"]["run_group_id"]
    judge.answer = lambda call: verdict()
    trial = api.get(f"/v1/run-groups/{group}")["trials"][0]["id"]
    Visitor(api.url, api.token).post(f"/console/trials/{trial}/retry")
    task.until("completed")
