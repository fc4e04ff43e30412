import re
from typing import get_args

import pytest

from app.services.benchmarks.starting import Template
from tests.support.api import Version, case, cases, new_key
from tests.support.console import Visitor, form_in

ROWS = "id,question,answer,language\nc000,<b>Why?</b>,So,de\nc001,Question c001,,\nnew,How?,,en\n"


@pytest.fixture
def admin(api):
    return Visitor(api.url, api.token)


@pytest.fixture
def key(admin):
    key = f"cafe-{new_key()}"
    admin.post("/console/new-project", name=key.replace("cafe-", "Café "))
    return key


def next_step(visitor, key):
    page = visitor.html(f"/console/projects/{key}")
    return next(iter(re.findall(r'aria-current="step".*?<h3[^>]*>([^<]+)', page, re.DOTALL)), None)


def frozen_keys(api, key, benchmark):
    version = api.post(f"/v1/projects/{key}/benchmarks/{benchmark}/versions", {})
    return [*api.get(f"/v1/benchmark-versions/{version['id']}/case-ids")["case_ids"]]


@pytest.mark.parametrize("template", get_args(Template))
def test_a_template_gives_a_version_that_is_scored_without_a_model(api, admin, key, template):
    assert next_step(admin, key) == "Create a Benchmark"
    admin.post(f"/console/projects/{key}/new-benchmark", name="Main", start=template)
    assert next_step(admin, key) == "Add a Run"
    version = Version(api, api.get(f"/v1/projects/{key}/benchmarks/main/versions/1"))
    keys = [item["key"] for item in api.all(f"/v1/projects/{key}/cases")]
    run = version.run(dict.fromkeys(keys, "30 days"))
    assert version.matrix(run)["columns"][0]["overall"]["score"] is not None
    assert next_step(admin, key) is None


def test_the_steps_follow_the_project_and_an_editors_template_waits(project, admin):
    editor = Visitor(project.api.url, project.client("editor").token)
    assert next_step(editor, project.key) == "Add Cases"
    project.publish("cases", cases(1))
    assert next_step(editor, project.key) == "Write Rubrics"
    editor.post(f"/console/projects/{project.key}/new-benchmark", name="Try", start="starter")
    assert next_step(editor, project.key) == "Approve the Rubrics"
    assert editor.post("/console/new-project", name="Mine").status_code == 403
    assert admin.post("/console/new-project", name="Mine", key=project.key).status_code == 409
    assert admin.post("/console/new-project", name="客服").status_code == 422


def test_a_template_beside_a_benchmark_takes_nothing_and_replaces_nothing(project, api, admin):
    project.version([case("charged-twice")])
    path = f"/console/projects/{project.key}/new-benchmark"
    assert "would replace" in admin.post(path, name="Try", start="classifier").text
    assert admin.post(path, name="Try", start="starter").status_code == 200
    assert frozen_keys(api, project.key, "main") == ["charged-twice"]
    assert len(frozen_keys(api, project.key, "try")) == 5


def test_only_the_previewed_upload_is_stored(project, api, admin):
    project.version([*cases(2), case("other")])
    admin.post(f"/console/projects/{project.key}/new-benchmark", name="Second", start="upload")
    path = f"/console/projects/{project.key}/case-imports"

    def send(content, step="", **fields):
        return admin.post(path + step, files={"file": ("cases.csv", content)}, **fields)

    assert '<option value="said">' in send("no,said\n1,a\n", "/preview").text
    preview = send(ROWS, "/preview", dimension_columns="language", benchmark="second").text
    assert re.findall(r'<dd class="\w*">(\d+)', preview) == ["1", "1", "1"]
    assert "&lt;b&gt;Why?" in preview
    form = form_in(preview, path)
    del form["file"]
    assert "not_previewed" in send(ROWS.replace("How", "Who"), **form).text
    assert "not_previewed" in send(ROWS, **form | {"dimension_columns": []}).text
    assert len(api.all(f"{project.path}/cases")) == 3

    assert "1 Case was created" in send(ROWS, **form).text
    assert frozen_keys(api, project.key, "second") == ["c000", "c001", "new"]
    assert frozen_keys(api, project.key, "main") == ["c000", "c001", "other"]


def upload(admin, project, rows, **fields):
    path, files = f"/console/projects/{project.key}/case-imports", {"file": ("cases.csv", rows)}
    form = form_in(admin.post(f"{path}/preview", files=files, **fields).text, path)
    del form["file"]
    return admin.post(path, files=files, **form).text


def frozen_inputs(project, benchmark):
    version = project.api.post(f"{project.path}/benchmarks/{benchmark}/versions", {})
    held = project.api.all(f"{project.path}/cases", version_id=version["id"])
    return {each["key"]: each["content"]["input"] for each in held}


def test_two_spreadsheets_with_the_same_keys_stay_apart(project, admin):
    root = f"/console/projects/{project.key}"
    upload(admin, project, "id,input\n1,Check-in?\n2,Dogs?\n")
    admin.post(f"{root}/new-benchmark", name="Spa", start="upload")
    upload(admin, project, "id,input\n3,Gym?\n", benchmark="main")
    page = upload(admin, project, "id,input\n1,Sauna?\n3,Gym?\n", benchmark="spa")
    assert "/versions?benchmark=spa" in page
    form = form_in(admin.html(f"{root}/cases/edit", key="1"), f"{root}/cases/save")
    assert "Saved for" in admin.post(f"{root}/cases/save", **form | {"input": "Pool?"}).text
    assert frozen_inputs(project, "main") == {"1": "Check-in?", "2": "Dogs?", "3": "Gym?"}
    assert frozen_inputs(project, "spa") == {"1": "Pool?", "3": "Gym?"}


def test_a_gate_that_is_not_frozen_yet_outlasts_another_benchmarks_edit(project, admin):
    project.version(cases(1))
    admin.post(f"/console/projects/{project.key}/new-benchmark", name="Spa", start="write")
    rubric = {"key": "safe", "check": {"type": "contains", "value": "sorry"}}
    project.publish("rubrics", [rubric | {"gate": True}])
    project.publish("rubrics", [rubric], benchmark="spa")
    version = project.api.post(f"{project.path}/benchmarks/main/versions", {})
    held = project.api.all(f"/v1/benchmark-versions/{version['id']}/rubrics")
    assert [each["key"] for each in held if each["gate"]] == ["safe"]


def test_a_key_is_made_from_the_wording_and_a_freeze_is_refused_in_plain_words(project, admin):
    root = f"/console/projects/{project.key}"
    project.publish("cases", [case("k", reference=None)])
    check = {"check": "contains", "check_value_as": "case"}
    for foreign in ("מנומס", "Называет срок в 30 дней", "Вежливо отвечает на SMS"):
        assert "Latin letters" in admin.post(f"{root}/rubrics/new", criterion=foreign, **check).text
    assert ">grosse-42<" in admin.post(f"{root}/policies/new", statement="Größe 42").text
    admin.post(f"{root}/rubrics/new", criterion="States the café's hours, all of them.", **check)
    path = f"{root}/benchmarks/main"
    page = admin.post(path, **form_in(admin.html(path), path)).text
    assert "states-the-cafes-hours-all" in page
    assert "the check looks in reference, and finds nothing" in page
    assert "applies_to" not in page
