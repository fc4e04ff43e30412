"""Facets, Stories, the grid of gaps, drafts and Reference Materials, through their forms."""

import json
import re
from html import unescape
from html.parser import HTMLParser

import pytest

from tests.support.api import Project, case
from tests.support.console import Visitor
from tests.support.processes import eventually

LANGUAGE = {
    "key": "language",
    "description": "Two\r\nlines",
    "values": [
        {"value": "en", "description": "\nBritish\r"},
        {"value": "de"},
        {"value": "de-CH", "parent": "de"},
    ],
}
TERMS = b"# Returns\n\nReturn it within 30 days.\n\nPostage is \x1b[32m<b>free</b>\x1b[0m."


class Form(HTMLParser):
    """What a browser sends from the form that guards against unsent entries, left untouched."""

    def __init__(self, html):
        super().__init__()
        self.fields, self._area = {}, None
        form = re.search(r"<form[^>]*data-unsent.*?</form>", html, re.S)[0]
        self.feed(re.sub(r"<(template|noscript)>.*?</\1>", "", form, flags=re.S))

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self._area = given["name"] if tag == "textarea" else None
        if tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.fields.setdefault(given["name"], []).append(given.get("value", ""))

    def handle_data(self, data):
        if self._area:
            self.fields[self._area] = [re.sub(r"\r\n?|\n", "\r\n", data[1:])]
            self._area = None


@pytest.fixture
def root(project):
    return f"/console/projects/{project.key}"


@pytest.fixture
def editor(api, project):
    return Visitor(api.url, project.client("editor").token)


def labelled(key, topic, language):
    return case(key, facets={"topics": [topic], "dimensions": {"language": [language]}})


def cells(html):
    """Each cell's text, by the facets in its link."""
    found = re.findall(r'<td class="heat\d"><a href="[^&"]*&?([^"]*)">(.*?)</a>', html)
    return {unescape(link)[4:]: re.sub("<[^>]+>", "", text) for link, text in found}


def newest(project, path):
    return project.api.get(f"{project.path}/{path}")


def test_the_grid_counts_current_cases_without_a_story_or_a_version(project, editor, root):
    assert "No facets yet" in editor.html(f"{root}/coverage")
    project.publish("dimensions", [LANGUAGE])
    project.publish(
        "cases", [labelled("a", "<i>&", "de-CH"), labelled("b", "<i>&", "en"), case("c")]
    )
    grid = newest(project, "coverage/grid")
    assert [column["value"] for column in grid["columns"]] == ["en", "de", "de-CH"]
    assert grid["items"][0]["values"] == [{"value": "<i>&", "declared": False}]
    assert (grid["case_count"], grid["cases_outside"]) == (3, 1)

    project.api.post(f"{project.path}/cases/b/retire")
    page = editor.html(f"{root}/coverage")
    assert [*cells(page).values()] == ["0 Gap", "1", "1"]
    assert "<i>&" not in page
    german = unescape(re.findall(r'<td class="heat\d"><a href="([^"]*)', page)[1])
    assert "Question a" in editor.html(german)
    assert newest(project, "coverage/cases?dimension=language=de")["total"] == 1
    project.api.refused(422, "GET", f"{project.path}/coverage/grid?rows=scenario")
    project.api.refused(422, "GET", f"{project.path}/coverage?story=launch")


def test_a_benchmark_counts_only_the_cases_of_its_next_version(api, project):
    api.post(f"{project.path}/benchmarks", {"key": "other"})
    project.publish("cases", [labelled("theirs", "billing", "en")], benchmark="other")
    project.publish("cases", [labelled("ours", "returns", "en")])
    api.post(f"{project.path}/benchmarks/main/merges", {"digests": {}})
    assert newest(project, "coverage")["case_count"] == 2
    assert [c["key"] for c in newest(project, "coverage/cases?benchmark=main")["items"]] == ["ours"]


def test_a_case_written_for_a_cell_falls_in_it(project, editor, root):
    project.publish("topic_groups", [{"key": "after-sales", "topics": ["returns", "refunds"]}])
    cell = "cell?topic_group=after-sales&pattern=tricky&dimension=language%3Dde"
    page = editor.html(f"{root}/coverage/{cell}")
    assert "No Case is of this kind" in page
    form = Form(editor.html(unescape(re.search(r'href="([^"]*)">Write a Case', page)[1])))
    editor.post(f"{root}/cases/save", **form.fields | {"input": "Wohin damit?"})
    assert "Wohin damit?" in editor.html(f"{root}/coverage/{cell}")


def test_values_in_use_are_declared_beside_those_that_were(project, editor, root):
    project.publish("dimensions", [LANGUAGE])
    project.publish("cases", [labelled("a", "returns", "fr"), labelled("b", "retruns", "a=b")])
    assert 'value="retruns" checked' in editor.html(f"{root}/facets")
    editor.post(f"{root}/facets/declare", kind="topic", values="returns")
    editor.post(f"{root}/facets/declare", kind="dimension", values=["language=fr", "language=a=b"])
    assert [topic["key"] for topic in newest(project, "topics")["items"]] == ["returns"]
    values = newest(project, "dimensions/language")["values"]
    assert [value["value"] for value in values] == ["en", "de", "de-CH", "fr", "a=b"]
    assert values[2]["parent"] == "de"


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("dimension", LANGUAGE),
        ("dimension", {"key": "many", "values": [{"value": f"v{n}"} for n in range(450)]}),
        ("topic", {"key": "a/b?", "description": " spaced\r\n"}),
        ("topic_group", {"key": "g", "topics": ["z", "a"]}),
        (
            "pattern",
            {
                "key": "p",
                "instructions": "Ask.",
                "examples": ["", "7", {"z": [10**30, None, True, 1.0], "a": "\0\r\n"}, []],
            },
        ),
    ],
)
def test_an_untouched_facet_form_changes_nothing(project, editor, root, kind, content):
    project.publish(f"{kind}s", [content])
    form = Form(editor.html(f"{root}/facets/edit", kind=kind, key=content["key"], part=2))
    assert editor.post(f"{root}/facets/edit", **form.fields).status_code == 200
    assert newest(project, f"{kind.replace('_', '-')}s")["items"][0]["number"] == 1
    assert "Revision 1" in editor.html(f"{root}/facets/history", kind=kind, key=content["key"])


def test_two_edits_of_a_dimension_conflict_and_both_are_shown(project, editor, root):
    project.publish("dimensions", [LANGUAGE])
    path = f"{root}/facets/edit"
    form = Form(editor.html(path, kind="dimension", key="language")).fields
    looped = editor.post(path, **form | {"value1.parent": "de-CH"})
    assert (looped.status_code, "form a loop" in looped.text) == (422, True)

    project.publish(
        "dimensions", [LANGUAGE | {"description": "Theirs", "values": [{"value": "it"}]}]
    )
    form |= {"value0.remove": "true", "values": "fr\nde"}
    conflict = editor.post(path, **form)
    assert conflict.status_code == 409
    assert ">it<" in conflict.text
    assert "de\nde-CH (within de)\nfr" in conflict.text
    editor.post(path, **form, seen_again="2")
    saved = newest(project, "dimensions/language")
    assert (saved["description"], [v["value"] for v in saved["values"]]) == (
        "Theirs",
        ["de", "de-CH", "fr"],
    )
    editor.post(f"{root}/facets/retire", kind="dimension", based_on=saved["id"])
    assert newest(project, "dimensions/language")["status"] == "retired"


def test_a_story_is_written_in_a_form_and_its_gaps_are_the_grid(project, editor, root):
    project.publish("dimensions", [LANGUAGE])
    project.publish("cases", [labelled("a", "returns", "en"), labelled("b", "billing", "en")])
    path, stored = f"{root}/stories/edit", "benchmarks/main/coverage-stories/launch"
    card = {"min_cases": "2", "min_share": "7", "for_each": ["topic", "dimension:language"]}
    form = Form(editor.html(path)).fields | {f"requirement0.{k}": v for k, v in card.items()}
    refused = editor.post(path, **form | {"key": "launch"})
    assert (refused.status_code, "Declare some under Facets" in refused.text) == (422, True)

    form |= {"key": "launch", "requirement0.where.topic": "returns"}
    assert "At least 2 Cases and 7% of all Cases for each Topic" in editor.post(path, **form).text
    assert newest(project, stored)["requirements"][0]["min_share"] == 0.07
    assert cells(editor.html(f"{root}/coverage")) == {
        f"dimension=language%3D{language}&topic=returns": text
        for language, text in {"en": "1 Add 1", "de": "0 Add 2", "de-CH": "0 Add 2"}.items()
    }

    form = Form(editor.html(path, key="launch")).fields
    form["requirement0.for_each"].reverse()
    editor.post(path, **form)
    assert newest(project, stored)["number"] == 1
    editor.post(path, **form | {"description": "First"})
    conflict = editor.post(path, **form | {"description": "Second"})
    assert (conflict.status_code, "First" in conflict.text) == (409, True)
    editor.post(f"{root}/stories/retire", benchmark="main", based_on=newest(project, stored)["id"])
    assert "Retired" in editor.html(f"{root}/stories")
    assert "First" in editor.html(f"{root}/stories/history", benchmark="main", key="launch")


def test_a_draft_is_edited_and_adopted_and_closes_its_gap_at_once(project, provider, editor, root):
    def writes(call):
        chat = [{"role": "user", "content": f"Question {call.number}"}]
        return json.dumps({"input": chat, "reference": {"days": 30, "free": True}})

    project.publish("topics", [{"key": "returns"}])
    assert [*cells(editor.html(f"{root}/coverage")).values()] == ["0 Gap"]
    assert 'value="everyday"' in editor.html(f"{root}/case-drafts/new", topic="returns")
    asking = {"topic": "returns", "count": 3, "key": "everyday", "recipe_text": "Ask."}
    started = editor.post(f"{root}/case-drafts/new", **asking, **provider.model(writes).settings())
    path = started.url.path
    stored = path.replace("/console/case-drafts", "/v1/case-draftings")
    eventually(lambda: project.api.get(stored)["outcome"])
    first, second, third = (draft["id"] for draft in project.api.get(stored)["drafts"])
    assert "3 of 3" in editor.html(f"{root}/case-drafts")

    form = Form(editor.html(f"{path}/drafts/{first}")).fields
    edits = {"key": "mine", "input.0.1": "Better", "reference.0": "14"}
    assert "Better" in editor.post(f"{path}/drafts/{first}", **form | edits).text
    mine = newest(project, "cases/mine")
    assert mine["content"] == {"input": [{"role": "user", "content": "Better"}]}
    assert mine["reference"] == {"days": 14, "free": True}
    editor.post(f"{path}/adopt", drafts=second)
    assert "Every draft is decided" in editor.post(f"{path}/discard", drafts=third).text
    assert [*cells(editor.html(f"{root}/coverage", rows="topic")).values()] == ["2"]


def test_a_failed_drafting_says_why_and_offers_another_try(project, provider, editor, root):
    model = provider.model(lambda call: "I would rather not.")
    asking = {"dimension": "language=de", "count": 1, "key": "plain", "recipe_text": "Ask."}
    path = editor.post(f"{root}/case-drafts/new", **asking, **model.settings()).url.path
    eventually(lambda: "data-live" not in editor.html(path))
    page = editor.html(path)
    assert "0 of 1 Cases were drafted" in page
    assert ">Adopt<" not in page
    again = editor.html(unescape(re.search(r'href="([^"]*)">Draft again', page)[1]))
    assert 'value="language=de"' in again
    assert f'value="{model.name}"' in again


@pytest.mark.workflows
def test_without_a_provider_a_gap_is_filled_by_hand(start, new_store):
    api = start("serve", **new_store()).ready().admin
    root = f"/console/projects/{Project(api).key}"
    page = Visitor(api.url, api.token).html(f"{root}/case-drafts/new", topic="returns")
    assert "No model is set up" in page
    assert f"{root}/cases/new?topic=returns" in page


def test_a_file_gets_a_name_and_replaces_no_other_unasked(project, editor, root):
    def upload(name, **fields):
        return editor.post(f"{root}/reference-materials", files={"file": (name, TERMS)}, **fields)

    for _ in range(2):
        assert upload("Rückgabe AGB (1).md").url.path.endswith("/ruckgabe-agb-1")
    assert "makes no key" in upload("返品.md").text

    refused = upload("ruckgabe-agb-1.txt")
    assert (refused.status_code, "Rückgabe AGB (1).md" in refused.text) == (422, True)
    assert newest(project, "reference-materials/ruckgabe-agb-1")["generation"] == 1
    upload("ruckgabe-agb-1.txt", key="ruckgabe-agb-1")
    assert newest(project, "reference-materials/ruckgabe-agb-1")["generation"] == 2


def test_the_chosen_benchmark_follows_from_stories_to_gaps(api, project, editor, root):
    api.post(f"{project.path}/benchmarks", {"key": "other"})
    page = editor.html(f"{root}/stories", benchmark="other")
    assert f'href="{root}/coverage?benchmark=other">Gaps' in page
    assert "/stories?benchmark=other" in editor.html(f"{root}/facets", benchmark="other")


def test_a_material_is_uploaded_found_cited_and_retired(api, project, editor, root):
    path = f"{root}/reference-materials"
    refused = editor.post(path, files={"file": ("terms.docx", b"PK")})
    assert (refused.status_code, "Export it as a PDF" in refused.text) == (422, True)
    filler = b"\n\nFiller." * 150
    page = editor.post(path, files={"file": ("terms.md", TERMS + filler + b"\n\nKettles.")}).text
    assert "Postage is &lt;b&gt;free" in page
    (block,) = re.findall(r'<li id="(blk_\w+)"', editor.html(path, q="kettle"))
    assert f'id="{block}"' in editor.html(f"{path}/blocks/{block}")

    project.publish("rubrics", [{"key": "window", "criterion": "Right.", "cites": [block]}])
    choices = unescape(editor.html(f"{path}/blocks/{block}/cite"))
    assert f"/rubrics/new?cite={block}" in choices
    assert f"/rubrics/edit?key=window&cite={block}" in choices
    assert "rubrics/view?key=window" in editor.html(f"{path}/blocks/{block}")
    assert f"{path}/blocks/{block}" in editor.html(f"{root}/rubrics/view", key="window")
    assert f'value="{block}" checked' in editor.html(f"{root}/rubrics/new", cite=block)
    newer = editor.post(path, files={"file": ("terms.md", TERMS)})
    assert "still cite an earlier generation" in newer.text
    (citation,) = newest(project, "reference-citations")["items"]
    assert (citation["rubric"], citation["current"]) == ("window", False)
    editor.post(f"{path}/terms/retire")
    assert "No passage has" in editor.html(path, q="return")


@pytest.mark.parametrize("who", ["a viewer", "anyone in an archived Project"])
def test_no_control_is_shown_to_one_who_cannot_use_it(api, project, root, who):
    project.publish("dimensions", [LANGUAGE])
    project.publish("cases", [labelled("a", "returns", "en")])
    api.post(f"{project.path}/reference-materials", files={"file": ("terms.md", TERMS)})
    visitor = Visitor(api.url, project.client("viewer" if who == "a viewer" else "manager").token)
    if who != "a viewer":
        api.patch(project.path, {"archived": True})
    pages = "coverage coverage/cell facets facets?kind=dimension stories case-drafts"
    for page in [*pages.split(), "reference-materials", "reference-materials/terms"]:
        main = visitor.html(f"{root}/{page}").partition("<main")[2]
        assert not re.search(r'method="post"|/(edit|new|cite)\b', main), page
