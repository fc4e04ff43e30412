"""A Version's name stands wherever its id does."""

from urllib.parse import quote

from tests.support.api import Project, cases, new_key, results
from tests.support.contract import routes

VERSIONS = "/v1/benchmark-versions"
RUN = {"candidate": {"name": "app"}, "results": results(["yes"])}


def test_every_spelling_of_a_name_finds_its_version(api, project):
    first, second = project.version(cases(1)), project.version(cases(2))
    for suffix, version in (("@1", first), ("@2", second), ("@latest", second), ("", second)):
        name = f"{project.key}/main{suffix}"
        for spelled in (name, quote(name, safe=""), name.replace("/", "%2f")):
            assert api.get(f"{VERSIONS}/{spelled}") == version.document
            manifest = api.send("GET", f"{VERSIONS}/{spelled}/manifest.jsonl")
            assert manifest.headers["etag"] == f'"{version.id}"'
    for suffix in ("@3", "@0", "@x", "@", "@" + "9" * 30, "%00", "2"):
        api.refused(404, "GET", f"{VERSIONS}/{project.key}/main{suffix}/manifest")


def test_a_benchmark_may_have_the_key_of_a_route(api, project):
    project.version(cases(1))
    api.post(f"{project.path}/benchmarks", {"key": "runs"})
    version = api.post(f"{project.path}/benchmarks/runs/versions", {})
    for name in (f"{project.key}/runs@latest", f"{project.key}%2Fruns", f"{project.key}/runs"):
        assert api.get(f"{VERSIONS}/{name}") == version
    assert "'ver_typo'" in api.refused(404, "GET", f"{VERSIONS}/ver_typo/runs")["detail"]
    assert "'typo'" in api.refused(404, "POST", f"{VERSIONS}/typo/runs", RUN)["detail"]
    assert (
        api.post(f"{VERSIONS}/{project.key}/runs/runs", RUN)["trial"]["version_id"] == version["id"]
    )


def test_a_name_takes_the_same_role_and_tells_an_outsider_nothing(api, project):
    project.version(cases(1))
    viewer, outsider = project.client("viewer"), Project(api).client("manager")
    for route in (route for route in routes() if "version" in route.parameters):
        real = route.at({"version": f"{project.key}/main@1"})
        status = viewer.send(route.method, f"{real}?unknown=1").status_code
        assert status == (422 if route.role == "viewer" else 403), route.name
        for name in (f"{project.key}/main@1", f"{project.key}/main@9", "absent/main@1"):
            detail = outsider.refused(404, route.method, route.at({"version": name}))["detail"]
            assert detail == f"There is no Benchmark Version {name!r} that this token can see."


def test_a_retry_is_replayed_whatever_its_spelling_and_after_a_newer_freeze(api, project):
    version, exact, newest = project.version(cases(1)), new_key(), new_key()

    def submit(name, key):
        return api.post(f"{VERSIONS}/{name}/runs", RUN, key=key)

    first = submit(f"{project.key}/main@1", exact), submit(f"{project.key}/main", newest)
    second = project.version(cases(2))
    assert (submit(version.id, exact), submit(f"{project.key}%2Fmain@latest", newest)) == first
    assert submit(f"{project.key}/main", new_key())["trial"]["version_id"] == second.id
    api.refused(422, "POST", f"{VERSIONS}/{project.key}/main@2/runs", RUN, key=exact)


def test_a_query_and_a_body_take_a_name_of_the_same_project(api, project):
    newest, other = f"{project.key}/main", Project(api)
    run, hidden = project.version(cases(1)).run(["yes"]), other.version(cases(1))
    assert len(api.all(f"{project.path}/cases", version_id=newest)) == 1
    second = project.version(cases(2))
    assert len(api.all(f"{project.path}/cases", version_id=newest)) == 2
    assert api.get(f"{second.path}/diff", since=f"{newest}@1")["before"]["id"] == run["version_id"]
    path = f"/v1/runs/{run['id']}/reevaluations"
    assert api.post(path, {"version_id": f"{newest}@2"})["run"]["version_id"] == second.id
    problem = api.refused(422, "POST", path, {"version_id": f"{other.key}/main@1"})
    assert (problem["code"], hidden.id in str(problem)) == ("unknown_version", False)
