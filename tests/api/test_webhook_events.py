"""Each cause commits exactly one event."""

import threading

import jsonschema_rs

from tests.support.api import cases
from tests.support.contract import document
from tests.support.experts import Contribution
from tests.support.goals import Routing, held_until
from tests.support.harnesses import activate, ended, launch
from tests.support.processes import eventually
from tests.support.provider import error, verdict
from tests.support.receiver import Receiver


def states(receiver, event_type):
    return [data["state"] for data in receiver.events(event_type)]


def test_an_evaluation_gives_its_score_with_what_is_unknown_and_no_response(project):
    receiver = Receiver().subscribe(project)
    other = Receiver().subscribe(project, ["goal.finished"])
    run = project.version(cases(4)).run(["yes, privately", "no", RuntimeError("privately")])
    (data,) = receiver.events("evaluation.finished")
    assert (data["run_id"], data["trial_id"]) == (run["id"], run["trials"][0]["id"])
    assert data["summary"] == run["summary"]
    assert (data["summary"]["score"], data["summary"]["bounds"]) == (0.5, [0.25, 0.75])
    assert b"privately" not in receiver.requests[0].body
    assert not other.deliveries()

    described = document()["webhooks"]["evaluation.finished"]["post"]["requestBody"]["content"]
    schema = described["application/json"]["schema"] | {"components": document()["components"]}
    jsonschema_rs.validate(schema, receiver.requests[0].verified(receiver.secret))


def test_a_cancelled_a_failed_and_a_retried_evaluation_each_end_once(api, project, provider):
    receiver, release = Receiver().subscribe(project), threading.Event()
    model = provider.model(held_until(release, lambda call: error(401)))
    version = project.version(cases(2), [{"key": "kind"}], judge=model.settings())
    trial = version.submit(["a", "b"], complete=True)["trial"]["id"]
    api.post(f"/v1/trials/{trial}/evaluation/cancel")
    api.refused(409, "POST", f"/v1/trials/{trial}/evaluation/cancel")
    release.set()
    for _ in range(3):
        api.post(f"/v1/trials/{trial}/evaluation/retry")
        api.wait(trial)
        model.answer = lambda call: verdict()
    found = receiver.events("evaluation.finished")
    assert [(data["attempt"], data["state"], data["summary"]["score"]) for data in found] == [
        (1, "cancelled", None),
        (2, "admission_failed", None),
        (3, "completed", 1),
    ]


def test_a_run_group_ends_once_each_time_it_stops_completes_or_is_cancelled(api, project, provider):
    receiver, model = Receiver().subscribe(project), provider.model(lambda call: error(401))
    version = project.version(cases(3))
    parts = {"model": model.settings(), "prompts": {"system": "Go."}}
    harnesses = [activate(project, parts) for _ in range(2)]
    group, doomed = (ended(api, launch(version, *harnesses, trials=3)) for _ in range(2))
    model.answer = lambda call: "yes"
    ended(api, api.post(f"/v1/run-groups/{group['id']}/resume"))
    for _ in range(2):
        ended(api, api.post(f"/v1/run-groups/{doomed['id']}/cancel"))
    assert states(receiver, "run_group.finished") == ["stopped"] * 2 + ["completed", "cancelled"]
    completed = receiver.events("run_group.finished")[2]["runs"]
    assert [run["summary"]["score"] for run in completed] == [1, 1]
    assert len(receiver.events("evaluation.finished")) == 12


def test_a_goal_tells_of_its_pause_and_its_end_and_gives_no_scores(api, provider):
    task = Routing(api, provider)
    receiver, router = Receiver().subscribe(task.project), task.model.answer
    task.model.answer = lambda call: error(401)
    for action in ("stop", "resume"):
        task.start(budget={"proposals": 0})
        task.until("paused")
        task.model.answer = router if action == "resume" else task.model.answer
        api.post(f"{task.path}/{action}")
    goal = task.until("completed")
    assert states(receiver, "goal.paused") == ["paused"] * 2
    assert states(receiver, "goal.finished") == ["stopped", "completed"]
    assert receiver.events("goal.finished")[1]["outcome"] == goal["outcome"]
    assert {data["summary"] for data in receiver.events("evaluation.finished")} == {None}
    eventually(lambda: len(receiver.requests) == len(receiver.deliveries()))
    assert not [request for request in receiver.requests if b"score" in request.body]


def test_proposals_are_announced_together_and_only_when_they_are_new(project):
    receiver, editor = Receiver().subscribe(project), project.client("editor")
    path, policies = f"{project.path}/policies", [{"key": f"p{n}"} for n in range(60)]
    request = {"policies": [policy | {"statement": "Be brief."} for policy in policies]}
    editor.post(path, request | {"dry_run": True})
    first = editor.post(path, request)["items"][0]
    editor.post(path, request)
    project.api.post(path, request)
    (data,) = receiver.events("proposal.created")
    assert (data["kind"], data["count"], len(data["proposals"])) == ("policies", 60, 50)
    assert data["proposals"][0] == {"id": first["id"], "key": "p0", "number": 1}


def test_a_contribution_is_announced_when_it_is_completed_or_cancelled(api, project):
    receiver = Receiver().subscribe(project)
    done, dropped = (Contribution(project, [{"type": "checkpoint"}] * 2) for _ in range(2))
    done.finish(1)
    done.finish(2)
    api.post(f"{dropped.path}/cancel")
    found = [(d["contribution_id"], d["state"]) for d in receiver.events("contribution.finished")]
    assert found == [(done.id, "completed"), (dropped.id, "cancelled")]
