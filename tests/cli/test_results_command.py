import re

from tests.support.api import cases


def test_results_gives_pass_at_k_and_says_what_is_awaited(cli, project):
    version = project.version(cases(4))
    version.run(["yes", "yes", "no", "no"], ["yes", "no", "yes", "no"], name="twice")
    version.run(["yes"] * 4, name="begun", planned_trials=2)
    shown = cli.within("results", version.id).stdout
    for row in (r"pass@2\W+0.750", r"pass\^2\W+0.250", r"Awaits\W+1 Trial"):
        assert re.search(row, shown), shown
    assert "awaits 1 of 2 Trials" in cli.within("list", version.id).stdout


def test_results_finds_what_one_run_gets_wrong_and_another_right(cli, project):
    version = project.version(cases(3))
    version.run(["yes", "yes", "no"], name="a")
    version.run(["yes", "no", "no"], name="b")
    found = cli.json("results", version.id, "--by", "case", "--wrong-in", "b", "--right-in", "a")
    assert [row["key"] for row in found["items"]] == ["c001"]
    assert "pass@" not in cli.within("results", version.id).stdout
