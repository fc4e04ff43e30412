"""Both examples, by the command line, from a Draft to a matrix beside an imported Run."""

import json
import re
import subprocess
import zipfile

import pytest

from app.cli.errors import CommandError
from app.cli.harness_file import HarnessFile
from tests.support.api import Version, new_key
from tests.support.harnesses import needs_sandbox
from tests.support.processes import TRIALBOOK, environment

pytestmark = pytest.mark.workflows


def classify(call):
    message = call.body["messages"][-1]["content"]
    queues = {"billing": "charged|invoice", "delivery": "parcel|courier", "account": ""}
    return next(queue for queue, words in queues.items() if re.search(words, message))


def act(call):
    last = call.body["messages"][-1]["content"]
    if number := re.search(r"A-\d+", last):
        return json.dumps({"tool": "find_order", "arguments": {"number": number[0]}})
    return json.dumps({"answer": f"It is {json.loads(last)[0]['status']}."})


@pytest.mark.parametrize(
    ("key", "answer"), [("classifier", classify), pytest.param("agent", act, marks=needs_sandbox)]
)
def test_an_example_goes_from_draft_to_matrix(api, provider, tmp_path, key, answer):
    def trialbook(*arguments):
        env = environment(tmp_path, url=api.url, token=api.token)
        done = subprocess.run(
            [TRIALBOOK, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    project, model = f"p{new_key()[:12]}", provider.model(answer)
    kind = ["--agent"] if key == "agent" else []
    trialbook("harness", "init", "--project", project, "--model", model.name, *kind)
    trialbook("apply")
    assert "Saved the Draft" in trialbook("harness", "push")
    assert "is valid" in trialbook("harness", "validate")
    assert trialbook("harness", "debug").count("Response:") == 3
    name = trialbook("harness", "publish").strip()
    assert name == f"{project}/{key}@1"
    trialbook("harness", "activate", name)
    assert "1.000" in trialbook("harness", "run", f"{project}/main", key, "--trials", "2")

    version = Version(api, api.get(f"/v1/projects/{project}/benchmarks/main/versions/latest"))
    keys = [item["key"] for item in api.all(f"{version.path}/manifest")]
    version.run(dict.fromkeys(keys, "No idea."), name="by-hand", planned_trials=1)
    managed, imported = api.get(f"{version.path}/matrix")["columns"]
    assert (managed["candidate"]["name"], managed["summary"]["score"]) == (key, 1)
    assert managed["summary"]["complete"]
    assert imported["candidate"]["name"] == "by-hand"
    assert imported["summary"]["bounds"][1] < 1


@pytest.mark.parametrize(
    ("name", "size", "words"),
    [
        ("../main.py", 1, "inside the folder"),
        ("/main.py", 1, "inside the folder"),
        ("main.py", 17 * 2**20, "more than the limit"),
    ],
)
def test_an_archive_must_unpack_within_its_folder_and_its_limits(tmp_path, name, size, words):
    (tmp_path / "harness.yaml").write_text("{project: a, key: b, code: {folder: code.zip}}")
    with zipfile.ZipFile(tmp_path / "code.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, "#" * size)
    with pytest.raises(CommandError, match=words):
        HarnessFile(tmp_path)
