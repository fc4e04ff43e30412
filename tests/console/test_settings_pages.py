"""A Project's settings, a user's account, and the admin's pages."""

import html
import json
import re

import pytest

from tests.support.api import Api, case, cases, new_key
from tests.support.console import Visitor


def opened(visitor, path):
    """The hidden fields of a page's forms, as they are when it is opened."""
    found = re.findall(r'type="hidden" name="(shown\.\w+)" value="(\w*)"', visitor.html(path))
    return dict(found)


def seen_again(conflict):
    assert conflict.status_code == 409
    return re.search(r'name="seen_again" value="(\w+)"', conflict.text)[1]


def secret_in(answer):
    return re.search(r'id="secret"[^>]*>(tb_[\w-]+)<', answer.text)[1]


@pytest.fixture
def admin(server):
    return Visitor(server.url, server.admin.token)


@pytest.fixture
def root(project):
    return f"/console/projects/{project.key}/settings"


def test_a_form_writes_only_what_was_touched(api, project, admin, root):
    api.patch(project.path, {"name": "Old", "description": "One\r\ntwo "})
    shown = opened(admin, root)
    admin.post(root, **shown, name="New", description="One\r\ntwo ")
    assert (api.get(project.path)["name"], api.get(project.path)["description"]) == (
        "New",
        "One\r\ntwo ",
    )
    admin.post(root, **shown, name="Old", description="")
    assert (api.get(project.path)["name"], api.get(project.path)["description"]) == ("New", None)


@pytest.mark.parametrize(
    ("page", "field", "texts", "warning"),
    [
        ("/context", "text", ["Heron", "Ibis", "Stork"], "stays in the history"),
        ("/memo", "text", ["Heron", "Ibis", "Stork"], "no history keeps"),
        ("/budget", "calls", ["1111", "2222", "3333"], "no history keeps"),
        ("/input-schema", "schema", [f'{{"title": "title{n}"}}' for n in "123"], "in the history"),
    ],
)
def test_two_edits_conflict_and_both_texts_are_kept(admin, root, page, field, texts, warning):
    path, (theirs, yours, later) = root + page, texts
    mark = {text: re.findall(r"\w+", text)[-1] for text in texts}
    shown = opened(admin, path)
    assert admin.post(path, **shown, **{field: theirs}).status_code == 200
    conflict = admin.post(path, **shown, **{field: yours})
    again = seen_again(conflict)
    assert all(words in conflict.text for words in (mark[theirs], mark[yours], warning))

    admin.post(path, **opened(admin, path), **{field: later})
    again = seen_again(admin.post(path, **shown, **{field: yours}, seen_again=again))
    assert admin.post(path, **shown, **{field: yours}, seen_again=again).status_code == 200
    editable = re.search(rf'name="{field}" (rows[^<]*|value="\w*")', admin.html(path))[0]
    assert mark[yours] in editable


def test_the_brief_shows_its_changes_and_can_be_retired(api, project, admin, root):
    for text in ("Be kind.", "Be brief."):
        admin.post(f"{root}/context", **opened(admin, f"{root}/context"), text=text, note="Why")
    assert "<del>kind</del><ins>brief</ins>" in admin.html(f"{root}/context")
    assert api.get(f"{project.path}/brief")["provenance"]["note"] == "Why"
    assert "None is in force" in admin.post(f"{root}/context/retire").text
    api.refused(404, "GET", f"{project.path}/brief")


def test_a_schema_is_tried_before_it_is_saved(api, project, admin, root):
    project.publish("cases", [case("words"), {"key": "digits", "content": {"input": 7}}])
    path, stored = f"{root}/input-schema", f"{project.path}/input-schemas"
    schema = {"properties": {"input": {"type": "string"}}, "x": 10**30}
    form = opened(admin, path) | {"schema": json.dumps(schema)}
    tried = admin.post(path, **form, **{"try": "true"}).text
    assert "1 Case does not meet" in tried
    assert ("key=digits" in tried, "key=words" in tried) == (True, False)
    assert api.all(stored) == []
    for bad, fault in {"{": "not valid JSON", '{"type": 3}': "not a valid JSON Schema"}.items():
        refused = admin.post(path, **form | {"schema": bad})
        assert (refused.status_code, fault in refused.text) == (422, True)
    saved = html.unescape(admin.post(path, **form).text)
    assert api.all(stored)[0]["schema"] == schema
    assert saved.count('"type": "string"') == 2, "the form and the history show it"
    admin.post(f"{path}/retire")
    assert api.all(stored)[0]["status"] == "retired"


def test_nobody_is_shown_a_control_that_they_cannot_use(server, project, admin, root):
    def forms(visitor, page):
        return visitor.html(root + page).partition("<main")[2].count('method="post"')

    viewer = Visitor(server.url, project.client("viewer").token)
    links = re.findall(rf'href="{root}([\w/-]*)"', viewer.html(root))
    assert set(links) == {"", "/context", "/input-schema", "/members", "/budget", "/access"}
    assert not any(forms(viewer, page) for page in links)
    assert "/console/admin" not in viewer.html(root)
    assert "is archived" in admin.post(f"{root}/archive", archived="true").text
    assert (forms(admin, "/context"), forms(admin, "/input-schema")) == (0, 0)
    admin.post(f"{root}/archive", archived="false")
    assert forms(admin, "/context") == 1


def test_a_secret_is_shown_once_and_kept_nowhere(server, api, project, admin, root):
    form = admin.guard() | {"name": "ci", "role": "submitter", "days": "7"}
    secret = secret_in(admin.http.post(f"{root}/tokens", data=form))
    me = Api(server.url, secret).get("/v1/me")
    assert (me["roles"], bool(me["expires_at"])) == ({project.key: "submitter"}, True)
    again = admin.http.post(f"{root}/tokens", data=form)
    assert (again.status_code, len(api.all(f"{project.path}/tokens"))) == (409, 1)
    rows = server.sql("SELECT * FROM idempotency_keys") + server.sql("SELECT * FROM audit_events")
    kept = [again.text, admin.html(f"{root}/tokens"), server.log.read_text()]
    assert secret not in str([kept, [tuple(row) for row in rows]])
    assert "Revoked" in admin.post(f"{root}/tokens/{me['token_id']}/revoke").text
    Api(server.url, secret).refused(401, "GET", "/v1/me")


def test_an_admin_brings_in_a_colleague_through_a_group(server, api, project, admin, root):
    key = new_key()
    admin.post("/console/admin/users", key=key, name="Support lead")
    admin.post("/console/admin/groups", key=key)
    admin.post("/console/admin/group-users", group=key, user=key)
    assert [group["key"] for group in api.all(f"/v1/users/{key}/groups")] == [key]
    assert "is not a member" in admin.html(f"{root}/access", who=key)
    assert (
        admin.post(f"{root}/members", kind="group", key="absent", role="editor").status_code == 422
    )
    admin.post(f"{root}/members", kind="group", key=key, role="editor")
    secret = secret_in(admin.post(f"/console/admin/users/{key}/tokens", name="first"))
    assert "can do this" in admin.html(f"{root}/access", who=key, role="editor")

    colleague = Visitor(server.url, secret)
    assert "cannot do this" in colleague.html(f"{root}/access", role="manager")
    assert colleague.get(f"{root}/access", who="admin").status_code == 403
    own = colleague.post("/console/account/tokens", name="n", project=project.key, role="viewer")
    narrowed = Api(server.url, secret_in(own))
    assert narrowed.get("/v1/me")["roles"] == {project.key: "viewer"}
    colleague.post(f"/console/account/tokens/{narrowed.get('/v1/me')['token_id']}/revoke")
    narrowed.refused(401, "GET", "/v1/me")

    admin.post(f"/console/admin/users/{key}/standing", admin="true")
    admin.post(f"/console/admin/users/{key}/standing", archived="true")
    user = api.get(f"/v1/users/{key}")
    assert (user["name"], user["admin"], user["archived"]) == ("Support lead", True, True)
    assert colleague.get("/console").status_code == 401


def test_a_manager_who_leaves_lands_on_the_projects(server, api, project, root):
    api.post("/v1/users", {"key": project.key})
    member = api.post(f"{project.path}/members", {"user": project.key, "role": "manager"})
    token = api.post(f"/v1/users/{project.key}/tokens", {"name": "browser"})["token"]
    answer = Visitor(server.url, token).post(f"{root}/members/{member['id']}/remove")
    assert (answer.status_code, answer.url.path) == (200, "/console")


def test_the_audit_log_is_filtered_by_whole_days(api, project, admin, root):
    day = api.all(f"{project.path}/audit-events")[0]["created_at"][:10]
    page = admin.html(f"{root}/audit", action="benchmark", first_day=day, last_day=day)
    assert ("benchmark.created" in page, "project.created" in page) == (True, False)
    assert "No events match" in admin.html(f"{root}/audit", last_day="2001-01-01")


def test_the_allowlist_keeps_its_admin_in_and_both_edits(api, admin):
    path = "/console/admin/allowlist"
    shown = opened(admin, path)
    try:
        refused = admin.post(path, **shown, networks="192.0.2.0/24 Office")
        assert (refused.status_code, "lock you out" in refused.text) == (409, True)
        assert admin.post(path, **shown, networks="127.0.0.1\nnonsense").status_code == 422
        admin.post(path, **shown, networks="127.0.0.0/8  This machine\n\n::1")
        assert api.get("/v1/ip-allowlist")["networks"] == [
            {"network": "127.0.0.0/8", "note": "This machine"},
            {"network": "::1/128", "note": None},
        ]
        conflict = admin.post(path, **shown, networks="127.0.0.1 Mine")
        assert seen_again(conflict)
        assert all(note in conflict.text for note in ("This machine", "Mine"))
    finally:
        api.put("/v1/ip-allowlist", {"networks": []})
    proxied = admin.http.get(path, headers={"x-forwarded-for": "192.0.2.9"})
    assert "came through a proxy" in proxied.text


def test_an_admin_sees_what_stopped_and_what_to_do(server, api, project, admin):
    judge = {"provider": "local", "model": "priced"}
    version = project.version(cases(1), [{"key": "kind"}], judge=judge)
    api.put(f"{project.path}/budget", {"calls": 0})
    trial = version.run(["yes"])["trials"][0]["id"]
    stopped = {item["trial_id"]: item["cause"] for item in api.all("/v1/stopped-evaluations")}
    assert stopped[trial]["code"] == "budget_exceeded"
    assert "Raise the budget" in admin.html("/console/admin/providers")
    assert "Used up" in admin.html(f"/console/projects/{project.key}/settings/budget")

    server.sql(
        """INSERT INTO jobs (lane, kind, project, subject, payload, turn, due_at, failed_at,
                             last_error)
           VALUES ('judge', 'run_judge', $1, $2, '{}', 1, now(), now(), 'It <broke>.')""",
        project.key,
        trial,
    )
    server.sql("INSERT INTO provider_shares VALUES ('hasty', 'holder_test', 0, 9, 1)")
    try:
        states = {state["name"]: state for state in api.all("/v1/providers")}
        assert (states["hasty"]["is_rate_limited"], states["ollama"]["is_rate_limited"]) == (
            True,
            False,
        )
        assert api.get("/v1/failed-jobs")["items"][0]["advice"].startswith("Retry the Trial")
        page = admin.html("/console/admin/jobs")
        assert all(words in page for words in ("It &lt;broke&gt;.", f"/console/trials/{trial}"))
        assert {one["subject"] for one in api.all("/v1/job-attempts", subject=trial)} == {trial}
        assert "Admit evaluation" in admin.html("/console/admin/jobs/attempts", subject=trial)
    finally:
        server.sql("DELETE FROM provider_shares WHERE holder = 'holder_test'")
        server.sql("DELETE FROM jobs WHERE subject = $1", trial)
