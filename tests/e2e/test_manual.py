"""The README's quickstart runs as it is written, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.data import ROOT
from tests.support.processes import TRIALBOOK, environment

pytestmark = pytest.mark.workflows


def test_the_quickstart_ends_in_a_gate_that_passes(server, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (script,) = [block for block in blocks if "trialbook init" in block]
    env = environment(tmp_path, url=server.url, token=server.admin.token)
    env["PATH"] = f"{Path(TRIALBOOK).parent}{os.pathsep}{env['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed" in (done.stdout + done.stderr).lower()


def test_the_python_example_passes_its_baseline_and_blocks_a_regression(server, project, tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    env = environment(tmp_path, url=server.url, token=server.admin.token)

    def evaluate(candidate, days):
        changed = source.replace("have 30 days", f"have {days} days").replace(", min_score=0.8", "")
        (tmp_path / "evals.py").write_text(changed.replace("shop/", f"{project.key}/"))
        command = [sys.executable, "evals.py", candidate]
        done = subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE)
        return done.returncode, done.stdout

    assert evaluate("main", 30) == (0, b"1.0\n")
    assert [evaluate("change", 14) for _ in range(2)] == [(1, b"0.0\n")] * 2


def test_every_link_has_its_target():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, heading in re.findall(r"\]\((?!http|data:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {path}#{heading}"
