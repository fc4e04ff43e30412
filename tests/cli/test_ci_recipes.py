"""The shell steps of docs/ci.md, run as a pipeline runs them. Only the installation is left out."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.processes import TRIALBOOK

pytestmark = pytest.mark.workflows

PAGE = (Path(__file__).parents[2] / "docs" / "ci.md").read_text()
GITHUB, GITLAB = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def shell(cli, project):
    """Runs a script in a checkout of the starter benchmark, with a submitter's token."""
    cli.within("init", "--project", project.key)
    cli.within("apply")
    env = cli.env | {"TRIALBOOK_TOKEN": project.client("submitter").token}
    env["PATH"] = f"{Path(TRIALBOOK).parent}:{env['PATH']}"

    def run(script, **variables):
        command = ["bash", "-e", "-c", script.replace("shop/main", f"{project.key}/main")]
        return subprocess.run(command, cwd=cli.home, env=env | variables, check=False).returncode

    return run


def test_the_github_recipe_passes_a_change_that_does_no_harm(cli, shell):
    *_, answer, gate = (step.get("run") for step in GITHUB["jobs"]["evaluate"]["steps"])
    assert shell(answer, CANDIDATE="main", GITHUB_SHA="a" * 40, GITHUB_ENV="/dev/null") == 0
    assert shell(answer, CANDIDATE="change", GITHUB_SHA="b" * 40, GITHUB_ENV="env") == 0
    handed_on = dict(line.split("=") for line in (cli.home / "env").read_text().splitlines())
    assert shell(gate, **handed_on, GITHUB_STEP_SUMMARY="summary") == 0
    assert "passed" in (cli.home / "summary").read_text().lower()


def test_the_gitlab_recipe_blocks_a_change_that_breaks_the_answers(cli, shell):
    script = "\n".join(step for step in GITLAB["evaluate"]["script"] if "/opt/" not in step)
    assert shell(script, CANDIDATE="main", CI_COMMIT_SHA="a" * 40) == 0
    cli.write("assistant.py", "print('No idea.')")
    assert shell(script, CANDIDATE="change", CI_COMMIT_SHA="b" * 40) == 1
    assert ElementTree.parse(cli.home / "gate.xml").findall(".//failure")
