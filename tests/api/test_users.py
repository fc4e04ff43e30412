from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import Api, Project, cases, new_key
from tests.support.console import Visitor
from tests.support.experts import request as contribution_request


def new_user(api, project=None, role=None, **fields):
    key = api.post("/v1/users", {"key": new_key(), **fields})["key"]
    if role:
        api.post(f"{project.path}/members", {"user": key, "role": role})
    return key, Api(api.url, api.post(f"/v1/users/{key}/tokens", {"name": "first"})["token"])


def minted(client, **request):
    return Api(client.url, client.post("/v1/me/tokens", {"name": "t", **request})["token"])


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


@pytest.fixture
def instance(start, new_store):
    """A server of its own, behind a proxy on this machine."""
    return start("api", trusted_proxies=["127.0.0.1"], **new_store()).ready()


def test_a_user_holds_the_best_of_their_own_and_their_groups_roles(api, project):
    key, user = new_user(api, project, "viewer")
    group = api.post("/v1/groups", {"key": new_key()})["key"]
    api.put(f"/v1/groups/{group}/users/{key}", None)
    api.post(f"{project.path}/members", {"group": group, "role": "editor"})
    assert [u["key"] for u in api.all(f"/v1/groups/{group}/users")] == [key]
    assert user.get("/v1/me")["roles"] == {project.key: "editor"}
    assert f"through the group {group!r}" in str(api.get(f"{project.path}/access", user=key))

    api.delete(f"/v1/groups/{group}")
    assert user.get("/v1/me")["roles"] == {project.key: "viewer"}
    member = api.post(f"{project.path}/members", {"user": key, "role": "submitter"})
    assert api.all(f"{project.path}/members") == [member]
    api.delete(f"{project.path}/members/{member['id']}")
    user.refused(404, "GET", project.path)
    api.refused(404, "POST", f"{project.path}/members", {"user": "nobody", "role": "viewer"})


def test_archiving_a_user_ends_their_tokens_for_good(api):
    key, user = new_user(api)
    api.patch(f"/v1/users/{key}", {"archived": True})
    api.refused(409, "POST", f"/v1/users/{key}/tokens", {"name": "again"})
    api.patch(f"/v1/users/{key}", {"archived": False})
    assert user.refused(401, "GET", "/v1/me")["code"] == "token_revoked"


def test_no_token_mints_a_wider_one(api, project):
    _, admin = new_user(api, admin=True)
    narrow = minted(admin, project=project.key, role="submitter")
    child = minted(narrow).get("/v1/me")
    assert (child["admin"], child["roles"]) == (False, {project.key: "submitter"})
    narrow.refused(403, "POST", "/v1/me/tokens", {"name": "t", "role": "editor"})
    narrow.refused(404, "POST", "/v1/me/tokens", {"name": "t", "project": Project(api).key})
    admin.refused(422, "POST", "/v1/me/tokens", {"name": "t", "role": "viewer"})
    admin.refused(404, "POST", "/v1/me/tokens", {"name": "t", "project": "absent"})
    project.client("manager").refused(403, "POST", "/v1/me/tokens", {"name": "t"})

    assert len(narrow.all("/v1/me/tokens")) == 1 < len(admin.all("/v1/me/tokens"))
    narrow.refused(404, "DELETE", f"/v1/me/tokens/{admin.get('/v1/me')['token_id']}")


def test_no_token_mints_one_that_lives_longer(api, project):
    key, admin = new_user(api, admin=True)
    brief = minted(admin, expires_at=in_days(1))
    for path, body in {
        "/v1/me/tokens": {"name": "t"},
        f"/v1/users/{key}/tokens": {"name": "t"},
        f"{project.path}/tokens": {"name": "t", "role": "viewer"},
    }.items():
        assert brief.post(path, body)["expires_at"] == brief.get("/v1/me")["expires_at"]
        refusal = brief.refused(403, "POST", path, body | {"expires_at": in_days(2)})
        assert refusal["code"] == "outlives_issuer"


def id_of(client):
    return client.get("/v1/me")["token_id"]


def managing(client, project):
    """A token of the Project's own, issued by `client`."""
    request = {"name": "copy", "role": "manager"}
    return Api(client.url, client.post(f"{project.path}/tokens", request)["token"])


def test_revoking_a_narrowed_token_ends_all_that_descend_from_it(api, project):
    _, user = new_user(api, project, "manager")
    narrow, sibling = minted(user, project=project.key), minted(user, project=project.key)
    copy = minted(narrow)
    descendants = [copy, owned := managing(copy, project), managing(owned, project)]
    ids, visitor = [*map(id_of, descendants)], Visitor(api.url, descendants[-1].token)
    assert project.key in visitor.html(f"/console/projects/{project.key}")

    revoked = id_of(narrow)
    assert user.delete(f"/v1/me/tokens/{revoked}")["id"] == revoked
    for ended in descendants:
        assert ended.refused(401, "GET", "/v1/me")["code"] == "token_revoked"
    assert visitor.get(f"/console/projects/{project.key}").status_code == 401
    (event,) = api.all(f"{project.path}/audit-events", action="token.revoked")
    assert event["details"]["descendants"] == sorted(ids)
    assert sibling.get("/v1/me")["roles"] == {project.key: "manager"}


def test_revoking_a_narrowed_token_ends_the_links_that_it_issued(api, project):
    project.version(cases(1))
    narrow, request = project.client("manager"), contribution_request([{"type": "case_review"}])
    path = f"{project.path}/benchmarks/main/contributions"
    asked = narrow.post(path, request | {"cases": ["c000"]})
    api.delete(f"{project.path}/tokens/{id_of(narrow)}")
    Api(api.url, asked["invitation"]["token"]).refused(401, "GET", "/v1/me")


def test_what_a_whole_token_issued_outlives_it(api, project):
    _, user = new_user(api, project, "manager")
    issued = [minted(user), minted(user, project=project.key), managing(user, project)]
    user.delete(f"/v1/me/tokens/{id_of(user)}")
    assert [token.send("GET", "/v1/me").status_code for token in issued] == [200] * 3


def test_a_token_revoked_while_its_request_arrives_issues_nothing(api, project):
    narrow = project.client("manager")

    def body():
        yield b'{"name": "copy",'
        api.delete(f"{project.path}/tokens/{id_of(project_token)}")
        yield b'"role": "manager"}'

    project_token = Api(api.url, narrow.token)
    assert narrow.refused(401, "POST", f"{project.path}/tokens", content=body())
    assert [token["name"] for token in api.all(f"{project.path}/tokens")] == ["manager"]


def test_a_narrowed_tokens_descendants_expire_with_it(api, project):
    narrow = minted(api, project=project.key, expires_at=in_days(1))
    last = managing(managing(minted(narrow), project), project)
    assert last.get("/v1/me")["expires_at"] == narrow.get("/v1/me")["expires_at"]


def test_the_last_admin_cannot_be_lost(instance):
    api = instance.admin
    api.post("/v1/users", {"key": "tokenless", "admin": True})
    for change in ({"admin": False}, {"archived": True}):
        assert api.refused(409, "PATCH", "/v1/users/admin", change)["code"] == "last_admin"
    api.refused(409, "DELETE", f"/v1/me/tokens/{api.get('/v1/me')['token_id']}")

    key, other = new_user(api, admin=True)
    with ThreadPoolExecutor() as pool:
        both = [(api, "admin"), (other, key)]
        sent = [pool.submit(c.send, "PATCH", f"/v1/users/{k}", {"admin": False}) for c, k in both]
    assert sorted(future.result().status_code for future in sent) == [200, 409]


def test_the_allowlist_admits_its_networks_and_never_locks_out_its_author(instance):
    api, path = instance.admin, "/v1/ip-allowlist"

    def listing(*networks):
        return {"networks": [{"network": network} for network in networks]}

    def status_from(address):
        return api.send("GET", "/v1/me", headers={"X-Forwarded-For": address}).status_code

    assert status_from("unknown") == 200
    assert api.refused(409, "PUT", path, listing("192.0.2.0/24"))["code"] == "would_lock_out"
    assert api.get(path) == listing()
    for bad in ("192.0.2.7/24", "office", "fe80::1%eth0"):
        assert api.refused(422, "PUT", path, listing(bad))["errors"][0]["location"]

    saved = api.put(path, listing("127.0.0.1", "::ffff:192.0.2.0/120", "2001:db8::/32"))
    assert saved["networks"][1]["network"] == "192.0.2.0/24"
    for address in ("192.0.2.9", "::ffff:192.0.2.9", "2001:db8::1"):
        assert status_from(address) == 200, address
    for address in ("198.51.100.1", "unknown", "192.0.2.9/8", "192.0.2.9, 198.51.100.1"):
        assert status_from(address) == 403, address

    access = f"{Project(api).path}/access"
    assert api.get(access, user="admin")["allowed"] is None
    assert api.get(access, user="admin", address="198.51.100.1")["allowed"] is False
    assert api.get(access, user="admin", address="192.0.2.9")["allowed"] is True


def test_a_forwarded_address_is_ignored_from_an_unconfigured_proxy(api):
    me = api.send("GET", "/v1/me", headers={"X-Forwarded-For": "192.0.2.9"}).json()
    assert me["address"] == "127.0.0.1"


def test_an_explanation_names_the_first_obstacle(api, project):
    def obstacle(client, path=f"{project.path}/access", **query):
        checks = client.get(path, **query)["checks"]
        return next((check["check"] for check in checks if not check["passed"]), None)

    outsider, stranger = new_user(api)
    viewer, _ = new_user(api, project, "viewer")
    assert obstacle(api, user=outsider) == "membership"
    assert obstacle(api, user=viewer) is None
    assert obstacle(api, user=viewer, role="editor") == "role"
    token = api.post(f"{project.path}/tokens", {"name": "ci", "role": "viewer"})
    api.delete(f"{project.path}/tokens/{token['id']}")
    assert obstacle(api, token_id=token["id"]) == "token"
    real, absent = (stranger.get("/v1/me/access", project=key) for key in (project.key, "absent"))
    assert str(real).replace(project.key, "absent") == str(absent)

    project.version(cases(1))
    request = {"title": "T", "objective": "O", "recipient": {"name": "R"}, "cases": ["c000"]}
    path = f"{project.path}/benchmarks/main/contributions"
    asked = api.post(path, request | {"tasks": [{"type": "case_review"}]})["id"]
    assert obstacle(api, contribution_id=asked) is None
    assert obstacle(api, contribution_id=asked, user=viewer) == "recipient"
    api.post(f"/v1/contributions/{asked}/cancel")
    assert obstacle(api, contribution_id=asked) in ("token", "task_readiness")


def test_the_audit_log_is_filtered_and_paged(api, project):
    project.version(cases(1))
    project.client("editor").post(f"{project.path}/benchmarks", {"key": "second"})
    path = f"{project.path}/audit-events"
    events = api.all(path, limit=2)
    assert [events[0]["action"], events[-1]["action"]] == ["benchmark.created", "project.created"]
    assert events[0]["address"] == "127.0.0.1"
    assert api.all(path, author="token:editor") == api.all(path, subject="second") == events[:1]
    assert api.all(path, action="benchmark") == api.all(path, action="benchmark.created")
    assert api.all(path, since=events[0]["created_at"]) == events[:1]
    assert api.all(path, until=events[0]["created_at"]) == events[1:]
    assert api.all("/v1/audit-events", project=project.key) == events
    api.refused(422, "GET", f"{path}?since=0001-01-01T00:00:00%2B14:00")
