"""Versions and Runs, as people name them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from app.client.errors import ClientError
from app.client.http import Client, Document, segment

VERSION_ID = re.compile(r"[a-z]+_[0-9a-f]{25}")
_ISSUED = re.compile(r"(run|trial)_[0-9a-f]{25}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_COMMIT = 7


class NamedRun(NamedTuple):
    id: str
    """The Run's, or the Trial's where a single Trial was named."""
    run: Document
    caution: str | None = None
    """Set when the name could be taken to mean a newer Run."""

    def require_whole(self) -> None:
        if self.id != self.run["id"]:
            raise ClientError(f"{self.id} is one Trial. Name its Run, {self.run['id']}.")

    @property
    def trials(self) -> list[Document]:
        """Those that its score comes from."""
        is_whole = self.id == self.run["id"]
        return [t for t in self.run["trials"] if (t["counted"] if is_whole else t["id"] == self.id)]


def find_version(client: Client, name: str) -> Document:
    """From `project/benchmark@3`, `project/benchmark@latest`, `project/benchmark` or an id."""
    if parts := re.fullmatch(r"([^/@]+)/([^/@]+)(?:@([^/@]+))?", name):
        project, benchmark, number = map(segment, parts.groups("latest"))
        path = f"/projects/{project}/benchmarks/{benchmark}/versions/{number}"
    elif VERSION_ID.fullmatch(name):
        path = f"/benchmark-versions/{name}"
    else:
        raise ClientError(
            f"{name!r} does not name a Version. Write project/benchmark@3, "
            "project/benchmark@latest or its id. `trialbook list` shows what there is."
        )
    version: Document = client.get(path)
    return version


def version_name(version: Document) -> str:
    return f"{version['project']}/{version['benchmark']}@{version['number']}"


def version_path(version: Document) -> str:
    return f"/benchmark-versions/{version['id']}"


def candidate_label(candidate: Document) -> str:
    """`name@revision`, with a git commit cut short. `find_run` reads it back."""
    name, revision = candidate["name"], candidate.get("revision")
    if revision and _COMMIT.fullmatch(revision):
        revision = revision[:_SHORT_COMMIT]
    return f"{name}@{revision}" if revision else str(name)


def find_runs(
    client: Client, names: Sequence[str], within: str | None
) -> tuple[Document, list[NamedRun]]:
    """Runs and their Version: that of the first one named by id, or else `within`."""
    issued = {name: _by_id(client, name) for name in names if _ISSUED.fullmatch(name)}
    if issued:
        version = find_version(client, next(iter(issued.values())).run["version_id"])
    elif within:
        version = find_version(client, within)
    else:
        raise ClientError(
            f"To find {names[0]!r}, name its Version with --in project/benchmark@3 or "
            "TRIALBOOK_VERSION. A Run's id needs neither."
        )
    return version, [issued.get(name) or find_run(client, version, name) for name in names]


def find_run(client: Client, version: Document, name: str) -> NamedRun:
    """From an id, or the representative Run of `name@revision` or of a name's newest revision."""
    if _ISSUED.fullmatch(name):
        return _by_id(client, name)
    if not name.strip():
        raise ClientError("A Run's name is empty. Did it come from a variable that is not set?")
    path = f"{version_path(version)}/runs"

    def newest(**query: object) -> Document | None:
        return next(client.items(path, limit=1, **query), None)

    # A name may hold an @ of its own, so each one is tried as the divider.
    splits = [(name[: at.start()], name[at.end() :]) for at in re.finditer("(?<=.)@(?=.)", name)]
    found = newest(candidate=name)
    if found and "goal_id" in found["origin"]:
        # What a Goal tried on some of the Cases is no revision that anyone submitted.
        found = newest(candidate=name, used_for_score=True) or found
    for candidate, revision in splits:
        found = found or newest(candidate=candidate, revision=revision)
        if not found and (commit := _full_commit(client, version, candidate, revision)):
            found = newest(candidate=candidate, revision=commit)
    if not found:
        raise ClientError(
            f"{version_name(version)} has no Run of {name!r}. "
            f"`trialbook list {version_name(version)}` shows its Runs."
        )
    if found["used_for_score"]:
        return NamedRun(found["id"], found)
    candidate, revision = found["candidate"]["name"], found["candidate"]["revision"]
    chosen = client.items(path, candidate=candidate, revision=revision, used_for_score=True)
    run = next((run for run in chosen if run["candidate"]["revision"] == revision), None)
    if run is None:
        return NamedRun(found["id"], found)
    caution = (
        f"{name} stands for its representative Run, {run['id']}. "
        f"To use the newer {found['id']}, name it by that id."
    )
    return NamedRun(run["id"], run, caution)


def newest_if_passed_over(client: Client, version: Document) -> str | None:
    """The id of a Version's newest Run, if someone submitted it and it represents nothing."""
    run = next(client.items(f"{version_path(version)}/runs", limit=1), None)
    return run["id"] if run and not (run["used_for_score"] or "goal_id" in run["origin"]) else None


def _by_id(client: Client, issued: str) -> NamedRun:
    run_id = client.get(f"/trials/{issued}")["run_id"] if issued.startswith("trial_") else issued
    return NamedRun(issued, client.get(f"/runs/{run_id}"))


def _full_commit(client: Client, version: Document, candidate: str, start: str) -> str | None:
    if len(start) < _SHORT_COMMIT:
        return None
    known = (item["candidate"] for item in client.items(f"{version_path(version)}/representatives"))
    revisions = {each["revision"] or "" for each in known if each["name"] == candidate}
    commits = [r for r in revisions if r.startswith(start) and _COMMIT.fullmatch(r)]
    if len(commits) > 1:
        raise ClientError(f"{len(commits)} commits begin with {start}. Write more of it.")
    return commits[0] if commits else None
