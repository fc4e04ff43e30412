import re

import pytest

from tests.support.api import SAYS_YES, cases
from tests.support.data import ROOT

RUDE = {"key": "rude", "policy": "tone", "points": -1, "check": SAYS_YES["check"]}
UNUSED = SAYS_YES | {"key": "unused", "applies_to": {"cases": []}}


@pytest.fixture
def version(project):
    return project.version(cases(2), [SAYS_YES, RUDE, UNUSED])


def compose(version, **request):
    return version.api.post(f"{version.path}/agent-task", request)


def test_the_brief_is_versioned(api, project):
    path = f"{project.path}/brief"
    api.refused(404, "GET", path)
    project.client("viewer").refused(403, "PUT", path, {"text": "Mine."})
    numbers = [api.put(path, {"text": text})["number"] for text in ("One.", "One.", "Two.")]
    assert numbers == [1, 1, 2]
    assert project.client("viewer").get(path)["text"] == "Two."
    api.post(f"{path}/retire")
    api.refused(404, "GET", path)
    assert [brief["text"] for brief in api.all(f"{path}/history")] == ["Two.", "One."]


def test_a_task_pins_the_version_and_chooses_no_run(server, project, version):
    run = version.run(["yes", "no"])
    viewer = project.client("viewer")
    count = "SELECT count(*) FROM audit_events WHERE project = $1"
    before = server.sql(count, project.key)
    task = viewer.post(f"{version.path}/agent-task")
    assert server.sql(count, project.key) == before
    assert f"trialbook manifest {version.id}" in task["text"]
    assert "whole Benchmark" in task["text"]
    assert (task["reference_run"], task["brief_id"]) == (None, None)
    for absent in (run["id"], "eference Run", "TRIALBOOK_URL", viewer.token):
        assert absent not in task["text"]


def test_a_task_has_what_was_asked_for(api, project, version):
    brief = api.put(f"{project.path}/brief", {"text": "Prompts are in:\n```\n## Rules\n```"})
    run = version.run(["yes", "no"], settings={"api_key": "sk-pasted"})
    project.publish("rubrics", [RUDE | {"criterion": "Reworded since."}])
    task = compose(
        version,
        policies=["quality"],
        rubrics=["rude"],
        reference_run=run["id"],
        direction="prompt_only",
        include_setup=True,
    )
    text = task["text"]
    assert (task["brief_id"], task["rubrics"][0]["number"]) == (brief["id"], 1)
    assert f"````text\n{brief['text']}\n````" in text
    assert "should not be true:\n\n```text\nMeets rude." in text
    for present in ("Mind quality.", run["id"], "Change only the prompts", f"_URL={api.url}"):
        assert present in text
    assert "Check the reference Run against the code" in text
    assert api.token not in text
    assert "sk-pasted" not in text


def test_a_task_refuses_what_the_version_does_not_measure(api, project, version):
    def code(**request):
        return api.refused(422, "POST", f"{version.path}/agent-task", request)["code"]

    proposal = {"rubrics": [RUDE | {"criterion": "Proposed."}]}
    proposed = project.client("editor").post(f"{project.path}/rubrics", proposal)["items"][0]
    assert code(rubrics=[proposed["id"]]) == "unknown_key"
    assert code(rubrics=["unused"]) == "not_applicable"
    assert code(policies=["tone"] * 10, rubrics=["rude"] * 11) == "limit_exceeded"
    other = project.version(cases(3)).run(["yes"])
    assert code(reference_run=other["id"]) == "run_of_other_version"


def test_the_memo_is_for_managers_and_reaches_no_task_or_prompt(api, project, provider):
    path, manager = f"{project.path}/memo", project.client("manager")
    assert manager.get(path)["text"] == ""
    manager.put(path, {"text": "The heron contract ends in May."})
    assert "heron" in manager.get(path)["text"]
    project.client("editor").refused(403, "GET", path)

    model = provider.model()
    version = project.version(cases(1), [{"key": "kind"}], judge=model.settings())
    api.put(f"{project.path}/brief", {"text": "A shop's assistant."})
    run = version.run(["Hello"])
    task = compose(version, reference_run=run["id"], include_setup=True)
    assert "A shop's assistant." in task["text"]
    assert model.calls
    assert "heron" not in f"{task} {api.get(project.path)} {[call.body for call in model.calls]}"


def test_nothing_that_builds_a_prompt_can_reach_the_memo():
    reads_memo = re.compile(r"import .*\bmemos\b|\.memos import|FROM memos|/memo\b")
    readers = {
        path.relative_to(ROOT / "app").as_posix()
        for path in (ROOT / "app").rglob("*.py")
        if reads_memo.search(path.read_text()) and "console" not in path.parts
    }
    assert readers == {
        "storage/agents/memos.py",
        "services/agents/memos.py",
        "api/routes/briefs.py",
    }
