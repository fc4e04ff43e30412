"""Policies and Rubrics, listed, edited and tried in the console."""

import re
from html import unescape

import pytest

from app.console import check_form, check_wording
from app.domain.benchmarks.presets import PRESETS
from tests.support.api import SAYS_YES, case, cases
from tests.support.checkouts import Checkout, rubrics_of
from tests.support.console import Visitor, form_in
from tests.support.experts import Contribution
from tests.support.images import data_url, image_part, noise
from tests.support.provider import verdict

NARROWED = {"select": "answer.total", "extract": " A:\n(.*) ", "last": True, "ignore_case": True}
VALUES = [
    *(
        "007",
        7,
        7.0,
        1e100,
        10**30,
        "true",
        True,
        None,
        " no ",
        "\nline\n",
        "a\r\nb",
        "a\0b",
        "[1]",
    ),
    *(["007"], [" no ", "7"], [7, "7"], ["a\nb"], {"b": 1, "a": {"c": "1"}}, "</textarea>&amp;"),
]
ARGUMENTS = {
    "id": "007",
    "n": 7,
    "t": "true",
    "a = b": " x",
    "": [1],
    "in": {"c": None},
    "to": "Oslo",
}
CHECKS = [
    *({"type": "equals", "value": value} for value in VALUES),
    {"type": "equals", "value_from": " reference.a", "match": "any", "negate": True} | NARROWED,
    {"type": "number", "value": "007", "tolerance": 0.1},
    {"type": "contains", "value": [" no ", "007"], "match": "all"},
    {"type": "regex", "pattern": " "},
    {"type": "length", "min": 0, "max": 10**15},
    {"type": "count", "pattern": "a\r\n\\d", "max": 0},
    *({"type": "json_schema", "schema": s} for s in ({"type": "object", "$id": "a"}, False, {})),
    *({"type": "tool_call", "name": "007", "arguments": each} for each in (ARGUMENTS, {})),
    {"type": "tool_call", "value_from": "reference.call", "ignore_case": True},
    {"type": "limit", "metric": "tokens", "max": 1e15},
    *({"type": name} for name in ("exact_match", "token_f1", "edit_similarity", "mrr", "recall")),
    {"type": "rouge", "variant": 2, "value": ["a b", "c"]},
    {"type": "similarity", "provider": "local", "model": "007"},
    {"type": "label", "value": 7},
    {"type": "precision", "k": 5, "value": ["007", "7"]},
    {"type": "ndcg", "value": {"d2": 1, "d1": 3}},
    {"type": "average_precision", "value_from": "reference.ids"},
    {"type": "tool_calls", "value": ["a", {"name": "b", "arguments": {}}], "ordered": True},
    {"type": "python", "code": "\ndef score(case, result):\r\n\treturn 1 \n", "seconds": 0.5},
    {"type": "python", "code": "score = max", "dependencies": ["a>=1", "b"], "memory_mb": 64},
    *({"type": "reported", "range": ends} for ends in ([0, 1], [-5, 5.5])),
]
SCOPES = [
    {},
    {"cases": []},
    {"dimensions": {"z": ["b=c", "a"], "a": []}, "topics": ["y", "x", "y"], "cases": ["c1", "c0"]},
]
RUBRICS = [
    *({"check": check} for check in CHECKS),
    *({"criterion": "Is\r\nkind. ", "applies_to": scope} for scope in SCOPES),
    *({"preset": name} for name in PRESETS),
    {"criterion": " ", "scale": [" ", "\nb\r"], "pass_at": 0.1, "points": -0.3, "gate": True},
    {"check": SAYS_YES["check"], "uses_context": True, "uses_reference": True, "points": 1e-6},
]


class Pages:
    def __init__(self, project, role):
        self.project, self.root = project, f"/console/projects/{project.key}"
        self.visitor = Visitor(project.api.url, project.client(role).token)

    def html(self, path, **query):
        return self.visitor.html(f"{self.root}/{path}", **query)

    def text(self, path, **query):
        return text_of(self.html(path, **query))

    def form(self, path, **query):
        """Open a form now, and return a function that sends it with some entries changed."""
        entries = entries_in(self.html(path, **query))
        return lambda **changes: self.visitor.http.post(
            f"{self.root}/{path}", data=entries | changes
        )

    def post(self, path, **fields):
        return self.visitor.post(f"{self.root}/{path}", **fields)

    def stored(self, key, plural="rubrics"):
        return self.project.api.get(f"{self.project.path}/{plural}/{key}")


def entries_in(page):
    return form_in(page, unescape(re.search('action="([^"]+)" novalidate', page)[1]))


def text_of(page):
    return " ".join(unescape(re.sub("<[^>]+>", " ", getattr(page, "text", page))).split())


@pytest.fixture
def manager(project):
    return Pages(project, "manager")


def test_every_type_of_check_and_every_field_has_words():
    assert check_wording.TYPES.keys() == check_form.MODELS.keys() == {c["type"] for c in CHECKS}
    layout = check_form.layout()
    assert {field.name for field in layout.main + layout.finer} <= check_wording.FIELDS.keys()


def test_opening_and_saving_changes_nothing(project, manager):
    project.publish("rubrics", [rule | {"key": f"r{n}"} for n, rule in enumerate(RUBRICS)])
    for n, rule in enumerate(RUBRICS):
        before = manager.stored(f"r{n}")
        saved = manager.form("rubrics/edit", key=f"r{n}")()
        assert "Nothing was changed" in saved.text, (rule, text_of(saved))
        assert manager.stored(f"r{n}")["digest"] == before["digest"], rule


def test_editing_one_argument_keeps_the_types_of_the_others(project, manager):
    check = {"type": "tool_call", "name": "f", "arguments": ARGUMENTS}
    project.publish("rubrics", [{"key": "r", "check": check}])
    (shown,) = entries_in(manager.html("rubrics/edit", key="r"))["check_arguments"]
    manager.form("rubrics/edit", key="r")(check_arguments=f"{shown}\nzip=0150\ncity = New York")
    expected = ARGUMENTS | {"zip": "0150", "city": "New York"}
    assert manager.stored("r")["check"]["arguments"] == expected


def test_a_rubric_is_added_and_then_frozen(project, manager):
    assert "No Rubrics yet" in manager.html("rubrics")
    manager.form("policies/new")(key="accuracy", statement="Be right.")
    hidden = {"scaled": "true", "scale": ["a", "b"], "pass_at": "1", "check_pattern": "("}
    saved = manager.form("rubrics/new", policy="accuracy")(
        key=" window ", check="contains", check_value="007", note="From the handbook.", **hidden
    )
    assert "Saved. This is in no Version yet" in text_of(saved)
    assert f'href="{manager.root}/versions"' in saved.text
    rubric = manager.stored("window")
    assert (rubric["check"]["value"], rubric["policy"], rubric["scale"]) == (
        "007",
        "accuracy",
        None,
    )
    assert rubric["provenance"]["note"] == "From the handbook."
    assert 'window Contains · Value: "007" accuracy' in manager.text("rubrics")
    assert "window" in manager.text("policies/view", key="accuracy")
    assert manager.form("rubrics/new")(key="window", criterion="Other.").status_code == 422

    project.publish("cases", cases(1))
    project.api.post(f"{project.path}/benchmarks/main/versions", {})
    page = manager.text("rubrics/view", key="window")
    assert ("In Version 1" in page, "no Version yet" in page) == (True, False)


def test_edits_reach_the_next_version_and_the_files(project, manager, tmp_path):
    (files := Checkout(project, tmp_path / "files")).apply()
    manager.form("rubrics/edit", key="right")(points="3")
    manager.form("rubrics/new")(key="code", check="equals", check_value="007")
    frozen = project.api.post(f"{project.path}/benchmarks/main/versions", {})
    held = rubrics_of(project.api, frozen)
    assert (held["right"]["points"], held["code"]["check"]["value"]) == (3, "007")
    files.pull()
    assert "007" in (files.cli.home / "benchmark.yaml").read_text()
    assert files.cli.json("apply")["version"]["id"] == frozen["id"]


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_gives_what_the_api_gives(project, manager, name):
    manager.form("rubrics/new", preset=name)()
    assert project.publish("rubrics", [{"key": name, "preset": name}])["unchanged"] == 1


def test_a_fault_is_placed_at_its_field(manager):
    send = manager.form("rubrics/new")
    listed = {"check": "equals", "check_value_as": "list", "check_value": "a\nb"}
    for field, entries in [
        ("criterion", {}),
        ("scale", {"criterion": "Kind.", "scaled": "true", "scale": ["Only"]}),
        ("points", {"criterion": "Kind.", "points": "nan"}),
        ("check_pattern", {"check": "regex", "check_pattern": "("}),
        ("check_min", {"check": "length"}),
        ("check_value", {"check": "number", "check_value": "many"}),
        ("check_value_path", {"check": "label", "check_value_as": "case", "check_value_path": "["}),
        ("check_match", listed),
        (
            "check_match",
            listed | {"check_value_as": "json", "check_value": "[1]", "check_extract": "a"},
        ),
        ("check_schema", {"check": "json_schema", "check_schema": '{"type": 3}'}),
        ("check_arguments", {"check": "tool_call", "check_name": "f", "check_arguments": "x"}),
        ("more_dimensions", {"criterion": "Kind.", "more_dimensions": "de"}),
    ]:
        refused = send(key="r", **entries)
        assert (refused.status_code, f'data-at="{field}"' in refused.text) == (422, True), field


def test_an_editor_proposes_and_nobody_saves_over_an_unseen_change(project, manager):
    project.version(cases(1))
    editor = Pages(project, "editor")
    late = manager.form("rubrics/edit", key="says-yes")
    proposed = editor.form("rubrics/edit", key="says-yes")(criterion="Agrees.")
    assert "Proposed. Revision 2" in text_of(proposed)
    assert re.search("1 proposal awaits.*Meets says-yes.*A change waits", manager.text("rubrics"))
    assert entries_in(editor.html("rubrics/edit", key="says-yes"))["criterion"] == ["Agrees."]
    assert "Agrees." not in manager.html("rubrics/edit", key="says-yes")
    conflict = late(criterion="Assents.")
    assert conflict.status_code == 409
    assert "Theirs Agrees. Yours Assents." in text_of(conflict)


def test_a_rule_is_retired_and_brought_back(project, manager):
    project.version(cases(1))
    for plural, key in (("rubrics", "says-yes"), ("policies", "quality")):
        first = manager.stored(key, plural)
        assert "It is retired" in manager.post(f"{plural}/retire", id=first["id"]).text
        assert key in manager.text(plural, status="retired")
        manager.post(f"{plural}/bring-back", id=first["id"])
        back = manager.stored(key, plural)
        assert (back["status"], back["digest"]) == ("approved", first["digest"])
        assert "matches" in manager.text(plural, status="retired")
        assert manager.post(f"{plural}/bring-back", id=first["id"]).status_code == 409


def test_no_control_is_shown_to_a_viewer_or_in_an_archived_project(project, manager):
    project.version(cases(1))

    def controls(pages):
        html = pages.html("rubrics") + pages.html("rubrics/view", key="says-yes")
        return set(re.findall(r"rubrics/(new|edit|retire)", html))

    assert controls(manager) == {"new", "edit", "retire"}
    assert controls(Pages(project, "viewer")) == set()
    project.api.patch(project.path, {"archived": True})
    assert controls(manager) == set()


def test_rubrics_are_searched_by_their_own_words(project):
    rubrics = [{"key": "a", "criterion": 'Says "100%" Sure.'}, {"key": "b", "policy": "qual"}]
    project.version(cases(1), [SAYS_YES | rubric for rubric in rubrics])

    def found(**query):
        return [r["key"] for r in project.api.all(f"{project.path}/rubric-search", **query)]

    assert found(q='sure "100%"') == found(q="%") == found(policy="quality") == ["a"]
    assert (found(policy="qual"), found(q="criterion")) == (["b"], [])


def test_the_scope_follows_the_current_cases(project, manager):
    topics = ["account", "account", "refund"]
    project.publish("cases", [case(f"c{n}", facets={"topics": [t]}) for n, t in enumerate(topics)])
    project.publish("policies", [{"key": "p", "statement": "P.", "applies_to": {"cases": ["c0"]}}])
    assert "account 2 Cases" in manager.text("rubrics/new")
    assert "2 of 3 Cases c0" in manager.text("rubrics/scope", topics="account")
    assert "rules out 1 more" in manager.text("rubrics/scope", topics="account", policy="p")
    missed = manager.text("rubrics/scope", more_topics="acount")
    assert "misses the Cases with Topic 'account'" in missed
    assert "no Case called c9" in manager.text("rubrics/scope", named="true", cases="c9")
    project.api.post(f"{project.path}/cases/c0/retire")
    assert "1 of 2 Cases c1" in manager.text("rubrics/scope", topics="account")


def test_a_rules_source_outlives_an_edit(project, manager):
    asked = Contribution(project, [{"type": "checkpoint"}])
    artifact = asked.propose(1, "rubric", "Is kind.")
    asked.finish(1)
    asked.reconcile(artifact, key="kind")
    file = {"file": ("terms.md", b"# Returns\n\nReturns are accepted for 30 days.")}
    project.api.post(f"{project.path}/reference-materials", files=file)
    (block,) = re.findall(r'value="(blk_\w+)"', manager.html("rubrics/blocks", find="return"))
    page = manager.form("rubrics/edit", key="kind", cite=block)().text
    assert manager.stored("kind")["cites"] == [block]
    assert f"/console/contributions/{asked.id}" in page
    assert "accepted for 30 days" in page


def test_a_draft_is_set_against_judgments_and_labels(project, manager):
    (trial,) = project.version(cases(5)).run(["yes", "yes sir", "no sir", "no", OSError()])[
        "trials"
    ]
    marks = {"c000": "fail", "c001": "pass", "c002": "pass"}
    labels = [{"case": key, "rubric": "says-yes", "outcome": mark} for key, mark in marks.items()]
    source = {"made_by": "model", "name": "test"}
    project.api.post(f"/v1/trials/{trial['id']}/labels", {"labels": labels, "source": source})
    draft = {"key": "says-yes", "check": {"type": "contains", "value": "sir"}}

    def tried(rubric=draft, **more):
        request = {"rubric": rubric, "labels": "model", **more}
        return project.api.post(f"/v1/trials/{trial['id']}/rubric-previews", request)

    whole = tried()
    assert (whole["applicable"], whole["pass_to_fail"], whole["fail_to_pass"]) == (4, 1, 1)
    assert [*whole["agreement"].values()] == [2, 0, 0, 1]
    assert [*whole["agreement_before"].values()] == [1, 1, 1, 0]
    assert [item["case_key"] for item in tried(limit=2, case="c003")["items"]] == ["c003", "c000"]
    assert tried(draft | {"applies_to": {"cases": ["c001"]}})["no_longer_applies"] == 3
    assert {item["before"] for item in tried(draft | {"key": "new"})["items"]} == {"not_applicable"}
    unknown = tried(draft | {"check": {"type": "limit", "metric": "cost", "max": 1}})
    assert (unknown["judge_errors"], unknown["pass_to_fail"]) == (4, 0)
    assert not any(unknown["agreement"].values())

    entries = {"check": "contains", "check_value": "sir", "labels": "model", "try": "true"}
    page = text_of(manager.form("rubrics/edit", key="says-yes")(**entries))
    assert (
        "Pass to fail 1 Fail to pass 1 Agrees with labels now 1 of 3 With the draft 3 of 3" in page
    )
    assert manager.stored("says-yes")["number"] == 1


def test_trying_with_the_judge_is_announced_and_kept_within_the_budget(project, manager, provider):
    model = provider.model(lambda call: verdict("Be strict" not in call.prompt))
    project.version(cases(3), [{"key": "kind"}], judge=model.settings()).run(["a", "b", "c"])
    assert "calls a model for each response" in manager.text("rubrics/edit", key="kind")
    send = manager.form("policies/edit", key="quality")
    strict = {"statement": "Be strict.", "try": "true"}
    assert "Pass to fail 2" in text_of(send(limit="2", **strict))
    assert send(limit="101", **strict).status_code == 422
    project.api.put(f"{project.path}/budget", {"calls": 1})
    calls, refused = len(model.calls), send(**strict)
    assert (refused.status_code, len(model.calls)) == (409, calls)
    assert "monthly budget" in refused.text


def test_another_projects_trial_cannot_be_tried(project, api):
    other = type(project)(api)
    (trial,) = other.version(cases(1)).run(["yes"])["trials"]
    draft = {"check": "length", "check_min": "1", "trial": trial["id"], "try": "true"}
    admin = Visitor(api.url, api.token)
    assert admin.post(f"/console/projects/{project.key}/rubrics/new", **draft).status_code == 404


def test_the_report_names_rubrics_that_contradict_each_other(project, manager):
    assert "No Version to report on" in manager.html("rubric-report")
    project.version(cases(2), [SAYS_YES, SAYS_YES | {"key": "against", "points": -1}])
    assert re.search("Contradiction against , says-yes.*2 Cases", manager.text("rubric-report"))


def test_a_judgment_leads_to_whichever_is_at_fault(project, manager):
    version = project.version([case("c000", facets={"topics": ["returns"]})])
    (trial,) = version.run(["no"])["trials"]
    version.run(["yes"])

    def links(pages):
        page = pages.visitor.html(f"/console/versions/{version.id}/cases/c000", runs=trial["id"])
        fold = page.partition("What is at fault?")[2].partition("</details>")[0]
        return {name: unescape(to) for to, name in re.findall('href="([^"]+)">([^<]+)', fold)}

    offered = links(manager)
    opened = {name: manager.visitor.html(to) for name, to in offered.items()}
    form = entries_in(opened["Edit the Rubric and try it here"])
    assert (form["trial"], form["case"]) == ([trial["id"]], ["c000"])
    assert "returns" in opened["Cases of this kind"]
    assert offered.keys() - links(Pages(project, "viewer")).keys() == {
        *("Edit the Rubric and try it here", "Fix the Case", "Add a Case like this")
    }


def test_the_list_says_which_benchmark_a_rule_was_saved_for(project, manager):
    project.version(cases(1))
    assert "Saved for" not in manager.html("rubrics")
    manager.post("rubrics/new", criterion="Is kind.", benchmark="main")
    assert "Saved for main" in manager.html("rubrics")


def test_an_example_with_an_image_reads_as_its_words(project, manager):
    parts = [{"type": "text", "text": "What is this?"}, image_part(data_url(noise()))]
    project.publish("cases", [case("k", content={"input": [{"role": "user", "content": parts}]})])
    assert ">What is this? [image " in manager.html("rubrics/scope")
