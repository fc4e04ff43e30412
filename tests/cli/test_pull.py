"""`trialbook pull` writes others' changes into the files, and disturbs nothing else in them."""

import json

import pytest

from tests.support.api import SAYS_YES, case

pytestmark = pytest.mark.workflows

HEAD = "project: {}\nbenchmark: main\n"
STANDARD = """policies:
- key: quality  # The only one.
  statement: Be right.
rubrics: []
"""
AWKWARD = [
    "007",
    "no",
    "null",
    "4.50",
    "1e3",
    "a: b # c",
    "two\nlines",
    " 'é' \"x\" \\b ",
    "\u2028😀",
    "{[,",
]


def settled(cli):
    """Whether the files and the server agree."""
    cli.within("apply")
    changes = cli.json("apply")["changes"]
    return not any(keys for part in changes.values() for keys in part.values())


def test_the_starter_keeps_its_comments_and_columns(cli, api, project):
    cli.within("init", "--project", project.key)
    cli.within("apply")
    before = {name: (cli.home / name).read_text() for name in ("benchmark.yaml", "cases.csv")}
    fixed = api.get(f"{project.path}/cases/return-cost")
    fixed = {name: fixed[name] for name in ("key", "content", "facets")} | {"reference": "no, free"}
    project.publish("cases", [fixed, case("new", reference="x", facets={"topics": ["gifts"]})])
    api.post(f"{project.path}/cases/delivery-time/retire")
    project.publish("policies", [{"key": "tone", "statement": "Be kind: always."}])
    fact = api.get(f"{project.path}/rubrics/states-the-fact")
    fact = {name: fact[name] for name in ("key", "policy", "criterion", "check")} | {"gate": True}
    kind = {"key": "kind", "policy": "tone", "criterion": "Thanks.", "points": 2}
    project.publish("rubrics", [fact, kind | {"check": {"type": "regex", "pattern": r"\bthank"}}])

    cli.within("pull", "--dry-run")
    assert before == {name: (cli.home / name).read_text() for name in before}
    cli.within("pull")
    assert (cli.home / "cases.csv").read_text() == (
        before["cases.csv"]
        .replace(",free,", ',"no, free",')
        .replace("delivery-time,When will my delivery arrive?,3 working days,delivery\n", "")
        + "new,Question new,x,gifts\n"
    )
    old, new = (
        before["benchmark.yaml"].splitlines(),
        (cli.home / "benchmark.yaml").read_text().splitlines(),
    )
    assert [line for line in old if line not in new] == ["    points: 3"]
    assert "    check: {type: regex, pattern: '\\bthank'}" in new
    assert cli.json("apply")["version"]["rubric_count"] == 3
    assert settled(cli)
    assert cli.json("pull")["files"] == []


@pytest.mark.parametrize("edit", [("Europe", "Norway"), ("password-reset,", "reset,")])
def test_it_never_writes_over_unapplied_edits(cli, project, edit):
    cli.within("init", "--project", project.key)
    cli.within("apply")
    project.publish("cases", [case("new", reference="x")])
    edited = (cli.home / "cases.csv").read_text().replace(*edit)
    cli.write("cases.csv", edited)
    assert "not applied" in cli.refused("pull")
    assert (cli.home / "cases.csv").read_text() == edited
    cli.within("apply")
    cli.within("pull")
    assert (cli.home / "cases.csv").read_text() == f"{edited}new,Question new,x,\n"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        (
            "a.csv",
            'Tickets\r\n\r\nid;question;answer;note\r\na;"Caf\xe9\r\n?";1;mine\r\nb;B;2;',
            "cp1252",
        ),
        ("a.csv", "id\tquestion\tanswer\tnote\na\tA\t1\tmine\nb\tB\t2\t\n", "utf-16"),
        ("a.csv", "id,question,answer,note\na,A,1,mine\nb,B,2,\n", "utf-8-sig"),
        (
            "a.jsonl",
            '{"id":"a","input":"A","answer":1}\n\n{"id":"b","input":"B","note":"mine"}',
            "utf-8",
        ),
        (
            "a.jsonl",
            '{"key":"a","content":{"input":"A"}}\n{"key":"b","content":{"input":"B"},"metadata":{"note":"mine"}}\n',
            "utf-8",
        ),
        ("a.json", '[{"id":"a","input":"A"},{"id":"b","input":"B","note":"mine"}]', "utf-8"),
        (
            None,
            "\n  - key: a\n    input: |\n      A\n\n  # mine\n  - {key: b, input: B}\n",
            "utf-8",
        ),
        (None, "[{key: a, input: A}, {key: b, input: mine}]\n", "utf-8"),
    ],
)
def test_every_form_of_file_reads_back_as_the_server_has_it(cli, project, name, text, encoding):
    if name:
        (cli.home / name).write_bytes(text.encode(encoding))
    cli.write("benchmark.yaml", f"{HEAD.format(project.key)}{STANDARD}cases: {name or text}")
    cli.within("apply")
    key = "a" if name is None or "json" in name else "b"
    added = [case(f"n{n}", content={"input": v}, reference=v) for n, v in enumerate(AWKWARD)]
    project.publish(
        "cases", [case(key, content={"input": "Two\nlines"}, reference="fixed"), *added]
    )
    assert cli.json("pull")["inexact"]["cases"] == []
    assert settled(cli)
    written = (cli.home / (name or "benchmark.yaml")).read_bytes()
    assert "mine" in written.decode("utf-16" if encoding == "utf-16" else "utf-8")


def test_what_a_spreadsheet_cannot_hold_stays_on_the_server(cli, api, project):
    cli.write("benchmark.yaml", f"{HEAD.format(project.key)}{STANDARD}cases: a.csv")
    cli.write("a.csv", "id,question,answer\na,A,1\n")
    cli.within("apply")
    chat = case("chat", content={"input": [{"role": "user", "content": "Hi"}]})
    formula = case("formula", content={"input": "=HYPERLINK(1)"})
    project.publish("cases", [case("b", reference=-2, facets={"topics": ["t"]}), chat, formula])
    assert cli.json("pull")["inexact"]["cases"] == ["b", "chat", "formula"]
    assert (cli.home / "a.csv").read_text() == "id,question,answer\na,A,1\nb,Question b,-2\n"
    cli.write("a.csv", "id,question,answer\na,A,1\nb,Reworded,-2\n")
    assert cli.json("apply")["version"]["case_count"] == 4
    merged = api.get(f"{project.path}/cases/b")
    found = merged["content"]["input"], merged["reference"], merged["facets"]["topics"]
    assert found == ("Reworded", -2, ["t"])


def test_the_brief_the_judge_and_absent_lists_are_written(cli, api, project):
    cases = "cases: [{key: a, input: A}]"
    cli.write("benchmark.yaml", f"{HEAD.format(project.key)}brief: {{file: B.md}}\n{cases}")
    cli.write("B.md", "Old.")
    cli.within("apply")
    api.put(f"{project.path}/brief", {"text": "New.\n"})
    project.publish("topic_groups", [{"key": "2024", "topics": ["1.10"]}])
    project.version([], [{"key": "kind"}], judge={"provider": "local", "model": "4.10"})
    cli.within("pull")
    assert ((cli.home / "B.md").read_text(), settled(cli)) == ("New.\n", True)


def test_an_edit_that_would_reach_an_alias_writes_nothing(cli, project):
    cases = "cases:\n- &first\n  key: a\n  input: A\n- {<<: *first, key: b}\n"
    cli.write("benchmark.yaml", text := HEAD.format(project.key) + cases)
    cli.within("apply")
    project.publish("cases", [case("a")])
    assert "would also change 1 Case (b)" in cli.refused("pull")
    assert (cli.home / "benchmark.yaml").read_text() == text
    assert cli.json("apply")["changes"]["cases"]["kept"] == ["a"]


def test_rows_under_a_name_stay_under_it(cli, project):
    cli.write("benchmark.yaml", HEAD.format(project.key) + STANDARD + "cases: cases.json\n")
    cli.write("cases.json", json.dumps({"cases": [{"key": "a", "input": "One?"}]}, indent=1))
    cli.within("apply")
    project.publish("cases", [case("b")])
    cli.within("pull")
    rows = json.loads((cli.home / "cases.json").read_text())["cases"]
    assert [row["key"] for row in rows] == ["a", "b"]


def test_a_benchmark_file_in_json_stays_json(cli, api, project):
    declared = {"project": project.key, "benchmark": "main", "cases": [case("a")]}
    cli.write("benchmark.yaml", json.dumps(declared, indent=2))
    cli.within("apply")
    project.publish("cases", [case("a", reference="fixed"), case("b")])
    project.publish("policies", [{"key": "quality", "statement": "Be right."}])
    project.publish("rubrics", [SAYS_YES | {"policy": "quality", "criterion": "Says yes."}])
    api.put(f"{project.path}/brief", {"text": "Two\nlines."})
    cli.within("pull")
    pulled = json.loads((cli.home / "benchmark.yaml").read_text())
    assert (pulled["brief"], len(pulled["cases"]), len(pulled["rubrics"])) == ("Two\nlines.", 2, 1)
    assert settled(cli)


def test_a_benchmark_without_files_is_pulled_whole(cli, api, project):
    talk = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    odd = [case(f"k{n}", content={"input": text}, reference=text) for n, text in enumerate(AWKWARD)]
    odd.append(case("talk", content={"input": talk, "case_materials": [1]}, metadata={"n": 2**70}))
    project.version(odd, [SAYS_YES | {"criterion": "a: b\n# c"}])
    api.patch(f"{project.path}/benchmarks/main", {"name": "007"})
    project.publish("cases", [case("late", facets={"topics": ["a"]})])
    project.publish("topic_groups", [{"key": "all", "topics": ["a"]}])
    source = f"{project.key}/main"
    assert len(cli.json("pull", "new", "--from", source)["files"]) == 2
    frozen = api.post(f"{project.path}/benchmarks/main/versions", {})
    applied = cli.json("apply", "new", "--overwrite")
    assert (applied["state"], applied["version"]) == ("unchanged", frozen)
    assert "exists already" in cli.refused("pull", "new", "--from", source)
    assert "PROJECT/BENCHMARK" in cli.refused("pull", "--from", f"{source}@1")
