"""Slips in the keywords of `but` and `of` fail under mypy, and when they run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.domain.model import Model

SNIPPET = """\
from typing import Any, Generic, Literal, Self, TypeVar

from app.domain.model import FieldOf, Model

T = TypeVar("T")


class Job(Model):
    state: Literal["open", "done"] = "open"

    def end(self) -> Self:
        self.but(state="ended")  # arg-type
        self.but(stat="done")  # call-arg
        return self.but(state="done")

    @classmethod
    def begin(cls) -> Self:
        cls.of({}, stat="open")  # call-arg
        return cls.of({}, state="open")


class Batch(Job, Generic[T]):
    items: list[T]
    first: Job

    def with_first(self, **changes: FieldOf[Job]) -> Self:
        return self.but(first=self.first.but(**changes))


def use(batch: Batch[int], either: Job | Batch[int], unknown: dict[str, Any]) -> Batch[int]:
    Job().but(state="nonsense")  # arg-type
    Job().but(stat=1)  # call-arg
    Job().but(items=[])  # call-arg
    Job().but(model_config={})  # call-arg
    Job.of({}, state=1)  # arg-type
    Job.of({}, stat="open")  # call-arg
    either.but(items=[1])  # call-arg
    batch.but(items=["1"])  # list-item
    batch.with_first(state=None)  # arg-type
    batch.with_first(items=[1])  # call-arg

    def nested(**changes: FieldOf[Job]) -> Job:
        return Job().but(**changes)

    nested(stat="done")  # call-arg
    return batch.but(items=[1], state="done").with_first(state="done").but(**unknown)
"""


def test_mypy_finds_each_slip_and_nothing_else(tmp_path):
    (snippet := tmp_path / "snippet.py").write_text(SNIPPET)
    command = [sys.executable, "-m", "mypy", f"--cache-dir={tmp_path / 'cache'}", snippet]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    found = re.findall(r":(\d+): error: .*\[([a-z-]+)\]$", done.stdout, re.MULTILINE)
    lines = enumerate(SNIPPET.splitlines(), 1)
    marked = [(str(number), line.partition("# ")[2]) for number, line in lines if "# " in line]
    assert found == marked, done.stdout + done.stderr


class Job(Model):
    state: str = "open"


@pytest.mark.parametrize("build", [Job().but, lambda **more: Job.of({}, **more)])
def test_a_wrong_name_fails_when_it_runs(build):
    assert build(state="done") == Job(state="done")
    with pytest.raises(TypeError, match=r"^Job has no field named stat\.$"):
        build(state="done", stat=1)


def test_a_row_may_hold_more_than_the_fields():
    assert Job.of({"state": "done", "retired": 1}) == Job(state="done")
