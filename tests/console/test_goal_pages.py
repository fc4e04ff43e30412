import pytest

from tests.support.console import Visitor
from tests.support.goals import Routing, learner, memorizer, proposal, router
from tests.support.provider import error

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
