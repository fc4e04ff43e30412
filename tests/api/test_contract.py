import json
import os
import shutil
import subprocess
import sys

import jsonschema_rs
import pytest

from app.api.answer_examples import add_answer_examples
from tests.support.api import cases
from tests.support.contract import CONTRACT, document, routes
from tests.support.data import ROOT


def test_the_served_contract_is_that_of_the_routes(api):
    assert api.get("/openapi.json") == document()
    command = [sys.executable, "-m", "app.api.contract"]
    generated = subprocess.check_output(command, env=os.environ | {"DESCRIBE_FIELDS": "1"})
    assert document() == json.loads(generated), "run `make contract`"


def test_every_operation_is_named_described_and_has_typed_errors():
    assert len({route.name for route in routes()}) == len(routes())
    assert not [name for name in document()["components"]["schemas"] if "__" in name]
    for route in routes():
        assert route.name.isidentifier()
        assert route.described["description"], route.name
        assert route.described["responses"]["422"] == {"$ref": "#/components/responses/Invalid"}


def test_every_json_request_has_an_example_that_meets_its_schema():
    components = document()["components"]
    for route in routes():
        body = route.described.get("requestBody", {}).get("content", {}).get("application/json")
        if body:
            reference = body["schema"]["$ref"]
            examples = components["schemas"][reference.rpartition("/")[2]].get("examples")
            assert examples, route.name
            for example in examples:
                jsonschema_rs.validate({"$ref": reference, "components": components}, example)


PYTHON_GENERATOR = "openapi-python-client==0.29.1"
PYTHON_PROGRAM = """
import sys
from client import AuthenticatedClient
from client.api.benchmark_versions import list_version_rubrics, stream_manifest

url, token, version = sys.argv[1:]
client = AuthenticatedClient(url, token)
print(len(stream_manifest.sync(version, client=client).splitlines()))
print(list_version_rubrics.sync(version, client=client).items[0].key)
"""


@pytest.mark.workflows
def test_a_generated_python_client_loses_no_operation_and_no_answer(project, tmp_path):
    def python(*arguments):
        command, env = [sys.executable, *arguments], os.environ | {"PYTHONPATH": "packages"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # It needs an older Typer than Trialbook does, so it is installed apart.
    python("-m", "pip", "install", "--no-compile", "--target=packages", PYTHON_GENERATOR)
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    options = ["--config=config.yaml", "--meta=none", "--output-path=client", "--fail-on-warning"]
    python("-m", "openapi_python_client", "generate", f"--path={CONTRACT}", *options)
    modules = {path.stem for path in tmp_path.glob("client/api/*/*.py")}
    assert {route.name for route in routes()} <= modules
    project.version(cases(3))
    api = project.api
    assert (
        python("-c", PYTHON_PROGRAM, api.url, api.token, f"{project.key}/main") == "3\nsays-yes\n"
    )


def test_a_405_lists_every_method_of_its_path(api):
    for route in routes():
        allowed = api.send("TRACE", route.at({})).headers["allow"].split(", ")
        assert route.method in allowed, route.name
    assert api.send("PUT", "/v1/webhooks/absent").headers["allow"] == "DELETE, GET, HEAD, PATCH"
    assert api.send("GET", "/v1/trials/absent/complete").headers["allow"] == "POST"


def answers_of_reads(contract):
    for path, methods in contract["paths"].items():
        if "get" in methods:
            yield from (
                (path, body) for body in methods["get"]["responses"]["200"]["content"].values()
            )


def require_valid_examples(contract):
    bodies = list(answers_of_reads(contract))
    assert not [path for path, body in bodies if body.get("example") in (None, "", {})]
    schema = {
        "prefixItems": [body["schema"] for _, body in bodies],
        "components": contract["components"],
    }
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    faults = validator.iter_errors([body["example"] for _, body in bodies])
    assert not [(bodies[f.instance_path[0]][0], f.instance_path, f.message[:200]) for f in faults]


def test_every_read_has_an_example_answer_that_meets_its_schema():
    require_valid_examples(document())
    examples = {path: body["example"] for path, body in answers_of_reads(document())}
    assert 0 < examples["/v1/runs/{run}"]["summary"]["score"] < 1
    assert all(example["items"] for example in examples.values() if "next_cursor" in example)


def test_a_read_that_was_never_recorded_gets_a_valid_example_too():
    renamed = json.loads(CONTRACT.read_bytes())
    for methods in renamed["paths"].values():
        if "get" in methods and methods["get"]["operationId"] not in ("get_version", "get_run"):
            methods["get"]["operationId"] += "_anew"
    add_answer_examples(renamed)
    require_valid_examples(renamed)


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed")
@pytest.mark.workflows
def test_a_generated_typescript_client_compiles_submits_and_gates(project, tmp_path):
    def run(*command, code=0, **env):
        done = subprocess.run(
            command, cwd=folder, env=os.environ | env, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    folder = shutil.copytree(ROOT / "tests" / "typescript", tmp_path / "client")
    run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--ignore-scripts")
    run("npx", "openapi-typescript", CONTRACT, "--default-non-nullable=false", "-o", "schema.ts")
    generated = (folder / "schema.ts").read_text()
    assert not [route.name for route in routes() if f"\n    {route.name}: {{" not in generated]
    run("npx", "tsc")
    version, client = project.version(cases(3)), project.client("submitter")
    name = f"{project.key}/main@{version.document['number']}"
    output = run("node", "out/submit.js", client.url, name, TRIALBOOK_TOKEN=client.token)
    assert json.loads(output) == {
        "score": 1,
        "scored": 2,
        "failed": 1,
        "refused": "trial_completed",
    }

    project.version(cases(40))
    evaluate = "node", "out/evaluate.js", project.key, "main"
    env = {"TRIALBOOK_URL": client.url, "TRIALBOOK_TOKEN": client.token}
    assert run(*evaluate, "main", REPLY="yes", **env) == "1 passed\n"
    assert run(*evaluate, "change", "main", REPLY="no", code=1, **env) == "0 failed\n"
    assert run(*evaluate, "crash", "main", REPLY="", code=1, **env) == "null inconclusive\n"
