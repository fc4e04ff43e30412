"""An id in a body or a query opens nothing of another Project, even to an admin."""

import pytest

from tests.support.api import SAYS_YES, Project, case
from tests.support.contract import routes
from tests.support.everything import MODEL, one_of_everything
from tests.support.receiver import Receiver

CONTENDERS = {"contenders": [{"judge": MODEL | {"temperature": 1}}], "labels": "model"}
RECIPIENT = {"recipient": {"name": "Expert"}}
GOAL = {"harness": "app@1", "criteria": [{"at_least": 0.9}], "proposer": MODEL}
ASKING = RECIPIENT | {"title": "T", "objective": "O", "cases": ["c000"]}

# Each has an operation, the kind of id that it is given, and its query or body around that id.
REQUESTS = [
    ("create_audit", "trial", lambda id: {"size": 1, "baseline": id}),
    ("create_audit", "run", lambda id: {"size": 1, "baseline": id}),
    ("get_audit", "trial", lambda id: {"baseline": id}),
    ("get_audit", "run", lambda id: {"baseline": id}),
    ("ask_for_audit_review", "screen", lambda id: RECIPIENT | {"review_screen": id}),
    ("start_judge_comparison", "labelled", lambda id: CONTENDERS | {"trials": [id]}),
    ("estimate_judge_comparison", "labelled", lambda id: CONTENDERS | {"trials": [id]}),
    ("list_cases", "version", lambda id: {"version_id": id}),
    ("list_cases", "name", lambda id: {"version_id": id}),
    ("count_cases", "version", lambda id: {"version_id": id}),
    ("count_cases", "name", lambda id: {"version_id": id}),
    ("read_revisions", "case", lambda id: {"ids": [id]}),
    ("list_classifications", "trial", lambda id: {"trial": id}),
    ("find_baseline", "run", lambda id: {"name": id}),
    ("find_baseline", "run", lambda id: {"name": "app", "candidate": id}),
    ("plan_reevaluations", "version", lambda id: {"since": id}),
    ("plan_reevaluations", "name", lambda id: {"since": id}),
    ("diff_versions", "version", lambda id: {"since": id}),
    ("diff_versions", "name", lambda id: {"since": id}),
    ("reevaluate_run", "version", lambda id: {"version_id": id}),
    ("reevaluate_run", "name", lambda id: {"version_id": id}),
    ("check_gate", "run", lambda id: {"baseline": id}),
    ("get_matrix", "run", lambda id: {"runs": id}),
    ("get_arena", "run", lambda id: {"runs": [id, id]}),
    ("create_version", "snapshot", lambda id: {"snapshot_id": id}),
    ("create_goal", "run", lambda id: GOAL | {"starting_run": id}),
    ("compose_agent_task", "run", lambda id: {"reference_run": id}),
    (
        "create_contribution",
        "run",
        lambda id: ASKING | {"tasks": [{"type": "case_review", "run": id}]},
    ),
    ("publish_rubrics", "block", lambda id: {"rubrics": [citing(id)]}),
    ("try_rubric", "block", lambda id: {"rubric": citing(id)}),
]


def citing(block):
    return {"key": "cited", "check": {"type": "contains", "value": "yes"}, "cites": [block]}


def filled(api):
    project, values = one_of_everything(api)
    judged = api.get(f"{project.path}/benchmarks/judged/versions/1")["id"]
    (run,) = api.all(f"/v1/benchmark-versions/{judged}/runs")
    api.post(f"{project.path}/reference-materials", files={"file": ("terms.md", b"For 30 days.")})
    return values | {
        "manager": project.client("manager"),
        "name": f"{project.key}/main@1",
        "judged": judged,
        "labelled": run["trials"][0]["id"],
        "case": api.get(f"{project.path}/cases/c000")["id"],
        "screen": project.publish("review_screens", [{"key": "open"}])["items"][0]["id"],
        "block": api.all(f"{project.path}/reference-blocks", material="terms")[0]["id"],
    }


@pytest.fixture(scope="module")
def twins(server):
    """Two Projects with the same keys, but for `theirs`, which only the second has."""
    api = server.admin
    own, other = filled(api), filled(api)
    path, graded = f"/v1/projects/{other['project']}", {"type": "reported"}
    api.post(f"{path}/benchmarks", {"key": "theirs"})
    api.post(f"{path}/cases", {"cases": [case("theirs")]})
    api.post(f"{path}/policies", {"policies": [{"key": "theirs", "statement": "Be brief."}]})
    api.post(f"{path}/rubrics", {"rubrics": [{"key": "theirs", "check": graded}]})
    return own, other


def send(api, name, values, fields):
    (route,) = (route for route in routes() if route.name == name)
    path = route.at(values | ({"version": values["judged"]} if "judge_comp" in name else {}))
    if route.method == "GET":
        return api.send("GET", path, params=fields)
    return api.send(route.method, path, fields)


@pytest.mark.parametrize(("name", "kind", "fields"), REQUESTS)
def test_another_projects_id_is_answered_as_one_that_does_not_exist(api, twins, name, kind, fields):
    own, other = twins
    real = other[kind]
    absent = f"{real[:9]}{'1' if real[9] == '0' else '0'}{real[10:]}"
    given, unknown = (send(own["manager"], name, own, fields(id)) for id in (real, absent))
    assert real in given.json()["detail"]
    assert given.json()["detail"] == unknown.json()["detail"].replace(absent, real)
    assert given.status_code == unknown.status_code in (404, 422)
    assert send(api, name, own, fields(real)).status_code in (404, 422)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("preview_scope", {"policy": "theirs"}),
        ("try_rubric", {"rubric": SAYS_YES | {"policy": "theirs"}}),
        ("try_rubric", {"rubric": SAYS_YES, "case": "theirs"}),
        ("label_cases", {"cases": ["theirs"], "add": {"topics": ["returns"]}}),
        ("get_next_version", {"add_cases": "theirs"}),
        ("list_next_version_changes", {"add_rubrics": "theirs"}),
        ("freeze_next_version", {"add_cases": ["theirs"], "expected": "0"}),
        ("list_distributions", {"rubric": "theirs"}),
        ("get_current_coverage", {"benchmark": "theirs"}),
    ],
)
def test_a_key_that_only_another_project_has_is_refused(api, twins, name, fields):
    answer = send(api, name, twins[0], fields)
    assert (answer.status_code in (404, 422), "theirs" in answer.text) == (True, True), answer.text


def test_a_search_and_a_scope_find_nothing_of_another_project(api, twins):
    for values, count in zip(twins, (0, 1), strict=True):
        path = f"/v1/projects/{values['project']}"
        assert len(api.all(f"{path}/cases", q="theirs")) == count
        assert len(api.all(f"{path}/rubric-search", q="theirs")) == count
        scope = api.post(f"{path}/scope-previews", {"applies_to": {"cases": ["theirs"]}})
        assert scope["count"] == count


def test_a_delivery_belongs_to_its_own_webhook(api, project):
    own, other = Receiver().subscribe(project), Receiver().subscribe(Project(api))
    delivery = api.post(f"{other.path}/test")["id"]
    api.refused(404, "POST", f"{own.path}/deliveries/{delivery}/redeliver")
    assert not own.deliveries()
