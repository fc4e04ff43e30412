from tests.support.console import Visitor
from tests.support.goals import Routing, learner, proposal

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
