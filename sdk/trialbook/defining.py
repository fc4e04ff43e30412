"""Defining a benchmark in code, and adding to one."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from trialbook.client.applying import Applying, located
from trialbook.client.batches import Spool, in_batches
from trialbook.client.definitions import Assets, Definition
from trialbook.client.errors import Refused, TrialbookError, list_faults
from trialbook.client.http import Client, Document, segment
from trialbook.client.manifest import case_ids
from trialbook.client.merges import NOUNS, first_of
from trialbook.client.names import version_name
from trialbook.encoding import case_key, checked_json, mappings

Items = Iterable[Mapping[str, Any]]

# What a caller must not miss is said aloud, as well as returned.
_TOLD = {
    "removed": "{} removed, since the definition no longer has them: {}.",
    "revised": "{} revised, which the Project has under the same keys with other content: {}.",
    "kept": "{} kept as they are on the server, where someone else changed or added them: {}.",
    "kept_out": "{} left out, since someone else removed them: {}.",
    "proposed": "{} proposed, which a manager must approve: {}.",
}


@dataclass(frozen=True)
class Defined:
    """What defining a benchmark did or, in a dry run, would do."""

    state: str
    """`created`, `unchanged`, `awaiting_approval` or `would_change`."""
    version: str | None
    """The Version that holds the definition, as `project/benchmark@3`, if there is one yet."""
    changes: dict[str, dict[str, list[str]]]
    """The keys of the items, by their kind and then by what happened to them."""


class Defining(Applying):
    _outdated = (
        "A later commit has been applied, so nothing is taken from this one. "
        'To go back to it on purpose, pass overwrite="everything".'
    )

    def _how_to_settle(self, merge: Document) -> str:
        return 'Take their side in your code, or keep yours with overwrite="conflicts".'

    def outcome(self) -> Defined:
        changes = {
            part: {change: keys for change, keys in found.items() if keys}
            for part, found in self.changes.items()
            if any(found.values())
        }
        for part, found in changes.items():
            for change in () if self._dry_run else [c for c in found if c in _TOLD]:
                self._reporter.note(_TOLD[change].format(NOUNS[part][1], first_of(found[change])))
        if self._lock.is_new:
            self._reporter.note(f"Wrote {self._lock.path}. Commit it with your code.")
        if self.rejections:
            advice = "A rejection holds, and the rest was merged. Take the change out of your code."
            raise TrialbookError(f"{list_faults(self.rejections)}\n{advice}")
        is_settled = self.state in ("created", "unchanged")
        return Defined(self.state, version_name(self.version) if is_settled else None, changes)


def split_name(benchmark: str) -> tuple[str, str]:
    project, _, key = benchmark.partition("/")
    if not (project and key) or "/" in key or "@" in benchmark:
        raise TrialbookError(f"{benchmark!r} does not name a Benchmark. Write project/benchmark.")
    return project, key


def spelled_out(case: Mapping[str, Any]) -> Document:
    """A Case may have its `input` and `materials` without `content` around them."""
    if "key" in case:
        case = {**case, "key": case_key(case["key"])}
    names = {"input": "input", "materials": "case_materials", "case_materials": "case_materials"}
    content = {names[name]: value for name, value in case.items() if name in names}
    rest = {name: value for name, value in case.items() if name not in names}
    return dict(case) if "content" in case else rest | {"content": content}


def read_items(client: Client, project: str, part: str, items: Items) -> Assets:
    """Have the server check the items, and put them into the form that it stores."""
    given = Spool(
        checked_json(item, f"{part}[{n}]") for n, item in enumerate(mappings(part, items))
    )
    assets = Assets()

    def send(start: int, stop: int) -> None:
        places = [f"{part}[{index}]" for index in range(start, stop)]
        try:
            path = f"/projects/{segment(project)}/stored-forms"
            documents = client.post(path, given.body({}, part, start, stop))["documents"][part]
        except Refused as refusal:
            raise located(refusal, places) from None
        _add(assets, places, documents)

    for _ in in_batches(given, send):
        pass
    return assets


def read_cases(
    client: Client,
    project: str,
    cases: Items | str | PathLike[str],
    options: Document,
    rubrics: Assets,
) -> Assets:
    """A file's cells can hold Rubrics too, which are added to `rubrics`."""
    if not isinstance(cases, str | PathLike):
        if options:
            raise TrialbookError(f"{next(iter(options))!r} is no option, unless `cases` is a file.")
        return read_items(client, project, "cases", map(spelled_out, mappings("cases", cases)))
    path = f"/projects/{segment(project)}/case-imports/stored-forms"
    documents = client.upload(path, Path(cases), options)["documents"]
    assets = Assets()
    for part, target in (("cases", assets), ("rubrics", rubrics)):
        _add(target, [str(cases)] * len(documents[part]), documents[part])
    return assets


def _add(assets: Assets, places: list[str], documents: list[str]) -> None:
    for place, document in zip(places, documents, strict=True):
        # A Brief's key is its default, which the stored form leaves out.
        key = json.loads(document).get("key", "brief")
        if first := assets.places.get(key):
            raise TrialbookError(f"{place}: The key {key!r} is at {first} too. Rename one.")
        assets.add(key, place, document.encode())


def add_case(client: Client, benchmark: str, case: Mapping[str, Any], note: str | None) -> str:
    """Publish a new Case, and return the name of the Version that holds it."""
    project, key = split_name(benchmark)
    path = f"/projects/{segment(project)}"
    versions = f"{path}/benchmarks/{segment(key)}/versions"
    judge = client.get(f"{versions}/latest")["judge"]
    case = spelled_out(case)
    request = {"cases": [case], "benchmark": key, "note": note}

    def publish(**how: object) -> Any:
        return client.post(f"{path}/cases", checked_json(request | how, "The Case"))

    if not publish(dry_run=True)["unchanged"]:
        try:
            publish(expected={case["key"]: 0})
        except Refused as refusal:
            if refusal.code != "outdated_version":
                raise
            raise TrialbookError(
                f"{project} has another Case {case['key']!r} already. Give this one a new key."
            ) from None
    version = client.post(versions, {"judge": judge, "note": note, "if_changed": True})

    if case["key"] not in case_ids(client, version):
        raise TrialbookError(
            f"{benchmark} leaves out the Project's Case {case['key']!r}. Give this one a new key."
        )
    return version_name(version)


def require_whole(definition: Definition) -> None:
    """Refuse, before anything is published, what could never become a Version."""
    assets = definition.assets
    if not assets["cases"].places:
        # An empty query or a used-up generator would otherwise remove every Case.
        raise TrialbookError("`cases` is empty.")
    faults, policies = [], assets["policies"].places
    for rubric in assets["rubrics"].documents.documents():
        where = f"{assets['rubrics'].places[rubric['key']]}: Rubric {rubric['key']!r}"
        if "policy" in rubric and rubric["policy"] not in policies:
            faults.append(f"{where} is under {rubric['policy']!r}. Add that to `policies`.")
        if "check" not in rubric and definition.judge is None:
            faults.append(f"{where} has no `check`. Give it one, or set a `judge`.")
    if faults:
        raise TrialbookError(list_faults(faults))
