import pytest

from tests.support.api import SAYS_YES, Api, Project, case, cases, results


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"{", "invalid_json"),
        (b"[]", "invalid_request"),
        (b"\xff", "invalid_json"),
        (b"", "invalid_request"),
    ],
)
def test_a_body_that_is_no_request_is_a_problem(api, project, content, code):
    problem = api.refused(422, "POST", f"{project.path}/cases", content=content)
    assert problem["code"] == code
    assert problem["errors"][0]["location"] == "body"


def test_a_body_must_be_declared_as_json(api, project):
    problem = api.refused(415, "POST", f"{project.path}/cases", data={"cases": "[]"})
    assert "Content-Type: application/json" in problem["detail"]


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=1001", "cursor=%00", "cursor=Ilx1MDAwMCI", "limt=5"]
)
def test_a_bad_query_is_located(api, project, query):
    problem = api.refused(422, "GET", f"{project.path}/cases?{query}")
    assert problem["errors"][0]["location"] == query.partition("=")[0]


def test_unknown_routes_and_methods_are_problems(api, project):
    assert api.refused(404, "GET", "/v1/nothing")["code"] == "not_found"
    assert api.refused(405, "DELETE", f"{project.path}/cases")["code"] == "method_not_allowed"
    api.refused(404, "GET", f"{project.path}/cases/a%00b")
    api.refused(404, "GET", "/v1/projects/absent/cases")
    api.refused(409, "POST", "/v1/projects", {"key": project.key})


def test_each_limit_is_refused_by_name(start, new_store):
    limits = {
        "body_bytes": 2000,
        "request_items": 4,
        "version_cases": 5,
        "version_pairs": 5,
        "run_trials": 2,
        "matrix_columns": 1,
    }
    api = start("serve", limits=limits, **new_store()).ready().admin
    project = Project(api)
    version = project.version(cases(3))
    run = version.run(["yes"], ["yes"])

    def limit(status, method, path, body=None, **options):
        detail = api.refused(status, method, path, body, **options)["detail"]
        return detail.partition("TRIALBOOK_LIMITS__")[2].partition(")")[0].lower()

    path, versions = f"{project.path}/cases", f"{project.path}/benchmarks/main/versions"
    assert limit(413, "POST", path, content=b" " * 2001) == "body_bytes"
    assert limit(413, "POST", path, content=iter([b" " * 1500] * 2)) == "body_bytes"
    assert limit(422, "POST", path, {"cases": cases(5)}) == "request_items"
    assert (
        limit(422, "POST", f"/v1/runs/{run['id']}/trials", {"results": results([1])})
        == "run_trials"
    )
    assert limit(422, "GET", f"{version.path}/matrix?runs=a&runs=b") == "matrix_columns"
    project.publish("rubrics", [SAYS_YES | {"key": "more", "policy": "quality", "criterion": "…"}])
    assert limit(422, "POST", versions) == "version_pairs"
    project.publish("cases", [case("x"), case("y"), case("z")])
    assert limit(422, "POST", versions) == "version_cases"


def test_health_and_metrics_need_no_token(api, project):
    nobody = Api(api.url, None)
    assert nobody.get("/healthz") == {"status": "ok"}
    assert nobody.get("/readyz") == {"status": "ok", "redis": "up"}
    metrics = nobody.send("GET", "/metrics").text
    assert 'route="/v1/projects/{project}/benchmarks"' in metrics
    assert 'trialbook_jobs{lane="checks"}' in metrics
    assert project.key not in metrics


def test_the_log_has_request_ids_and_no_token_or_response(api, project, server):
    version = project.version(cases(1))
    version.run(["a private answer"])
    body = {"candidate": {"name": "a"}, "results": [{"response": "a private answer"}]}
    problem = api.refused(
        422, "POST", f"{version.path}/runs", body, headers={"X-Request-Id": "r-17"}
    )
    api.get("/healthz")
    log = server.log.read_text()
    assert problem["request_id"] == "r-17"
    assert '"request_id":"r-17"' in log
    assert "private answer" not in log + str(problem)
    assert api.token not in log
