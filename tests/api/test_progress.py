"""Progress as server-sent events."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.support.api import Api, Project, cases, results
from tests.support.goals import Routing
from tests.support.harnesses import activate, launch
from tests.support.processes import eventually


@contextmanager
def following(api, path, last_id=None):
    """The events of a stream, each with its `event`, `id` and `data`."""

    def events(response):
        fields = {}
        for line in response.iter_lines():
            if line:
                fields |= dict([line.split(": ", 1)])
            elif "data" in fields:
                yield fields | {"data": json.loads(fields.pop("data"))}

    headers = {"Last-Event-ID": last_id} if last_id else {}
    with api.http.stream("GET", f"{path}/progress", headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield events(response)


def open_trial(project):
    return f"/v1/trials/{project.version(cases(3)).submit(['yes'])['trial']['id']}"


def test_a_trial_is_streamed_to_its_end_and_resumes_without_repeats(api, project):
    path = open_trial(project)
    with following(api, path) as events:
        first = next(events)
    assert (first["event"], first["data"]) == ("progress", api.get(path))
    with following(api, path, first["id"]) as events:
        api.post(f"{path}/results", {"results": results({"c001": "no"})})
        assert next(events)["data"]["counts"]["submitted"] == 2
        api.post(f"{path}/complete", {"allow_partial": True})
        *_, last = events
    assert (last["event"], last["data"]) == ("end", api.get(path))
    with following(api, path, first["id"]) as events:
        assert [event["id"] for event in events] == [last["id"]]
    assert (
        api.send("GET", f"{path}/progress", headers={"Last-Event-ID": last["id"]}).status_code
        == 204
    )
    api.refused(422, "GET", f"{path}/progress", headers={"Last-Event-ID": "9" * 30 + "-"})


def test_wait_and_head_do_not_hold_a_stream_open(api, project):
    path = f"{open_trial(project)}/progress"
    assert api.send("HEAD", path).status_code == 200
    assert api.send("GET", path, params={"wait": 0.1}).text.count("event: ") == 1


def test_a_run_group_is_streamed_until_it_is_evaluated(api, project, provider):
    parts = {"model": provider.model(lambda call: "yes").settings(), "prompts": {"system": "Go."}}
    group = launch(project.version(cases(3)), activate(project, parts), trials=2)
    with following(api, path := f"/v1/run-groups/{group['id']}") as events:
        *_, last = events
    assert (last["event"], last["data"]["state"]) == ("end", "completed")
    assert last["data"] == api.get(path)


def test_a_goal_gives_each_of_its_events_once_across_a_break(api, provider):
    task = Routing(api, provider)
    _, release = task.start_held(0)
    for number in range(105):
        api.post(f"{task.path}/messages", {"text": f"Line\n\ndata: {number}"})
    with following(api, task.path) as events:
        before = [next(events), next(events)]
    with following(api, task.path, before[-1]["id"]) as events:
        api.post(f"{task.path}/stop")
        after = list(events)
    release.set()
    told = [event["data"] for event in before + after if event["event"] == "activity"]
    assert told == api.all(f"{task.path}/events")
    assert (after[-1]["event"], after[-1]["data"]["session"]["state"]) == ("end", "stopped")


def test_a_stream_ends_when_its_token_is_revoked(api, project):
    path = open_trial(project)
    issued = api.post(f"{project.path}/tokens", {"name": "page", "role": "viewer"})
    with following(Api(api.url, issued["token"]), path) as events:
        next(events)
        api.delete(f"{project.path}/tokens/{issued['id']}")
        api.post(f"{path}/results", {"results": results({"c001": "no"})})
        assert [(e["event"], e["data"]["code"]) for e in events] == [("problem", "token_revoked")]


def test_streams_are_limited_hold_no_connection_and_end_with_the_server(start, new_store):
    limits = {"progress_streams": 8}
    server = start("api", database_connections=2, limits=limits, **new_store()).ready()
    api, path = server.admin, open_trial(Project(server.admin))

    def status():
        return api.send("GET", f"{path}/progress?wait=0").status_code

    with ExitStack() as stack:
        streams = [stack.enter_context(following(api, path)) for _ in range(7)]
        with following(api, path):
            eventually(lambda: status() == 429)
        eventually(lambda: status() == 200)
        server.popen.terminate()
        # A stream that uvicorn had waited for and then cut off would raise here.
        assert [len(list(events)) for events in streams] == [1] * 7
    assert server.popen.wait(20) == 0


def test_streams_that_open_at_once_keep_to_the_limit(start, new_store):
    api = start("api", limits={"progress_streams": 2}, **new_store()).ready().admin
    path = open_trial(Project(api))
    with ThreadPoolExecutor(16) as pool, ExitStack() as stack:
        requests = [api.http.stream("GET", f"{path}/progress") for _ in range(16)]
        responses = list(pool.map(stack.enter_context, requests))
        api.post(f"{path}/results", {"results": results({"c001": "no"})})
        followed = [any('"submitted":2' in line for line in r.iter_lines()) for r in responses]
    assert sum(followed) == 2
