"""Company sign-in against a real provider, on two API processes that share a database."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import accessibility, browser
from tests.support.api import Api, Project, new_key
from tests.support.cluster import free_port
from tests.support.console import Visitor
from tests.support.identity_provider import CLIENT, identity_provider
from tests.support.processes import Process

pytestmark = pytest.mark.workflows

chromium, tab = browser.chromium, browser.tab
require_accessible = accessibility.require_accessible

BEGIN, CALLBACK = "/console/sign-in/company", "/console/sign-in/callback"
GROUPS = {"Support Engineering": "support", "Research": "research"}


@pytest.fixture(scope="module")
def url():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def company(url, tmp_path_factory):
    with identity_provider(tmp_path_factory.mktemp("provider"), [url]) as running:
        yield running


@pytest.fixture(scope="module")
def processes(url, company, new_store, tmp_path_factory):
    home, store = tmp_path_factory.mktemp("sign-in"), new_store()
    oidc = CLIENT | {"issuer": company.issuer, "console_url": url, "groups": GROUPS}
    as_variables = {f"oidc__{name}": value for name, value in oidc.items()}
    invited_only = oidc | {"link_by_email": True, "create_users": False}
    started = [
        Process(home, "api", "--port", urlsplit(url).port, **as_variables, **store),
        Process(home, "api", oidc=invited_only, **store),
    ]
    try:
        yield [process.ready() for process in started]
    finally:
        for process in started:
            process.stop()
    for process in started:
        assert not re.search(f"request failed|{CLIENT['client_secret']}", process.log.read_text())


@pytest.fixture(scope="module")
def server(processes):
    return processes[0]


@pytest.fixture
def person():
    name = new_key()
    return {"sub": f"id|{name}", "email": f"{name}@example.com", "email_verified": True}


def key_of(person):
    return person["email"].replace("@", "-at-")


def leave_provider(visitor, **query):
    """Follow the redirects, and return the address that the provider sends the browser back to."""
    answer = visitor.http.get(BEGIN, params=query, follow_redirects=False)
    while answer.next_request.url.path != CALLBACK:
        answer = visitor.http.get(answer.next_request.url, follow_redirects=False)
    return answer.next_request.url


@pytest.fixture
def sign_in(server, company):
    """It begins on the first process, and ends on the one given."""

    def sign_in(claims, spoil=None, on=server, **query):
        company.expect(claims, spoil)
        visitor = Visitor(server.url)
        back = leave_provider(visitor, **query).copy_with(port=urlsplit(on.url).port)
        return visitor, visitor.http.get(back)

    return sign_in


def who(visitor):
    page = visitor.get("/console/account")
    is_in = page.status_code == 200 and page.url.path == "/console/account"
    return re.search(r"Signed in as</dt><dd><bdi>([^<]+)", page.text)[1] if is_in else None


def test_a_first_sign_in_grants_nothing_that_was_not_configured(api, project, sign_in, person):
    api.post("/v1/groups", {"key": project.key})
    api.post(f"{project.path}/members", {"group": project.key, "role": "manager"})
    visitor, answer = sign_in(person | {"name": "Support lead", "groups": [project.key, "admin"]})
    assert "No Projects yet" in answer.text
    user = api.get(f"/v1/users/{who(visitor)}")
    assert (user["key"], user["email"], user["subject"], user["name"], user["admin"]) == (
        *(key_of(person), person["email"], person["sub"], "Support lead", False),
    )
    assert visitor.get("/console/admin").status_code == 403
    visitor.post("/console/sign-out")
    assert (who(visitor), api.all(f"/v1/users/{user['key']}/tokens")) == (None, [])
    explained = api.get(f"{project.path}/access", user=user["key"])["checks"][1]
    assert (explained["passed"], "can sign in" in explained["detail"]) == (True, True)

    changes = {"email": "new@example.com", "name": "Head of support"}
    renamed, _ = sign_in(person | changes)
    assert api.get(f"/v1/users/{who(renamed)}") == user | changes


def test_userinfo_may_say_that_the_email_of_an_id_token_is_verified(server, sign_in, person):
    thin = {"email": person["email"], "groups": ["/Research"]}
    assert who(sign_in(person, {"claims": thin})[0]) == key_of(person)
    assert '"groups":["/Research"]' in server.log.read_text()
    other = person | {"sub": new_key()}
    assert who(sign_in(other, {"claims": thin | {"email": "a@b"}})[0]).startswith("user-")


def test_a_former_providers_user_is_not_replaced_by_a_new_one(api, processes, sign_in, person):
    inviting, key, twin = processes[1], new_key(), new_key()

    def answer():
        return sign_in(person, on=inviting)[1].text

    api.post("/v1/users", {"key": key, "email": person["email"]})
    inviting.sql("UPDATE users SET issuer = 'https://former', subject = key WHERE key = $1", key)
    assert "linked to another provider" in answer()
    api.patch(f"/v1/users/{key}", {"archived": True})
    assert "is archived" in answer()
    api.patch(f"/v1/users/{key}", {"archived": False})
    api.delete(f"/v1/users/{key}/identity")
    api.post("/v1/users", {"key": twin, "email": person["email"]})
    assert "Several users" in answer()
    api.patch(f"/v1/users/{twin}", {"archived": True})
    assert who(sign_in(person, on=inviting)[0]) == key


def test_each_sign_in_renews_only_the_groups_that_the_provider_gave(api, project, sign_in, person):
    path = f"/v1/users/{key_of(person)}/groups"

    def groups_after(*claimed):
        sign_in(person | ({"groups": claimed} if claimed else {}))
        return {group["key"]: group["from_provider"] for group in api.all(path)}

    first, _ = sign_in(person | {"groups": list(GROUPS)})
    api.post(f"{project.path}/members", {"group": "support", "role": "editor"})
    assert project.key in first.html("/console")
    api.put(f"/v1/groups/research/users/{key_of(person)}", None)
    assert groups_after(*GROUPS) == {"support": True, "research": False}
    assert groups_after() == {"research": False}
    assert project.key not in first.html("/console")


def test_an_email_links_only_where_it_is_set_up_and_verified(api, processes, sign_in, person):
    inviting, key = processes[1], new_key()
    assert sign_in(person, on=inviting)[1].status_code == 403
    api.post("/v1/users", {"key": key, "email": person["email"].upper(), "admin": True})
    api.post("/v1/users", {"key": key_of(person)})
    separate = who(sign_in(person | {"sub": new_key(), "name": key})[0])
    assert separate.startswith(f"{key_of(person)}-")
    assert sign_in(person | {"email_verified": False}, on=inviting)[1].status_code == 403

    linked, _ = sign_in(person, on=inviting)
    assert who(linked) == key
    successor = person | {"sub": new_key()}
    assert sign_in(successor, on=inviting)[1].status_code == 403
    assert api.delete(f"/v1/users/{key}/identity")["subject"] is None
    assert (who(linked), who(sign_in(successor, on=inviting)[0])) == (None, key)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        ({"claims": {"nonce": "another"}}, "nonce"),
        ({"claims": {"aud": "another-client"}}, "aud"),
        ({"claims": {"iss": "http://localhost/another"}}, "iss"),
        ({"claims": {"exp": int(time.time()) - 120}}, "expired"),
        ({"claims": {"sub": "someone-else"}}, "sub"),
        ({"signature": "another key"}, "bad_signature"),
        ({"signature": "none"}, "algorithm"),
        ({"omit": True}, "no_id_token"),
    ],
)
def test_a_wrong_id_token_signs_nobody_in(api, sign_in, person, spoil, reason):
    visitor, answer = sign_in(person, spoil)
    assert answer.status_code == 401
    assert reason in re.search(r"not accepted \((.*?)\)\. Try", answer.text)[1]
    assert who(visitor) is None
    api.refused(404, "GET", f"/v1/users/{key_of(person)}")


def test_a_token_that_is_signed_again_unspoiled_is_accepted(sign_in, person):
    """So the test above is refused for what it spoils."""
    assert who(sign_in(person, {"claims": {}})[0]) == key_of(person)


def test_an_attempt_works_once_and_only_in_its_own_browser(server, company, person):
    company.expect(person)
    own, other = Visitor(server.url), Visitor(server.url)
    back, others = leave_provider(own), leave_provider(other)
    for visitor, address in [(own, back.copy_set_param("state", "wrong")), (other, back)]:
        answer = visitor.http.get(address)
        assert (answer.status_code, "another browser" in answer.text) == (401, True)
    assert "invalid_grant" in other.http.get(others.copy_set_param("code", "wrong")).text
    refused = other.get(CALLBACK, error="access_denied", error_description="Call this number")
    assert ("access_denied" in refused.text, "Call this" in refused.text) == (True, False)
    assert (who(own), who(other)) == (None, None)
    del own.http.cookies["trialbook_session"]
    assert own.http.get(back).status_code == 200
    assert own.http.get(back).status_code == 401
    assert who(own) == key_of(person)


def test_first_sign_ins_at_once_make_one_user(server, company, person):
    company.expect(person | {"groups": list(GROUPS)})
    visitors = [Visitor(server.url) for _ in range(4)]
    backs = [leave_provider(visitor) for visitor in visitors]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda visitor, back: visitor.http.get(back), visitors, backs))
    assert {who(visitor) for visitor in visitors} == {key_of(person)}


def test_the_next_address_stays_on_the_site(server, company, person):
    company.expect(person)
    for onward in ("/console/account?limit=5", "//localhost/", "/console/../v1", "/\\localhost"):
        visitor = Visitor(server.url)
        answer = visitor.http.get(leave_provider(visitor, next=onward), follow_redirects=False)
        assert answer.headers["location"] == (onward if "account" in onward else "/console")


def test_archiving_and_the_allowlist_still_hold(server, api, company, sign_in, person):
    visitor, _ = sign_in(person)
    late = Visitor(server.url)
    back = leave_provider(late)
    server.sql("INSERT INTO ip_allowlist (network, author) VALUES ('192.0.2.0/24', 'admin')")
    try:
        assert "not on the IP allowlist" in late.http.get(back).text
    finally:
        server.sql("DELETE FROM ip_allowlist")
    api.patch(f"/v1/users/{key_of(person)}", {"archived": True})
    again, answer = sign_in(person)
    assert (answer.status_code, "is archived" in answer.text) == (403, True)
    assert (who(visitor), who(late), who(again)) == (None, None, None)


def test_a_session_ends_in_hours_and_an_own_token_in_days(server, api, sign_in, person):
    def hours_left(token):
        left = token["expires_at"] and datetime.fromisoformat(token["expires_at"]) - datetime.now(
            UTC
        )
        return left and round(left.total_seconds() / 3600)

    project, (visitor, _) = Project(api), sign_in(person)
    api.post(f"{project.path}/members", {"user": key_of(person), "role": "manager"})
    assert visitor.post("/console/account/tokens", name="long", days="90").status_code == 403
    own = re.search(r">(tb_[\w-]+)<", visitor.post("/console/account/tokens", name="own").text)[1]
    visitor.post(f"/console/projects/{project.key}/settings/tokens", name="ci", role="submitter")
    tokens = api.all(f"/v1/users/{key_of(person)}/tokens") + api.all(f"{project.path}/tokens")
    assert [hours_left(token) for token in tokens] == [12, 30 * 24, None]
    server.sql("UPDATE tokens SET expires_at = now() WHERE id = $1", tokens[0]["id"])
    assert who(visitor) is None
    sign_in(person)
    assert tokens[0]["id"] not in str(Api(server.url, own).all("/v1/me/tokens"))


def test_an_admin_who_can_sign_in_is_not_locked_out(server, api, sign_in, person):
    visitor, path = sign_in(person)[0], f"/console/admin/users/{key_of(person)}"
    api.patch(f"/v1/users/{key_of(person)}", {"admin": True})
    others = [u["key"] for u in api.all("/v1/users") if u["admin"] and u["key"] != key_of(person)]
    server.sql("UPDATE users SET admin = false WHERE key = ANY($1)", others)
    try:
        assert visitor.post(f"{path}/unlink").status_code == 409
        visitor.post(re.search(r'action="([^"]+/revoke)"', visitor.html(path))[1])
        assert who(visitor) is None
        assert sign_in(person)[0].get("/console/admin").status_code == 200
    finally:
        server.sql("UPDATE users SET admin = true WHERE key = ANY($1)", others)


def test_a_provider_that_is_down_or_misnamed_is_explained(start, new_store, company):
    store, public = new_store(), "https://trialbook.example.com"
    issuers = [f"http://127.0.0.1:{free_port()}", f"{company.issuer}/", company.issuer]
    down, misnamed, proxied = [
        start("api", oidc=CLIENT | {"issuer": issuer, "console_url": public}, **store)
        for issuer in issuers
    ]
    assert "could not be reached" in httpx.get(down.ready().url + BEGIN).text
    assert "mismatching_issuer" in httpx.get(misnamed.ready().url + BEGIN).text
    answer = httpx.get(proxied.ready().url + BEGIN)
    assert httpx.URL(answer.headers["location"]).params["redirect_uri"] == public + CALLBACK
    assert re.search("__Host-trialbook_sign_in=.*secure", answer.headers["set-cookie"])


@pytest.mark.browser
def test_a_browser_signs_in_and_authorizes_a_terminal(company, person, tab, require_accessible):
    company.expect(person)
    page = tab(None)
    page.goto(f"/console/command-line?request={'0' * 63}7&machine=build-7")
    require_accessible(page)
    page.get_by_role("link", name="Continue with your company account").press("Enter")
    expect(page.get_by_role("definition").first).to_have_text(key_of(person))
    page.get_by_label("Code shown").fill("1111-1111")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the code")
    require_accessible(page)
    page.get_by_label("Code shown").fill("0000 0007")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="your account").click()
    expect(page.get_by_role("rowheader").last).to_contain_text("Command line on build-7")
