from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import Api, Project, cases
from tests.support.contract import routes
from tests.support.processes import eventually

ROLES = ["viewer", "submitter", "editor", "manager", "admin"]


@pytest.fixture(scope="module")
def owned(server):
    """A Project, and a real value for each path parameter that can tell a route's Project."""
    project = Project(server.admin)
    version = project.version(cases(1))
    run = version.run(["yes"])
    return project, {
        "project": project.key,
        "benchmark": "main",
        "snapshot": version.document["snapshot_id"],
        "version": version.id,
        "run": run["id"],
        "trial": run["trials"][0]["id"],
    }


def test_every_route_needs_a_token(api, owned):
    nobody, stranger = Api(api.url, None), Api(api.url, "tb_unknown")
    for route in routes():
        assert nobody.refused(401, route.method, route.at(owned[1]))["code"] == "token_required"
        assert stranger.refused(401, route.method, route.at(owned[1]))["code"] == "invalid_token"


def test_every_route_refuses_another_projects_token_as_if_nothing_were_there(api, owned, project):
    outsider, values = project.client("manager"), owned[1]
    scoped = [route for route in routes() if route.parameters and route.parameters[0] in values]
    assert len(scoped) > 50
    for route in scoped:
        real = outsider.refused(404, route.method, route.at(values), {})
        absent = outsider.refused(404, route.method, route.at({}), {})
        assert real["detail"].replace(values[route.parameters[0]], "absent") == absent["detail"]
    assert [p["key"] for p in outsider.all("/v1/projects")] == [project.key]


@pytest.mark.parametrize("role", ROLES[:-1])
def test_every_route_takes_the_role_that_the_contract_gives_it(owned, role):
    project, values = owned
    client = project.client(role)
    for route in routes():
        if route.role != "any" and (not route.parameters or route.parameters[0] in values):
            # With a parameter that no route knows, so that nothing is changed.
            status = client.send(route.method, route.at(values) + "?unknown=1").status_code
            allowed = ROLES.index(role) >= ROLES.index(route.role)
            assert status == (422 if allowed else 403), route.name


def test_only_a_manager_chooses_the_representative_run(project):
    version = project.version(cases(1))
    body = {
        "candidate": {"name": "app"},
        "results": [{"case_key": "c000", "response": "yes"}],
        "use_for_score": True,
    }
    project.client("editor").refused(403, "POST", f"{version.path}/runs", body)
    assert project.client("manager").post(f"{version.path}/runs", body)["accepted"] == 1


def test_another_projects_run_cannot_be_a_column(owned, project):
    version = project.version(cases(1))
    path = f"{version.path}/matrix?runs={owned[1]['run']}"
    assert project.client("manager").refused(422, "GET", path)["code"] == "unknown_run"


def test_a_token_is_stored_hashed_and_ends_when_revoked(api, project, server):
    issued = api.post(f"{project.path}/tokens", {"name": "ci", "role": "viewer"})
    client = Api(api.url, issued["token"])
    assert client.get(project.path)["key"] == project.key
    assert issued["token"] not in str(server.sql("SELECT * FROM tokens"))
    assert "token" not in api.all(f"{project.path}/tokens")[0]
    assert api.delete(f"{project.path}/tokens/{issued['id']}")["revoked_at"]
    assert client.refused(401, "GET", project.path)["code"] == "token_revoked"


def test_a_token_expires(api, project):
    path, body = f"{project.path}/tokens", {"name": "ci", "role": "viewer"}
    api.refused(422, "POST", path, body | {"expires_at": "2001-01-01T00:00:00Z"})
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    client = Api(api.url, api.post(path, body | {"expires_at": soon})["token"])
    eventually(lambda: client.send("GET", project.path).json().get("code") == "token_expired")
