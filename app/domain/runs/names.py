"""Runs as people name them: `assistant`, or `assistant@v2`."""

import re

from app.domain.model import Params, Ref, View
from app.domain.runs.runs import Candidate

ISSUED_ID = re.compile(r"(run|trial)_[0-9a-f]{25}")
COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
SHORT_COMMIT = re.compile(r"[0-9a-f]{7,}")


def readings_of(name: str) -> list[tuple[str, str | None]]:
    """Each candidate and revision that it could mean, since a name may hold an @ of its own."""
    dividers = re.finditer("(?<=.)@(?=.)", name)
    return [(name, None), *((name[: at.start()], name[at.end() :]) for at in dividers)]


class NameQuery(Params):
    name: Ref
    """A candidate's name, or `name@revision`. A git commit may be cut to 7 characters."""


class Representative(View):
    """The representative Run of a revision, or of a candidate's newest revision."""

    run_id: str
    newer_run_id: str | None
    """Set when the revision has a newer Run, which the name could be taken to mean."""


class BaselineQuery(NameQuery):
    candidate: Ref | None = None
    """The id of the Run that is to be held against it, which is never its own baseline if the
    name has another Run."""
    this_version: bool = False
    """Look only among this Version's Runs, and not among all of the Benchmark's."""


class Baseline(View):
    """The Run that a baseline's name or id stands for."""

    run_id: str
    candidate: Candidate
    version_name: str
    """The Version that it was submitted to."""
    compared_id: str | None
    """What the gate compares with: that Run or Trial, or else its re-evaluation under this Version
    and the same check rules. Null when there is no such re-evaluation yet."""
