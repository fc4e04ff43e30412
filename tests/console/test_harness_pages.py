import re
from html import unescape

from tests.support.api import cases
from tests.support.console import Visitor
from tests.support.harnesses import activate, code, ended, launch, needs_sandbox
from tests.support.provider import error


def test_from_a_diff_to_a_finished_run_group(project, provider):
    version, model = project.version(cases(3)), provider.model(lambda call: "yes")
    for prompt in ("Say no.", "Say <b>yes</b>."):
        harness = {"key": "bot", "prompts": {"system": prompt}, "model": model.settings()}
        (saved,) = project.publish("harnesses", [harness])["items"]
    editor = Visitor(project.api.url, project.client("editor").token)
    root = f"/console/projects/{project.key}/harnesses"
    assert "bot@2" in editor.html(root)
    assert '"added">+Say &lt;b&gt;yes' in editor.html(f"{root}/saved/bot")

    asked = {"version_id": version.id, "harnesses": [saved["id"]], "trials": "2"}
    assert editor.post(f"{root}/run-groups", **asked).is_client_error
    assert (
        "Deactivate" in editor.post(f"{root}/activation", harness=saved["id"], status="active").text
    )
    path = editor.post(f"{root}/run-groups", **asked).url.path
    assert ended(project.api, {"id": path.split("/")[-1]})["state"] == "completed"
    assert "6 of 6" in editor.html(path)
    assert path in editor.html(f"{root}/run-groups")


def test_a_stopped_run_group_says_why_and_is_resumed_or_cancelled(project, provider):
    version = project.version(cases(2))
    model = provider.model(lambda call: error(401, message="Bad key."))
    harness = activate(project, {"prompts": {"system": "Hi."}, "model": model.settings()})
    first, second = (ended(project.api, launch(version, harness)) for _ in range(2))
    visitor = Visitor(project.api.url, project.client("submitter").token)
    shown = unescape(visitor.html(f"/console/run-groups/{first['id']}"))
    assert first["cause"]["message"] in shown

    model.answer = lambda call: "yes"
    visitor.post(f"/console/run-groups/{first['id']}/resume")
    visitor.post(f"/console/run-groups/{second['id']}/cancel")
    assert [ended(project.api, g)["state"] for g in (first, second)] == ["completed", "cancelled"]


@needs_sandbox
def test_a_harnesss_code_is_shown_as_text(project):
    harness = activate(project, code("def run(case, harness): return '</pre>'", seconds=5))
    visitor = Visitor(project.api.url, project.api.token)
    shown = visitor.html(f"/console/projects/{project.key}/harnesses/saved/{harness}")
    assert "return &#39;&lt;/pre&gt;&#39;" in shown
    assert "main:run" in shown


def test_every_active_version_is_listed_and_offered(project, provider):
    project.version(cases(1))
    model = provider.model(lambda call: "yes").settings()
    for prompt in ("One.", "Two.", "Three."):
        harness = {"key": "bot", "prompts": {"system": prompt}, "model": model}
        (saved,) = project.publish("harnesses", [harness])["items"]
        if prompt != "Three.":
            project.api.post(f"{project.path}/harnesses/{saved['id']}/activate")
    visitor = Visitor(project.api.url, project.api.token)
    root = f"/console/projects/{project.key}/harnesses"
    assert re.findall(r">(bot@\d)<", visitor.html(root)) == ["bot@2", "bot@1", "bot@3"]
    assert re.findall(r"bot@\d", visitor.html(f"{root}/run-groups")) == ["bot@2", "bot@1"]
