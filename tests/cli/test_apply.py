"""`trialbook init` and `apply`."""

import sys

import pytest

from tests.support.api import new_key
from tests.support.cli import Cli

HEAD = "project: {}\nbenchmark: main\npolicies: [{{key: quality, statement: Be right.}}]\n"


def rubrics(**values):
    return "rubrics:\n" + "".join(
        f"- {{key: {key}, policy: quality, criterion: Says it, "
        f"check: {{type: contains, value: {value}}}}}\n"
        for key, value in values.items()
    )


def changes(report):
    return {
        (kind, change): keys
        for kind, found in report["changes"].items()
        for change, keys in found.items()
        if keys
    }


def test_the_starter_goes_from_nothing_to_a_gate(cli, api):
    key = f"p{new_key()[:12]}"
    cli.within("init", key)
    assert "exists already" in cli.refused("init", key)
    assert cli.json("apply", key, "--dry-run")["state"] == "would_change"
    api.refused(404, "GET", f"/v1/projects/{key}")
    assert cli.json("apply", key)["name"] == f"{key}/main@1"
    for again in (cli.json("apply", key), cli.json("apply", key, "--dry-run")):
        assert (again["state"], again["name"], changes(again)) == ("unchanged", f"{key}/main@1", {})
    program = sys.executable, f"{key}/assistant.py"
    run = cli.json("run", f"{key}/main", "--candidate", "assistant", "--", *program)
    assert run["summary"]["score"] == pytest.approx(0.85)
    cli.within("gate", "assistant", "--in", f"{key}/main", "--min-score", "0.8")


def test_what_leaves_the_file_leaves_the_next_version(cli, project):
    head = HEAD.format(project.key)
    cases = "cases: [{key: a, input: A}, {key: b, input: B}]\n"
    cli.write("benchmark.yaml", head + cases + rubrics(one="x", two="y"))
    cli.within("apply")
    cli.write("benchmark.yaml", head + "cases: [{key: a, input: A2}]\n" + rubrics(one="x"))
    expected = {
        ("cases", "changed"): ["a"],
        ("cases", "removed"): ["b"],
        ("rubrics", "removed"): ["two"],
    }
    assert changes(cli.json("apply", "--dry-run")) == expected
    report = cli.json("apply")
    assert changes(report) == expected
    assert [report["version"][n] for n in ("number", "case_count", "rubric_count")] == [2, 1, 1]


def test_yaml_keeps_text_as_it_was_typed(cli, project):
    cases = """cases:
- &first {key: 007, input: no, reference: 2024-01-05, facets: {topics: [1.10, true]}}
- {<<: *first, key: 17, input: 12:30, reference: 42}
topic_groups: [{key: 2024, topics: [1.10]}]
judge: {provider: local, model: 4.10}
"""
    cli.write("benchmark.yaml", HEAD.format(project.key) + cases + rubrics(price="4.50"))
    assert cli.json("apply")["version"]["judge"]["model"] == "4.10"
    stored = project.api.all(f"{project.path}/cases")
    assert [(c["key"], c["content"]["input"], c["reference"]) for c in stored] == [
        ("007", "no", "2024-01-05"),
        ("17", "12:30", 42),
    ]
    assert stored[1]["facets"]["topics"] == ["1.10", "true"]
    assert project.api.get(f"{project.path}/rubrics/price")["check"]["value"] == "4.50"
    assert cli.json("apply", "--dry-run")["state"] == "unchanged"


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("cases: a.csv\ncases: b.csv", "line 5: `cases` is given twice"),
        ("cases: absent.csv", "absent.csv: No such file"),
        ("cases: [{key: a, input: A, refrence: 1}]", "line 4: cases[0].refrence: There is no"),
        ("cases:\n- {key: a, input: A}\n- {key: a, input: B}", "line 6: The key 'a' is at"),
        ('cases: [{key: a, input: "\\bword"}]', "single quotes"),
        ("cases: &loop [*loop]", "contain itself"),
        ("cases: " + "[" * 200 + "]" * 200, "levels of nesting"),
        ("cases: a: b", "line 4: This is not valid YAML"),
        (
            "cases: [{key: a, input: A}]\nrubrics: [{key: r, policy: quality, criterion: c}]",
            "judge",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_located_and_nothing_is_stored(cli, project, rest, expected):
    cli.write("benchmark.yaml", HEAD.format(project.key) + rest)
    assert expected in cli.refused("apply")
    assert project.api.all(f"{project.path}/policies") == []


def test_an_editors_rubrics_make_no_version_until_they_are_approved(cli, project, tmp_path):
    editor, rest = (
        Cli(tmp_path, project.api.url, project.client("editor").token),
        "cases: [{key: a, input: A}]\n",
    )
    cli.write("benchmark.yaml", HEAD.format("elsewhere") + rest + rubrics(one="x"))
    assert "only an admin" in editor.refused("apply")
    cli.write("benchmark.yaml", HEAD.format(project.key) + rest + rubrics(one="x"))
    cli.within("apply")
    cli.write("benchmark.yaml", HEAD.format(project.key) + rest + rubrics(one="y"))
    report = editor.json("apply", code=3)
    assert (report["version"], changes(report)) == (None, {("rubrics", "proposed"): ["one"]})
    project.api.post(f"{project.path}/rubrics/one/approve")
    assert editor.json("apply")["version"]["number"] == 2


ACCOUNT = "cases: [{key: a, input: A, facets: {topics: [account]}}]\n"


def gate_for(topic):
    return (
        "- {key: guard, policy: quality, criterion: Is safe, gate: true, "
        f"applies_to: {{topics: [{topic}]}}, check: {{type: length, min: 1}}}}\n"
    )


def test_a_gate_rubrics_near_miss_is_located_and_nothing_is_stored(cli, project):
    rest = HEAD.format(project.key) + ACCOUNT + rubrics(one="x")
    cli.write("benchmark.yaml", rest + gate_for("Account"))
    for options in (["--dry-run"], []):
        said = " ".join(cli.refused("apply", *options).split())
        assert "line 7: The gate Rubric 'guard' applies to Topic 'Account'" in said
        assert "Topic 'account'" in said
    assert project.api.all(f"{project.path}/rubrics") == []
    cli.write("benchmark.yaml", rest + gate_for("shipping"))
    assert "apply to no Case" in cli.within("apply").stderr


def test_an_editor_is_told_that_dropping_a_gate_rubric_takes_a_manager(cli, project, tmp_path):
    editor = Cli(tmp_path, project.api.url, project.client("editor").token)
    rest = HEAD.format(project.key) + ACCOUNT + rubrics(one="x")
    cli.write("benchmark.yaml", rest + gate_for("account"))
    cli.within("apply")
    assert editor.json("apply")["state"] == "unchanged"
    cli.write("benchmark.yaml", rest)
    for options in (["--dry-run"], []):
        said = " ".join(editor.refused("apply", *options).split())
        assert f"{project.key}/main@1 takes the manager role: 'guard' is left out" in said
    assert cli.json("apply", "--dry-run")["state"] == "would_change"
    assert cli.json("apply")["version"]["rubric_count"] == 1
