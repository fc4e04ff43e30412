"""Copies of a benchmark's files, each with a token."""

import copy
import json
import shutil
import subprocess

from tests.support.api import case, new_key
from tests.support.cli import Cli

QUALITY = {"key": "quality", "statement": "Be right."}


def rubric(key="right", **fields):
    check = {"type": "contains", "value_from": "reference"}
    return {"key": key, "policy": "quality", "criterion": "Says it.", "check": check} | fields


class Checkout:
    """Someone's own copy of the files, and their token."""

    def __init__(self, project, home, role="manager", benchmark="main"):
        home.mkdir()
        self.cli = Cli(home, project.api.url, project.client(role).token)
        self.declared = {"project": project.key, "benchmark": benchmark, "policies": [QUALITY]}
        self.rubrics, self.references = [rubric()], {"a": "1", "b": "2"}

    def write(self):
        cases = [case(key, reference=value) for key, value in self.references.items()]
        self.cli.write(
            "benchmark.yaml", json.dumps(self.declared | {"rubrics": self.rubrics, "cases": cases})
        )

    def apply(self, *options, code=0):
        self.write()
        report = self.cli.json("apply", *options, code=code)
        self.version = report["version"]
        return {
            (p, c): keys
            for p, found in report["changes"].items()
            for c, keys in found.items()
            if keys
        }

    def refused(self):
        self.write()
        return self.cli.refused("apply")

    def pull(self):
        """It leaves `rubrics` and `references` as they were, like an editor that is still open."""
        self.write()
        return self.cli.json("pull")["changes"]

    def clone(self, **env):
        """Another copy of the folder, with the same token."""
        other, home = copy.copy(self), self.cli.home.with_name(new_key())
        shutil.copytree(self.cli.home, home)
        other.cli = Cli(home, self.cli.env["TRIALBOOK_URL"], self.cli.env["TRIALBOOK_TOKEN"])
        other.cli.env |= env
        other.references = dict(self.references)
        return other

    @property
    def lock(self):
        return self.cli.home / "benchmark.trialbook.lock"

    def git(self, *arguments, minute=0):
        who = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        env = self.cli.env | {"GIT_COMMITTER_DATE": f"2024-01-01T10:{minute:02}:00+02:00"}
        command = ["git", *who, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.cli.home, env=env, text=True)

    def commit(self, minute=0, paths="."):
        self.write()
        self.git("init", "--initial-branch=main")
        self.git("add", paths)
        self.git("commit", "--allow-empty", "--message=Edit", minute=minute)


def references(api, version):
    cases = api.all(f"/v1/dataset-snapshots/{version['snapshot_id']}/cases")
    return {each["key"]: each["reference"] for each in cases}


def rubrics_of(api, version):
    return {r["key"]: r for r in api.all(f"/v1/benchmark-versions/{version['id']}/rubrics")}


def others_edit(project):
    project.publish("cases", [case("a", reference="fixed"), case("c", reference="3")])
    project.publish("policies", [{"key": "tone", "statement": "Be kind."}])
    project.publish("rubrics", [rubric("kind", policy="tone")])
