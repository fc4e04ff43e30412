"""Gating the starter through ordinary work: a broken build, a rerun and an edited benchmark."""

import sys

import pytest

from tests.support.api import cases

APPLICATION = sys.executable, "assistant.py"


@pytest.fixture
def starter(cli, project):
    cli.within("init", "--project", project.key)
    cli.within("apply")
    cli.env["TRIALBOOK_VERSION"] = f"{project.key}/main"

    def run(candidate, *command, trials=1):
        options = "--candidate", candidate, "--trials", trials, "--quiet"
        return cli.within("run", f"{project.key}/main", *options, "--", *command).stdout.strip()

    return run


def test_nonsense_does_not_pass_and_the_advice_settles_it(cli, starter):
    main = starter("main@1", *APPLICATION)
    said = cli.within("gate", starter("change", "echo", "nonsense"), "--baseline", "main", code=3)
    assert all(
        part in said.stdout for part in (main, "2 Trials", "states-the-fact (0.800 to 0.000)")
    )
    starter("main@1", *APPLICATION, trials=2)
    again = starter("change", "echo", "nonsense", trials=2)
    cli.within("gate", again, "--baseline", "main", code=1)
    assert "Worse" in cli.within("compare", "main", again).stderr


def test_the_baseline_survives_an_edit_of_the_benchmark(cli, api, starter):
    main = starter("main@1", *APPLICATION)
    with (cli.home / "cases.csv").open("a") as file:
        file.write("gift-wrap,Do you wrap gifts?,ribbon,delivery\n")
    cli.within("apply")
    change = starter("change", *APPLICATION)
    first, second = (cli.within("gate", change, "--baseline", name) for name in ("main", main))
    assert ("Re-evaluating" in first.stderr, "Re-evaluating" in second.stderr) == (True, False)
    assert first.stdout == second.stdout
    assert all(part in first.stdout for part in (main, "never saw", "gift-wrap"))
    cli.within("gate", change, "--baseline", "main", "--min-score", 0.8, code=1)
    assert "already" in cli.within("reevaluate", "main").stdout
    version = api.get(f"/v1/runs/{change}")["version_id"]
    assert len(api.all(f"/v1/benchmark-versions/{version}/runs")) == 2


def test_a_baseline_that_saw_no_case_is_inconclusive(cli, starter):
    starter("main", *APPLICATION)
    cli.write("cases.csv", "id,question,expected,topic\nnew,Can I return it?,30 days,returns\n")
    cli.within("apply")
    said = cli.within("gate", starter("change", *APPLICATION), "--baseline", "main", code=3)
    assert "saw none" in said.stderr


def test_reevaluate_takes_a_run_to_another_version(cli, project):
    first = project.version(cases(2))
    run = first.run(["yes", "no"], name="bot")
    second, third = project.version(cases(3)), project.version(cases(4))
    assert cli.json("reevaluate", run["id"])["version_id"] == third.id
    found = cli.json("reevaluate", "bot", "--in", first.id, "--to", second.id)
    assert (found["original_id"], found["summary"]["counts"]["missing"]) == (run["id"], 1)


def test_the_role_is_checked_and_the_warning_given_before_the_application_runs(cli, project):
    version = project.version(cases(1))
    earlier = version.run(["yes"], name="bot")
    command = "run", version.id, "--candidate", "bot"
    for role, options in (("viewer", []), ("submitter", ["--use-for-score"])):
        cli.env["TRIALBOOK_TOKEN"] = project.client(role).token
        cli.refused(*command, *options, "--", "touch", "ran")
    assert not (cli.home / "ran").exists()
    said = cli.refused(*command, "--", "false")
    assert f"will not be used for score, since {earlier['id']}" in said
