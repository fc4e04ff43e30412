"""Writing a Benchmark's next Version into the files that declare it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from app.cli.benchmark_file import BenchmarkFile
from app.cli.case_edits import edited_cases
from app.cli.errors import CommandError
from app.cli.merges import name_keys, show_changes
from app.cli.output import caption
from app.cli.yaml_edits import YamlEdits
from app.domain.benchmarks.bases import differing_keys
from app.domain.benchmarks.presets import PRESETS
from app.domain.ids import digest_of
from trialbook.client.files import replace_file
from trialbook.client.http import Client, Document
from trialbook.client.lock_file import LockFile
from trialbook.client.merges import Merger

_IDS_A_REQUEST = 10_000


class Pull:
    """`taken` has the contents to write, and `dropped` the keys to remove, each by part."""

    def __init__(self, client: Client, file: BenchmarkFile) -> None:
        self._client, self._file, self._lock = client, file, LockFile(file.paths, writes=True)
        self._merger = Merger(client, file.definition, self._lock)
        client.get(self._merger.benchmark)
        merge = self._merger.ask("/merges/preview", {})
        parts = merge["parts"]
        if unapplied := name_keys({part: found["unapplied"] for part, found in parts.items()}):
            is_proposed = merge["state"] == "awaiting_approval"
            first = (
                "Wait for a manager's decision"
                if is_proposed
                else "Apply them first, here or through CI"
            )
            raise CommandError(
                f"Nothing was written, since the files have edits that are not applied: "
                f"{unapplied}. {first}, or undo them."
            )
        self.taken = {
            part: dict(read_contents(client, self._merger.project, found["kept"]))
            for part, found in parts.items()
        }
        self.dropped = {
            part: [
                *found["kept_out"],
                *(each["key"] for each in found["rejected"] if each["key"] not in found["kept"]),
            ]
            for part, found in parts.items()
        }
        self.judge = merge["judge"] if merge["judge_change"] == "kept" else None
        self._scorers = self._pulled_scorers()
        self._written = self._edited_files()
        self._after = self._read_back()
        self.paths = [path for path, data in self._written.items() if data != path.read_bytes()]
        self.inexact = {
            part: [key for key, item in items.items() if not self._holds(part, key, item)]
            for part, items in self.taken.items()
        }
        """The keys of what the files cannot hold in full."""

    def carry_out(self) -> None:
        for path in self.paths:
            replace_file(path, [self._written[path]])
            self._lock.note_edit()
        after = Merger(self._client, self._after.definition, self._lock)
        after.give(self.inexact)
        before = {
            part: {key: assets.digests.get(key) for key in chain(*self._changes(part).values())}
            for part, assets in self._file.assets.items()
        }
        pulled = after.request | {"before": before, "checkout": self._lock.checkout}
        answer = self._client.send("PUT", f"{after.benchmark}/merge-base", pulled)
        self._lock.record(answer.json())

    def as_json(self) -> Document:
        changes = {part: self._changes(part) for part in self.taken}
        if self.judge:
            changes["judge"] = {"changed": [self.judge["model"]]}
        return {"files": list(map(str, self.paths)), "changes": changes, "inexact": self.inexact}

    def show(self, *, dry_run: bool) -> None:
        show_changes(self.as_json()["changes"], {})
        if inexact := name_keys(self.inexact):
            caption(
                f"The files cannot hold all of {inexact}: a column is lacking, or a value is a "
                "list, an object or text that begins like a formula (=, +, -, @). The server keeps "
                "it, and `apply` leaves it alone. Workbooks, Parquet and gzip are never written. "
                "Plain JSON Lines can hold any Case.",
                "yellow",
            )
        names = ", ".join(map(str, self.paths))
        wrote = f"This was a dry run: it would write {names}." if dry_run else f"Wrote {names}."
        caption(wrote if names else "There was nothing to write.", "bold")
        if names and not dry_run:
            caption(f"Commit {self._lock.path} with the other files.")

    def _changes(self, part: str) -> dict[str, list[str]]:
        before, after = (file.assets[part].digests for file in (self._file, self._after))
        return {
            "added": [key for key in after if key not in before],
            "changed": [key for key in after if before.get(key, after[key]) != after[key]],
            "removed": [key for key in before if key not in after],
        }

    def _pulled_scorers(self) -> dict[Path, str]:
        """Find the new code for each scorer's file, where all the Rubrics that name it agree."""
        files, held = self._file.scorer_files, {}
        codes = defaultdict[Path, set[str]](set)
        for key, document in self._file.assets["rubrics"].among(files):
            held[files[key]] = _code_of(rubric := json.loads(document))
            code = _code_of(self.taken["rubrics"].get(key, rubric))
            if code and key not in self.dropped["rubrics"]:
                codes[files[key]].add(code)
        agreed = {path: min(found) for path, found in codes.items() if len(found) == 1}
        return {path: code for path, code in agreed.items() if code != held[path]}

    def _naming_files(self, index: int, old: Document, new: Document) -> tuple[Document, Document]:
        """Give a Rubric its `code: {file: NAME}` back, if that file will hold its new code."""
        path = self._file.scorer_files.get(old["key"])
        if path is None or _code_of(new) != self._scorers.get(path, _code_of(old)):
            return old, new
        named = {"code": self._file.as_read["rubrics"][index]["check"]["code"]}
        return old | {"check": old["check"] | named}, new | {"check": new["check"] | named}

    def _edited_files(self) -> dict[Path, bytes]:
        file, written = self._file, {}
        try:
            edits = YamlEdits(file.path.read_bytes().decode())
        except UnicodeError:
            raise CommandError(f"{file.path} is not in UTF-8. Save it so.") from None
        listed = ["policies", "rubrics", "topic_groups", *([] if file.cases_file else ["cases"])]
        for part in listed:
            if self.taken[part] or self.dropped[part]:
                self._edit_list(edits, part)
        if file.cases_file and (self.taken["cases"] or self.dropped["cases"]):
            path, columns = file.cases_file
            changes = self.taken["cases"], set(self.dropped["cases"])
            written[path] = edited_cases(path.read_bytes(), path.name, columns, *changes)
        for brief in self.taken["briefs"].values():
            if file.brief_file:
                written[file.brief_file] = brief["text"].encode()
            else:
                edits.set_value("brief", brief["text"])
        written |= {path: code.encode() for path, code in self._scorers.items()}
        if self.judge:
            edits.set_value("judge", {k: v for k, v in self.judge.items() if v is not None})
        return written | {file.path: edits.text().encode()}

    def _edit_list(self, edits: YamlEdits, part: str) -> None:
        assets, new = self._file.assets[part], dict(self.taken[part])
        changed, removed, dropped = {}, [], set(self.dropped[part])
        for index, (key, document) in enumerate(zip(assets.places, assets.documents, strict=True)):
            if part == "rubrics" and key in self._file.rubrics_from_cells:
                new.pop(key, None)
            elif key in dropped:
                removed.append(index)
            elif key in new:
                as_read = self._file.as_read[part][index]
                documents = json.loads(document), new.pop(key)
                old, item = (
                    _with_preset(as_typed(d, "content" in as_read), as_read) for d in documents
                )
                if part == "rubrics":
                    old, item = self._naming_files(index, old, item)
                differing = [
                    n for n in old | item if json.dumps(old.get(n)) != json.dumps(item.get(n))
                ]
                # Without its preset, the item must state all that the preset supplied.
                if "preset" in as_read and "preset" not in item:
                    differing = list(as_read | item)
                changed[index] = item, differing
        edits.edit_list(part, changed, removed, [as_typed(item, False) for item in new.values()])

    def _read_back(self) -> BenchmarkFile:
        """Nothing is written unless every item that was not pulled reads as it did."""
        hint = "Nothing was written. In YAML, anchors and `<<` cause this: spell those items out."
        try:
            after = BenchmarkFile(self._file.path, self._written)
        except CommandError as error:
            pulled = name_keys({part: sorted(self._pulled(part)) for part in self.taken})
            fault = f"With {pulled} pulled, the files would not be valid. {hint}"
            raise CommandError(f"{fault}\nThe fault would have been: {error}") from None
        disturbed = {
            part: _differing(assets.digests, after.assets[part].digests, self._pulled(part))
            for part, assets in self._file.assets.items()
        }
        if any(disturbed.values()):
            raise CommandError(f"This would also change {name_keys(disturbed)}. {hint}")
        return after

    def _pulled(self, part: str) -> set[str]:
        return {*self.taken[part], *self.dropped[part]}

    def _holds(self, part: str, key: str, item: Document) -> bool:
        return self._after.assets[part].digests.get(key) == digest_of(item)


def read_contents(
    client: Client, project_path: str, ids: dict[str, str]
) -> Iterator[tuple[str, Document]]:
    """Yield each key with the content of its revision. An answer may hold only the first few."""
    keys, wanted, done = list(ids), list(ids.values()), 0
    while rest := wanted[done : done + _IDS_A_REQUEST]:
        found = client.post(f"{project_path}/revision-contents", {"ids": rest})["contents"]
        yield from ((keys[done + n], found[id_]) for n, id_ in enumerate(rest[: len(found)]))
        done += len(found)


def _code_of(rubric: Document) -> str | None:
    code: str | None = rubric.get("check", {}).get("code")
    return code


def _differing(before: dict[str, str], after: dict[str, str], pulled: Iterable[str]) -> list[str]:
    return sorted(differing_keys(before, after).difference(pulled))


def _with_preset(item: Document, as_read: Document) -> Document:
    """Name the file's preset in place of what it supplies, unless it would supply too much."""
    preset = as_read.get("preset")
    if preset is None or "check" in item or not PRESETS[preset].keys() <= item.keys():
        return item
    supplied = PRESETS[preset]
    own = {n: v for n, v in item.items() if n in as_read or n not in supplied or v != supplied[n]}
    return {"key": item["key"], "preset": preset} | own


def as_typed(item: Document, spelled_out: bool) -> Document:
    """As a person would write it: whole points, and a Case's input without `content` around it."""
    fields: Document = {}
    for name, value in item.items():
        if name == "content" and not spelled_out:
            fields |= value
        else:
            fields[name] = int(value) if name == "points" and value == int(value) else value
    return fields
