import base64
import json
import re

import pytest

from tests.support.api import case, cases
from tests.support.cli import Cli
from tests.support.console import Visitor, form_in
from tests.support.images import asking, data_url, image_part, noise

IMAGE = data_url(noise())
VALUES = [
    "\nLine\r\nbreaks\rand a \0, </textarea> & spaces ",
    f"Look at {IMAGE} closely.",
    IMAGE,
    10**30,
    True,
    "",
    [],
    {},
    {"b": [1.0, None, "2"], "a": {"type": "text", "deep": [False, IMAGE]}},
    asking(image_part(IMAGE)),
    {"messages": [{"role": "developer", "content": None, "tool_calls": [{"id": 7}]}]},
    [str(number) for number in range(100)],
    "long " * 30_000,
]
CHAT = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi", "name": "a"}]


class Editor(Visitor):
    def __init__(self, project, role="editor"):
        super().__init__(project.api.url, project.client(role).token)
        self.project, self.path = project, f"/console/projects/{project.key}/cases"

    def open(self, page, **query):
        return form_in(self.html(f"{self.path}/{page}", **query), f"{self.path}/save")

    def save(self, form, changes):
        return self.http.post(f"{self.path}/save", data=form | changes)

    def edit(self, key, changes, **query):
        answer = self.save(self.open("edit", key=key, **query), changes)
        assert answer.status_code == 200, answer.text
        return self.stored(key)

    def stored(self, key):
        return self.project.api.get(f"{self.project.path}/cases/{key}")

    def listed(self, **query):
        return re.findall(r"<bdi>([^<]+)</bdi></a></th>", self.html(self.path, **query))


@pytest.fixture
def editor(project):
    return Editor(project)


@pytest.mark.parametrize("as_json", [False, True])
def test_a_form_that_is_left_alone_changes_nothing(project, editor, as_json):
    facets = {"dimensions": {"z": ["b", "a"], "e": []}, "topics": ["y", "y"], "patterns": ["p"]}
    for value in VALUES:
        content = {"input": value, "case_materials": value}
        whole = {"content": content, "reference": value, "metadata": {"m": value}}
        project.publish(
            "cases", [{"key": "k", "facets": facets, "world_instance_ref": "w"} | whole]
        )
        before = editor.stored("k")
        assert editor.edit("k", {}, as_json=as_json)["id"] == before["id"], value


def test_an_edit_changes_what_was_touched_and_keeps_types_and_images(project, editor):
    reference = {"days": 30, "big": 10**30, "open": True}
    content = {"input": f"See {IMAGE}", "case_materials": ["one\r\n", IMAGE, "two"]}
    project.publish("cases", [{"key": "k", "content": content, "reference": reference}])
    (text,) = editor.open("edit", key="k")["input"]
    assert re.fullmatch(r"See \[image \w{12}\]", text)
    changes = {"input": f"{text} now", "reference.0": "60", "reference.2": "never"}
    changes |= {"remove": "case_materials.2", "more_dimensions": "language: de"}
    saved = editor.edit("k", changes | {"metadata.new_label": "by", "metadata.new": "me"})
    assert saved["content"] == {"input": f"See {IMAGE} now", "case_materials": ["one\r\n", IMAGE]}
    assert json.dumps(saved["reference"]) == json.dumps(reference | {"days": 60, "open": "never"})
    assert (saved["metadata"], saved["facets"]["dimensions"]) == (
        {"by": "me"},
        {"language": ["de"]},
    )


def test_a_conversation_is_edited_turn_by_turn(project, editor):
    project.publish("cases", [{"key": "k", "content": {"input": {"messages": CHAT}}}])
    more = {"input.new_label": ["user", "assistant"], "input.new": ["Bye", " "]}
    saved = editor.edit("k", more | {"input.1.1": "Hey", "remove": "input.0"})
    turns = [CHAT[1] | {"content": "Hey"}, {"role": "user", "content": "Bye"}]
    assert saved["content"]["input"] == {"messages": turns}


def test_a_new_case_is_prefilled_and_a_fault_stores_nothing(project, editor):
    form = editor.open("new", topic="returns", dimension="language:de")
    assert editor.save(form, {"key": "new"}).status_code == 422
    assert editor.save(form, {"input": "Hello", "more_dimensions": "de"}).status_code == 422
    more = {"key": "new", "input": "Hello", "input.new_label": "assistant", "input.new": "Hi"}
    assert "in no Version yet" in editor.save(form, more).text
    saved = editor.stored("new")
    assert saved["content"] == {"input": [CHAT[0], {"role": "assistant", "content": "Hi"}]}
    assert saved["facets"]["dimensions"] == {"language": ["de"]}
    assert "exists already" in editor.save(form, {"key": "new", "input": "Other"}).text
    assert editor.save(editor.open("new", as_json=True), {"input": "{"}).status_code == 422
    assert editor.listed() == ["new"]


def test_a_conflict_shows_both_texts_and_keeps_what_only_they_changed(project, editor):
    project.publish("cases", [case("k", reference="old")])
    form = editor.open("edit", key="k")
    theirs = case("k", reference="theirs", facets={"topics": ["kept"]})
    theirs["content"]["case_materials"] = "Kept too"
    project.publish("cases", [theirs])
    refused = editor.save(form, {"reference": "mine", "input": "Mine", "more_scenarios": "own"})
    assert refused.status_code == 409
    assert all(f">{text}</div>" in refused.text for text in ("theirs", "mine", "Kept too"))
    assert editor.stored("k")["reference"] == "theirs"

    again = form_in(refused.text, f"{editor.path}/save")
    assert editor.save(again, {"seen_again": "2"}).status_code == 200
    saved = editor.stored("k")
    assert saved["content"] == {"input": "Mine", "case_materials": "Kept too"}
    assert (saved["facets"]["topics"], saved["facets"]["scenarios"]) == (["kept"], ["own"])
    assert "<del>theirs</del>" in editor.html(f"{editor.path}/view", key="k", limit=1)
    assert editor.save(again, {"seen_again": "2", "reference": "late"}).status_code == 409


def test_a_case_is_retired_and_brought_back(project, editor):
    project.publish("cases", cases(2))
    form, shown = editor.open("edit", key="c000"), editor.stored("c000")["id"]
    assert "Bring back" in editor.post(f"{editor.path}/retire", case_id=shown).text
    assert (editor.listed(), editor.listed(retired=True)) == (["c001"], ["c000"])
    assert "Saving brings it back" in editor.save(form, {"reference": "x"}).text
    editor.post(f"{editor.path}/bring-back", case_id=shown)
    assert (editor.listed(), editor.listed(retired=True)) == (["c000", "c001"], [])
    assert editor.post(f"{editor.path}/retire", case_id=shown).status_code == 409


def test_an_image_is_attached_and_shown(project, editor):
    project.publish("cases", [{"key": "k", "content": {"input": "What is this?"}}])

    def attach(content, to):
        fields = {"case_id": editor.stored("k")["id"], "to": to}
        return editor.post(f"{editor.path}/attach", files={"file": ("a.png", content)}, **fields)

    assert "not a PNG" in attach(b"words", "input").text
    for to in ("input", "case_materials"):
        assert f'<img src="{IMAGE}"' in attach(base64.b64decode(noise()), to).text
    content = editor.stored("k")["content"]
    assert content == {"input": asking(image_part(IMAGE)), "case_materials": IMAGE}


def test_the_ticked_cases_or_all_that_match_are_labelled(project, editor):
    version = project.version(cases(12))
    path = f"{editor.path}/label"
    form = form_in(editor.html(editor.path, q="c01"), path) | {"change": "add", "value": "de"}
    assert "Tick some Cases" in editor.http.post(path, data=form).text
    editor.http.post(path, data=form | {"cases": ["c010"]})
    done = editor.http.post(path, data=form | {"scope": "matching", "facet": "=language"})
    assert "2 Cases were updated" in done.text
    assert editor.listed(topic="de") == ["c010"]
    assert editor.listed(dimension="language:de") == ["c010", "c011"]
    assert editor.listed(topic="de", version_id=version.id) == []
    assert editor.listed(q="C003", version_id=version.id) == ["c003"]


def test_a_result_leads_to_a_fixed_reference_and_a_variation(project, editor):
    version = project.version([case("c000", reference="old", metadata={"n": 1})])
    run = version.run([{"days": 10**30}])
    page = editor.html(f"/console/versions/{version.id}/cases/c000", runs=run["id"])
    (trial,) = re.findall(r"reference_from=(\w+)", page)
    saved = editor.edit("c000", {}, reference_from=trial, version_id=version.id)
    assert saved["reference"] == {"days": 10**30}
    editor.save(editor.open("new", version_id=version.id, **{"from": "c000"}), {"input": "Other"})
    varied = editor.stored("c000-variation")
    assert (varied["reference"], varied["metadata"]) == ("old", {"n": 1})


def test_labels_that_look_alike_are_pointed_out_after_a_change(project, editor):
    labels = [("Returns", "de"), ("Returns", "DE"), ("returns", "da"), ("billing", "da")]
    facets = [{"topics": [topic], "dimensions": {"lang": [lang]}} for topic, lang in labels]
    project.publish("cases", [case(f"k{n}", facets=each) for n, each in enumerate(facets)])
    assert "look alike" not in editor.html(editor.path)
    notice = editor.html(editor.path, created=4).split("look alike")[1].split("</ul>")[0]
    assert re.findall(r'\?(\S+)"><bdi>\S+ \((\d)\)', notice) == [
        ("topic=Returns", "2"),
        ("topic=returns", "1"),
        ("dimension=lang%3DDE", "1"),
        ("dimension=lang%3Dde", "1"),
    ]


def test_a_variation_says_when_its_original_has_been_changed_since(project, editor):
    version = project.version([case("c000", reference="wrong")])
    copying = {"version_id": version.id, "from": "c000"}
    assert "changed since" not in editor.html(f"{editor.path}/new", **copying)
    project.publish("cases", [case("c000", reference="right")])
    page = editor.html(f"{editor.path}/new", **copying)
    link = re.search(r'href="([^"]+)">Copy it as it is now', page)[1].replace("&amp;", "&")
    assert "right</textarea>" in editor.html(link)


def test_a_reference_keeps_the_fields_that_the_other_cases_have(project, editor):
    reference = {"answer": "Soon", "days": 3, "sources": ["a"], "aside": "x"}
    run = project.version([case("c000", reference=reference)]).run(["Tomorrow"])
    form = editor.open("new", benchmark="main")
    assert form["reference.new_label"] == [*reference]
    editor.save(form, {"key": "k", "input": "When?", "reference.new": ["007", "30", "b\r\nc", ""]})
    assert editor.stored("k")["reference"] == {"answer": "007", "days": 30, "sources": ["b", "c"]}
    editor.save(form, {"key": "none", "input": "When?"})
    assert editor.stored("none")["reference"] is None

    offer = {"reference_from": run["trials"][0]["id"]}
    assert editor.edit("c000", {}, **offer)["reference"] == reference
    saved = editor.edit("c000", {}, reference_field="answer", **offer)
    assert saved["reference"] == reference | {"answer": "Tomorrow"}


def test_no_control_is_shown_to_a_viewer_or_in_an_archived_project(project, editor):
    version = project.version(cases(1))
    version.run(["yes"])
    pages = [editor.path, f"{editor.path}/view?key=c000", f"/console/projects/{project.key}"]
    pages.append(f"/console/versions/{version.id}/cases/c000")

    def controls(visitor):
        found = r"/cases/(?:new|edit|label|retire|attach)|case-imports|new-benchmark"
        return [bool(re.search(found, visitor.html(page))) for page in pages]

    assert controls(editor) == [True] * 4
    assert controls(Editor(project, "viewer")) == [False] * 4
    project.api.patch(project.path, {"archived": True})
    assert controls(editor) == [False] * 4


def test_edits_reach_a_benchmark_that_is_kept_in_files(project, editor, tmp_path):
    cli = Cli(tmp_path, project.api.url, project.api.token)
    for name, answer in (("main", "one"), ("other", "two")):
        cli.write(f"{name}.csv", f"key,input,reference\nown,Why?,{answer}\n{name},How?,so\n")
        rubrics = "[{key: has, check: {type: contains, value: a}}]"
        text = f"project: {project.key}\nbenchmark: {name}\ncases: {name}.csv\nrubrics: {rubrics}"
        cli.within("apply", cli.write(f"{name}.yaml", text))
    version = project.api.get(f"{project.path}/benchmarks/main/versions/latest")["id"]
    assert editor.open("edit", key="own", version_id=version)["reference"] == ["one"]
    editor.edit("own", {"reference": "fixed"}, version_id=version)
    editor.save(editor.open("new", benchmark="main"), {"key": "added", "input": "Who?"})

    cli.write("main.csv", "key,input,reference\nown,Why?,one\n")
    cli.within("apply", "main.yaml")
    assert "<code>main</code> leaves this" in editor.html(f"{editor.path}/view", key="main")
    editor.post(f"{editor.path}/bring-back", case_id=editor.stored("main")["id"], benchmark="main")
    for name in ("main", "other"):
        cli.within("pull", f"{name}.yaml")
    rows = {
        name: set((tmp_path / f"{name}.csv").read_text().split()[1:]) for name in ("main", "other")
    }
    assert rows == {
        "main": {"own,Why?,fixed", "added,Who?,", "main,How?,so"},
        "other": {"own,Why?,two", "other,How?,so"},
    }
