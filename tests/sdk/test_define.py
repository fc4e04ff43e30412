import subprocess
import sys

import pytest

from tests.support.api import SAYS_YES, case, new_key
from trialbook import MergeConflict, Refused, TrialbookError


def cases(*keys, **references):
    return [{"key": k, "input": f"Question {k}", "reference": references.get(k)} for k in keys]


@pytest.fixture
def define(book, project, home):
    def define(cases, rubrics=(SAYS_YES,), **options):
        options = {"lock": home / "shop.trialbook.lock"} | options
        return book.define(f"{project.key}/main", cases=cases, rubrics=rubrics, **options)

    return define


def test_a_definition_makes_a_version_only_when_it_changes(define, project, capsys):
    options = {"brief": "A shop.", "policies": [{"key": "tone", "statement": "Be kind."}]}
    rubrics = [SAYS_YES | {"policy": "tone", "points": 1}]
    assert define(cases("a", "b"), rubrics, dry_run=True, **options).state == "would_change"
    first = define(cases("a", "b"), rubrics, **options)
    assert (first.state, first.version) == ("created", f"{project.key}/main@1")
    assert define(iter(cases("a", "b")), rubrics, **options).state == "unchanged"
    assert define(cases("a"), rubrics, **options).changes == {"cases": {"removed": ["b"]}}
    assert "Cases removed, since the definition no longer has them: b." in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"lock": False}])
def test_a_definition_never_undoes_anothers_change(define, book, api, project, options):
    define(cases("a", "b"), **options)
    expert = project.client("editor")
    expert.post(f"{project.path}/cases", {"cases": [case("a", reference="theirs")]})
    book.add_case(f"{project.key}/main", key="ticket", input="Why?")
    kept = define(cases("a", "b"), **options).changes["cases"]["kept"]
    assert sorted(kept) == ["a", "ticket"]
    with pytest.raises(MergeConflict, match=r'(?s)cases\[0\].*by token:editor.*theirs: "theirs"'):
        define(cases("a", "b", a="ours"), **options)
    assert api.get(f"{project.path}/cases/a")["reference"] == "theirs"
    define(cases("a", "b", a="ours"), overwrite="conflicts", **options)
    assert api.get(f"{project.path}/cases/a")["reference"] == "ours"


def test_a_whole_number_is_a_key(define, book, project):
    define([{"key": 1, "input": "Why?"}])
    version = book.add_case(f"{project.key}/main", key=2, input="How?")
    run = book.submit(version, {1: "yes", "2": "no"}, candidate="a")
    assert [failure.key for failure in run.failures()] == ["2"]
    with pytest.raises(TrialbookError, match="such as '2'"):
        book.submit(version, {1: "yes"}, candidate="a")
    with pytest.raises(TrialbookError, match="two responses"):
        book.submit(version, {1: "yes", "1": "no"}, candidate="a")
    with pytest.raises(Refused, match="key: Input should be a valid string"):
        define([{"key": True, "input": "Why?"}])


def test_a_file_of_cases_is_merged_too(define, api, project, home):
    (home / "cases.csv").write_text("id,Asked\na,Question a\n")
    define("cases.csv", input_column="Asked")
    project.client("editor").post(f"{project.path}/cases", {"cases": [case("a", reference="x")]})
    assert define(home / "cases.csv", input_column="Asked").changes == {"cases": {"kept": ["a"]}}
    assert api.get(f"{project.path}/cases/a")["reference"] == "x"


def test_rubrics_in_a_files_cells_are_defined_with_it(define, book, home):
    (home / "tests.csv").write_text("id,input,__expected\na,Why?,contains: because\n")
    version = define("tests.csv", []).version
    assert book.submit(version, {"a": "because"}, candidate="a").summary.score == 1


def test_a_fault_is_located_and_nothing_is_stored(define, api, project):
    with pytest.raises(Refused, match=r"cases\[1\]: refrence") as refusal:
        define([*cases("a"), {"key": "b", "input": "?", "refrence": 1}])
    assert refusal.value.causes[0]["code"] == "extra_forbidden"
    for given, rubrics, message in [
        (cases("a", "a"), [SAYS_YES], r"cases\[1\]: The key 'a' is at cases\[0\] too"),
        ([], [SAYS_YES], "`cases` is empty"),
        (cases("a"), [{"key": "kind", "criterion": "Is kind."}], "set a `judge`"),
        (cases("a"), [SAYS_YES | {"policy": "tone"}], "Add that to `policies`"),
    ]:
        with pytest.raises(TrialbookError, match=message):
            define(given, rubrics)
    assert api.all(f"{project.path}/cases") == []


def test_an_old_copy_of_a_script_does_not_undo_a_newer_one(home):
    name = f"p{new_key()}"
    script = f"""
import sys
from trialbook import Trialbook
cases = [{{"key": key, "input": key}} for key in sys.argv[1:]]
print(Trialbook().define("{name}/main", cases=cases, rubrics=[{SAYS_YES}]).changes)
"""
    lock = f"{name}.main.trialbook.lock"

    def run(folder, *keys):
        (home / folder).mkdir(exist_ok=True)
        (home / folder / "evals.py").write_text(script)
        return subprocess.check_output([sys.executable, f"{folder}/evals.py", *keys], text=True)

    run("old", "a")
    (home / "new").mkdir()
    (home / "new" / lock).write_bytes((home / "old" / lock).read_bytes())
    run("new", "a", "b")
    assert run("old", "a").strip() == "{'cases': {'kept': ['b']}}"
