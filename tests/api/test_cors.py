import pytest
from pydantic import ValidationError

from app.settings import Settings
from tests.support.api import Api, cases, new_key
from tests.support.frontend import frontend_origin

ALLOWED = "access-control-allow-origin"


def preflight(api, path, origin):
    asked = {"Method": "PATCH", "Headers": "authorization,idempotency-key,last-event-id"}
    headers = {f"Access-Control-Request-{name}": value for name, value in asked.items()}
    return Api(api.url, None).send("OPTIONS", path, headers=headers | {"Origin": origin})


def test_only_a_listed_origin_is_let_in_and_only_to_the_api(api):
    origin, answer = frontend_origin(), preflight(api, "/v1/projects/any", frontend_origin())
    assert (answer.status_code, answer.headers[ALLOWED]) == (200, origin)
    assert "idempotency-key" in answer.headers["access-control-allow-headers"]
    assert "access-control-allow-credentials" not in answer.headers
    for other in ("null", origin + "0", origin.replace("http", "https")):
        assert ALLOWED not in preflight(api, "/v1/me", other).headers
        assert ALLOWED not in api.send("GET", "/v1/me", headers={"Origin": other}).headers
    for path in ("/console", "/console/sign-in", "/docs", "/metrics"):
        assert ALLOWED not in preflight(api, path, origin).headers
        assert ALLOWED not in api.send("GET", path, headers={"Origin": origin}).headers


def test_a_page_can_read_every_header_that_the_api_answers_with(api, project):
    version, key = project.version(cases(1)), new_key()
    run, origin = version.run(["yes"])["id"], {"Origin": frontend_origin()}
    create = "POST", f"{project.path}/benchmarks", {"key": "other"}, key
    requests = [create, create, ("GET", version.path), ("GET", f"/v1/runs/{run}/export")]
    requests += [("PUT", "/v1/me"), ("GET", "/v1/absent")]
    plain = {"date", "vary", "content-length", "content-type", "cache-control", "transfer-encoding"}
    for request in requests:
        headers = api.send(*request, headers=origin).headers
        exposed = headers["access-control-expose-headers"].lower().split(", ")
        own = {name for name in headers if not name.startswith(("access-control", "x-content"))}
        assert own - plain <= {*exposed}
        assert headers[ALLOWED] == frontend_origin()


def test_every_error_can_be_read(start, new_store):
    origin = "https://app.example.com"
    server = start("api", cors_origins=[origin], **new_store()).ready()

    def status_of(api, *request, **options):
        response = api.send(*request, headers={"Origin": origin}, **options)
        assert response.headers[ALLOWED] == origin
        assert response.json()["status"] == response.status_code
        return response.status_code

    assert status_of(Api(server.url, None), "GET", "/v1/me") == 401
    assert status_of(server.admin, "POST", "/v1/projects", content=b" " * 33 * 2**20) == 413
    server.sql("ALTER TABLE projects ADD CHECK (key <> 'faulty')")
    assert status_of(server.admin, "POST", "/v1/projects", {"key": "faulty"}) == 500
    server.sql(
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN RAISE disk_full; END'"""
    )
    server.sql("CREATE TRIGGER no_room BEFORE INSERT ON projects EXECUTE FUNCTION no_room()")
    assert status_of(server.admin, "POST", "/v1/projects", {"key": "any"}) == 503


def test_an_origin_is_spelled_as_a_browser_sends_it():
    given = ["HTTPS://App.Example.com:443/", "http://localhost:5173", "https://bücher.example", "*"]
    assert Settings(cors_origins=given).cors_origins == [
        "https://app.example.com",
        "http://localhost:5173",
        "https://xn--bcher-kva.example",
        "*",
    ]
    assert Settings().cors_origins == []


@pytest.mark.parametrize(
    "origin",
    ["example.com", "localhost:5173", "https://a.example/app", "https://*.example", "null"],
)
def test_a_bad_origin_is_refused(origin):
    with pytest.raises(ValidationError, match="a scheme and a host"):
        Settings(cors_origins=[origin])
