from html import unescape

from tests.support.api import cases
from tests.support.console import Visitor


def test_the_task_is_the_apis_and_another_version_clears_its_choices(project):
    first = project.version(cases(2))
    run, second = first.run(["yes", "no"]), project.version(cases(3))
    visitor = Visitor(project.api.url, project.client("viewer").token)
    path = f"/console/versions/{first.id}/agent-task"
    asked = {"rubrics": ["says-yes"], "reference_run": run["id"], "direction": "prompt_only"}

    task = project.api.post(f"{first.path}/agent-task", asked)
    assert task["text"] in unescape(visitor.html(path, **asked))

    moved = visitor.get(path, **asked, version_id=second.id)
    assert moved.url.path == f"/console/versions/{second.id}/agent-task"
    assert dict(moved.url.params) == {"direction": "prompt_only"}

    refused = visitor.get(path, rubrics="absent")
    assert refused.status_code == 422
    assert "has no Rubric" in refused.text
