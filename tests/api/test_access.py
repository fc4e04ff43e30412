from datetime import UTC, datetime, timedelta

import pytest
from fastapi.routing import iter_route_contexts

from app.api.router import router
from app.storage.access.owners import path_tables
from tests.support.api import Api, cases
from tests.support.contract import routes
from tests.support.everything import contribution, one_of_everything
from tests.support.processes import eventually

ROLES = ["viewer", "submitter", "editor", "manager", "admin"]

# What any token may call outside a Project. Each answers about the caller alone.
OWN = {
    "get_me",
    "explain_own_access",
    "issue_own_token",
    "list_own_tokens",
    "revoke_own_token",
    "list_projects",
    "list_own_contributions",
}
# An operation that is not listed takes a viewer if it is a GET, and otherwise an editor.
OPERATIONS_BY_ROLE = {
    "any": """explain_own_access list_own_contributions get_contribution get_expert_task
        answer_expert_task send_expert_message request_interviewer_reply propose_artifact
        confirm_artifact finish_expert_task list_projects get_me issue_own_token list_own_tokens
        revoke_own_token""",
    "viewer": """check_gate compose_agent_task preview_merge record_pull read_revisions
        read_stored_forms preview_scope""",
    "submitter": """create_run preview_run add_trial add_results complete_trial retry_evaluation
        cancel_evaluation reevaluate_run launch_run_group cancel_run_group resume_run_group
        preview_import import_results""",
    "manager": """set_budget correct_judgment explain_access list_project_audit_events
        ask_for_audit_review amend_benchmark save_memo get_memo create_contribution
        reissue_invitation revoke_invitation cancel_contribution reconcile_artifact amend_project
        issue_project_token list_project_tokens revoke_project_token approve_policy reject_policy
        retire_policy approve_rubric reject_rubric retire_rubric set_member remove_member
        create_webhook list_webhooks get_webhook amend_webhook remove_webhook rotate_webhook_secret
        send_test_event list_deliveries redeliver_event""",
    "admin": """get_ip_allowlist set_ip_allowlist list_audit_events list_provider_states
        list_stopped_evaluations list_failed_jobs list_job_attempts create_project purge_project
        create_user list_users get_user amend_user issue_user_token list_user_tokens
        revoke_user_token unlink_user list_user_groups create_group list_groups delete_group
        list_group_users add_group_user remove_group_user""",
}


@pytest.fixture(scope="module")
def owned(server):
    return one_of_everything(server.admin)


def owner_of(route):
    return next((name for name in route.parameters if name in ("project", *path_tables())), None)


def test_no_route_escapes_these_tests(owned):
    assert path_tables().keys() <= owned[1].keys(), "give `one_of_everything` one of each kind"
    unowned = [route for route in routes() if owner_of(route) is None]
    assert {route.name for route in unowned if route.role != "admin"} == OWN
    undeclared = [route for route in routes() if route.role == "any" and route.name not in OWN]
    assert {owner_of(route) for route in undeclared} == {"contribution"}


def test_every_route_is_in_the_contract_with_its_role():
    served = {
        (m, one.path_format) for one in iter_route_contexts(router.routes) for m in one.methods
    }
    public = {("GET", path) for path in ("/healthz", "/readyz", "/metrics")}
    assert served - public == {(route.method, route.path) for route in routes()}
    listed = {name: role for role, names in OPERATIONS_BY_ROLE.items() for name in names.split()}
    usual = {route.name: "viewer" if route.method == "GET" else "editor" for route in routes()}
    assert {route.name: route.role for route in routes()} == usual | listed


def test_every_route_needs_a_token(api, owned):
    nobody, stranger = Api(api.url, None), Api(api.url, "tb_unknown")
    assert len(routes()) > 150
    for route in routes():
        assert nobody.refused(401, route.method, route.at(owned[1]))["code"] == "token_required"
        assert stranger.refused(401, route.method, route.at(owned[1]))["code"] == "invalid_token"


@pytest.mark.parametrize("who", ["outsider", "recipient of another Contribution"])
def test_every_route_refuses_a_stranger_as_if_nothing_were_there(api, owned, project, who):
    values, stranger = owned[1], project.client("manager")
    if who != "outsider":
        stranger = Api(api.url, contribution(owned[0])["invitation"]["token"])
    for route in routes():
        if owner := owner_of(route):
            body = {"not a field": 1}
            real = stranger.refused(404, route.method, route.at(values), body)
            # `absent/runs` would be a Version's name, so this one begins as an id does.
            missing = "ver_absent" if owner == "version" else "absent"
            absent = stranger.refused(404, route.method, route.at({owner: missing}), body)
            assert real["detail"].replace(values[owner], missing) == absent["detail"], route.name
        elif route.role == "admin":
            stranger.refused(403, route.method, route.at(values))
    visible = [project.key] if who == "outsider" else []
    assert [p["key"] for p in stranger.all("/v1/projects")] == visible


def test_a_link_opens_its_contribution_and_nothing_else(api, owned):
    asked = contribution(owned[0])
    recipient, values = Api(api.url, asked["invitation"]["token"]), owned[1].copy()
    values["contribution"] = asked["id"]
    assert recipient.get(f"/v1/contributions/{asked['id']}")["is_recipient"]
    for route in routes():
        if route.role != "any":
            recipient.refused(404 if owner_of(route) else 403, route.method, route.at(values))
    recipient.refused(403, "POST", "/v1/me/tokens", {"name": "mine"})
    assert [found["id"] for found in recipient.all("/v1/contributions")] == [asked["id"]]


@pytest.mark.parametrize("role", ROLES)
def test_every_route_takes_the_role_that_the_contract_gives_it(api, owned, role):
    project, values = owned
    client = api if role == "admin" else project.client(role)
    for route in routes():
        if route.role != "any":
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


def test_a_token_expires(api, project, server):
    path, body = f"{project.path}/tokens", {"name": "ci", "role": "viewer"}
    api.refused(422, "POST", path, body | {"expires_at": "2001-01-01T00:00:00Z"})
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    issued = api.post(path, body | {"expires_at": tomorrow})
    client = Api(api.url, issued["token"])
    assert client.get(project.path)["key"] == project.key
    a_day_passes = "UPDATE tokens SET expires_at = expires_at - interval '1 day' WHERE id = $1"
    server.sql(a_day_passes, issued["id"])
    eventually(lambda: client.send("GET", project.path).json().get("code") == "token_expired")
