"""What `apply` and `submit` make of files, and what they show of it."""

from tests.support.api import case
from tests.support.files import workbook


def declare(cli, project, cases):
    cli.write("benchmark.yaml", f"project: {project.key}\nbenchmark: main\ncases: {cases}\n")


def test_expected_cells_become_checks_and_the_mapping_is_shown(cli, project):
    cli.write("tests.csv", "id,body,__expected\na,I'm hungry,icontains:faim\nb,Hello,Bonjour\n")
    declare(cli, project, "tests.csv")
    for options in (["--dry-run"], ["--quiet"]):
        shown = cli.within("apply", *options).stderr
        assert "input: body" in shown
        assert "checks: __expected" in shown
        assert """row 2 is read as: key="a" content={"input": "I'm hungry"}""" in shown
    cli.write("said.csv", "id,response\na,J'ai FAIM\nb,Salut\n")
    run = cli.json("submit", f"{project.key}/main", "said.csv", "--candidate", "bot")
    assert run["summary"]["score"] == 0.5


def test_a_dry_run_shows_the_mapping_and_sends_nothing(cli, project):
    reported = {"key": "own", "check": {"type": "reported"}}
    version = project.version([case("a") | {"content": {"input": "Why?"}}], [reported])
    rows = [["Question", "Response", "Own", "Note"], ["Why?", "So.", 0.5, "Late"]]
    (cli.home / "run.xlsx").write_bytes(workbook(Old=rows, New=rows))
    submit = "submit", version.id, "run.xlsx", "--candidate", "bot"
    assert "--sheet" in cli.refused(*submit)
    submit += "--sheet", "New"
    assert "--match input" in cli.refused(*submit)
    shown = cli.within(*submit, "--match", "input", "--dry-run").stderr
    for line in ("sheet 'New'", "score for own: Own", "kept as metadata: Note", 'response="So."'):
        assert line in shown
    assert version.api.all(f"{version.path}/runs") == []
    assert cli.json(*submit, "--match", "input")["summary"]["score"] == 0.5


def test_a_name_that_no_file_can_have_is_refused_at_its_line(cli, project):
    declare(cli, project, r'"cases\0.csv"')
    assert "benchmark.yaml, line 3" in cli.refused("apply")


def test_a_pull_never_writes_a_workbook(cli, project):
    saved = workbook(Cases=[["id", "input", "__expected"], ["a", "Why?", "So."]])
    (cli.home / "cases.xlsx").write_bytes(saved)
    declare(cli, project, "cases.xlsx")
    cli.within("apply")
    project.api.post(f"{project.path}/cases", {"cases": [case("a")]})
    assert cli.json("pull")["inexact"]["cases"] == ["a"]
    assert (cli.home / "cases.xlsx").read_bytes() == saved
