"""Harnesses as the tests save and launch them."""

import shutil
import subprocess
import textwrap

import pytest

from tests.support.api import new_key


def _sandbox_works():
    options = ["--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "true"]
    found = shutil.which("bwrap")
    return found and subprocess.run([found, *options], capture_output=True).returncode == 0


needs_sandbox = pytest.mark.skipif(
    not _sandbox_works(), reason="bubblewrap 0.8 or later is absent, or cannot run here"
)


def code(source, dependencies=(), **limits):
    """The parts of a Harness whose main.py is `source`."""
    files = {"main.py": textwrap.dedent(source)}
    return {
        "code": {"files": files, "dependencies": list(dependencies)},
        "configuration": {"limits": limits},
    }


def activate(project, parts, key=None):
    """Save and activate a Version, and give its id."""
    saved = project.publish("harnesses", [{"key": key or new_key(), **parts}])["items"][0]
    return project.api.post(f"{project.path}/harnesses/{saved['id']}/activate")["id"]


def launch(version, *harnesses, **request):
    return version.api.post(f"{version.path}/run-groups", {"harnesses": harnesses, **request})


def ended(api, group):
    group = api.get(f"/v1/run-groups/{group['id']}", wait=60)
    assert group["state"] not in ("running", "evaluating"), group
    return group


def results_of(version, trial):
    """In the order of the Cases' keys."""
    return [
        version.api.get(f"/v1/trials/{trial['id']}/results/{item['case_id']}")
        for item in version.api.all(f"{version.path}/manifest")
    ]


def execute(project, version, parts):
    """Each Case's result in a Run of a new Harness."""
    group = ended(project.api, launch(version, activate(project, parts)))
    assert group["state"] == "completed", group["cause"]
    return results_of(version, group["trials"][0])


def draft(project, parts, key="draft"):
    """Save a Draft, and give its path."""
    path = f"{project.path}/harness-drafts/{key}"
    project.api.put(path, parts)
    return path
