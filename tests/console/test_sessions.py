"""Who gets in, and what a form needs."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import UploadFile

from app.domain.access.tokens import hash_secret
from tests.support.api import Project, cases
from tests.support.console import Visitor, pages

COOKIE = "trialbook_session"


def issue(project, role="viewer"):
    return project.api.post(f"{project.path}/tokens", {"name": role, "role": role})


def is_signed_out(visitor):
    return visitor.get("/console").url.path == "/console/sign-in"


def test_the_cookie_is_a_guarded_secret_that_opens_only_the_console(server, api):
    visitor = Visitor(server.url)
    visitor.html("/console/sign-in")
    before = visitor.http.cookies[COOKIE]
    answer = visitor.post("/console/sign-in", token=f" {api.token}\n")
    header, secret = answer.history[0].headers["set-cookie"], visitor.http.cookies[COOKIE]
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(header.split("; "))
    assert secret != before
    assert api.token not in header
    assert server.sql("SELECT FROM console_sessions WHERE hash = $1", hash_secret(secret))
    for headers in ({"Cookie": f"{COOKIE}={secret}"}, {"Authorization": f"Bearer {secret}"}):
        assert httpx.get(f"{server.url}/v1/projects", headers=headers).status_code == 401
    policy = answer.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_the_cookie_is_secure_over_https(server, api):
    visitor = Visitor(server.url)
    form, origin = visitor.guard() | {"token": api.token}, {"Origin": "https://localhost"}
    answer = visitor.http.post("/console/sign-in", data=form, headers=origin)
    assert "Secure" in answer.history[0].headers["set-cookie"]


def test_a_wrong_token_is_refused_and_not_repeated(server):
    answer = Visitor(server.url).post("/console/sign-in", token="tb_not a token")
    assert (answer.status_code, "not known here" in answer.text) == (401, True)
    assert "tb_not" not in answer.text


def test_a_session_ends_with_sign_out_its_time_or_its_token(server, project):
    token = issue(project)
    leaves, lapses, revoked = (Visitor(server.url, token["token"]) for _ in range(3))
    copy = Visitor(server.url)
    copy.http.cookies.update(leaves.http.cookies)
    assert not is_signed_out(copy)
    leaves.post("/console/sign-out")
    assert is_signed_out(copy)

    secret = hash_secret(lapses.http.cookies[COOKIE])
    server.sql("UPDATE console_sessions SET expires_at = now() WHERE hash = $1", secret)
    assert is_signed_out(lapses)

    assert not is_signed_out(revoked)
    project.api.delete(f"{project.path}/tokens/{token['id']}")
    answer = revoked.get("/console")
    assert (answer.status_code, "revoked" in answer.text) == (401, True)


def test_a_link_is_no_session_and_expires(server, project):
    token, link = issue(project), project.key
    server.sql(
        "INSERT INTO console_sessions VALUES ($1, $2, true, now() + '1 hour')",
        *(hash_secret(link), token["id"]),
    )
    answer = httpx.get(f"{server.url}/console", headers={"Cookie": f"{COOKIE}={link}"})
    assert answer.headers["location"] == "/console/sign-in"
    server.sql("UPDATE console_sessions SET expires_at = now() WHERE token_id = $1", token["id"])
    assert Visitor(server.url).post("/console/sign-in", link=link).status_code == 401


def test_the_allowlist_holds_on_every_page(start, new_store):
    own = start("api", **new_store()).ready()
    visitor = Visitor(own.url, own.admin.token)
    own.sql("INSERT INTO ip_allowlist (network, author) VALUES ('192.0.2.0/24', 'admin')")
    for path in ("/console", "/console/sign-in"):
        answer = visitor.get(path)
        assert (answer.status_code, "ip_restricted" in answer.text) == (403, True)


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/console/projects/a.b?x=1&x=%2F", "/console/projects/a.b?x=1&x=%2F"),
        ("//localhost:1", "/console"),
        ("http://localhost:1/console/", "/console"),
        ("/console/..//localhost:1", "/console"),
        ("/console/%2e%2e/v1", "/console"),
        ("/console/\\localhost", "/console"),
        ("/console/a\r\nSet-Cookie: a=b", "/console"),
    ],
)
def test_sign_in_leads_only_to_the_console(server, api, wanted, reached):
    visitor = Visitor(server.url)
    form = visitor.guard() | {"token": api.token, "next": wanted}
    answer = visitor.http.post("/console/sign-in", data=form, follow_redirects=False)
    assert answer.headers["location"] == reached


def test_every_page_of_a_project_is_hidden_from_outsiders(server, api, project):
    version = project.version(cases(1))
    run = version.run(["yes"])
    ids = {"project": project.key, "version": version.id, "run": run["id"]}
    ids["trial"] = run["trials"][0]["id"]
    outsider, stranger = (
        Visitor(server.url, t) for t in (Project(api).client("manager").token, "")
    )
    routes = [route for route in pages() if route.param_convertors.keys() & ids]
    assert len(routes) > 10
    for route in routes:
        path = route.path_format.format_map(defaultdict(lambda: "c000", ids))
        if route.is_get:
            assert outsider.get(path).status_code == 404, path
            assert stranger.get(path).url.params["next"] == path
        else:
            assert (outsider.post(path).status_code, stranger.post(path).status_code) == (404, 401)


@pytest.fixture
def correction(project):
    """The path that corrects a judgment, its form, and a function that counts the corrections."""
    trial = project.version(cases(1)).run(["no"])["trials"][0]["id"]
    form = {"case_id": "c000", "rubric": "says-yes", "outcome": "pass", "reason": "Near enough."}

    def count():
        result = project.api.get(f"/v1/trials/{trial}/results/c000")
        return len(result["judgments"][0]["corrections"])

    return f"/console/trials/{trial}/corrections", form, count


def test_a_form_needs_its_role_and_its_own_csrf_token(server, api, project, correction):
    path, form, count = correction
    editor, admin = (
        Visitor(server.url, project.client("editor").token),
        Visitor(server.url, api.token),
    )
    refusals = [
        (editor.post(path, **form), "insufficient_role"),
        (admin.http.post(path, data=form), "csrf_failed"),
        (admin.http.post(path, data=form | editor.guard()), "csrf_failed"),
        (admin.http.post(path, data=form | {"csrf": "é"}), "csrf_failed"),
        (
            admin.http.post(
                path, data=form | admin.guard(), headers={"Sec-Fetch-Site": "same-site"}
            ),
            "csrf_failed",
        ),
        (httpx.post(f"{server.url}/console/sign-in", data={"token": api.token}), "csrf_failed"),
    ]
    for answer, code in refusals:
        assert (answer.status_code, code in answer.text) == (403, True)
    assert count() == 0


def test_an_upload_needs_the_csrf_token_too(server, api, project):
    version, admin = project.version(cases(1)), Visitor(server.url, api.token)
    uploads = [route for route in pages() if UploadFile in route.annotations]
    assert uploads
    for route in uploads:
        path = route.path.format(version=version.id, project=project.key, benchmark="main")
        files = {"file": ("a.csv", b"id,response")}
        answer = admin.http.post(path, data={"candidate": "a"}, files=files)
        assert (answer.status_code, "csrf_failed" in answer.text) == (403, True)


def test_a_form_that_is_sent_twice_is_carried_out_once(server, api, correction):
    path, form, count = correction
    admin = Visitor(server.url, api.token)
    sent = form | admin.guard()
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: admin.http.post(path, data=sent), range(3)))
    assert len({(answer.status_code, answer.url) for answer in answers}) == 1
    assert (answers[0].status_code, count()) == (200, 1)
    admin.post(path, **form)
    assert count() == 2


def test_a_refused_form_names_the_cause_and_keeps_what_was_written(server, api, correction):
    path, form, count = correction
    admin = Visitor(server.url, api.token)
    answer = admin.post(path, **form | {"outcome": "maybe"})
    assert (answer.status_code, count()) == (422, 0)
    assert "outcome" in answer.text
    assert "Near enough." in answer.text
    assert admin.http.post(path, content=b"csrf=%ff").status_code == 400
    assert admin.post("/console/sign-in", token="x" * 20_000).status_code == 413
