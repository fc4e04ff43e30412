"""Runs as people name them: `assistant`, or `assistant@v2`."""

import re

from app.domain.model import Params, Ref, View
from app.domain.runs.runs import Candidate

ISSUED_ID = re.compile(r"(run|trial)_[0-9a-f]{25}")
COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
SHORT_COMMIT = re.compile(r"[0-9a-f]{7,}")


def readings_of(name: str) -> list[tuple[str, str | None]]:
    """List each candidate and revision that a name could mean, since it may hold an @ itself."""
    dividers = re.finditer("(?<=.)@(?=.)", name)
    return [(name, None), *((name[: at.start()], name[at.end() :]) for at in dividers)]


class NameQuery(Params):
    name: Ref
    """A candidate's name, or `name@revision`. A git commit may be cut to 7 characters."""


class Representative(View):
    """The representative Run of a candidate's named revision, or of its newest."""

    run_id: str
    newer_run_id: str | None
    """The id of a newer Run of the same revision, if there is one."""


class BaselineQuery(NameQuery):
    candidate: Ref | None = None
    """The id of the Run that is to be compared with the baseline. It is never chosen as its own
    baseline if the name has another Run."""
    this_version: bool = False
    """Look only among this Version's Runs, and not among all of the Benchmark's."""


class Baseline(View):
    """The Run that a baseline's name or id stands for."""

    run_id: str
    candidate: Candidate
    version_name: str
    """The name of the Version that the Run was submitted to."""
    compared_id: str | None
    """The id that the gate compares with: the baseline Run or Trial, or else its re-evaluation
    under this Version and the same check rules. It is null if that re-evaluation is yet to be made.
    """
