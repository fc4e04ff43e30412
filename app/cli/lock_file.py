"""The lock file beside a benchmark file, which names the base of the files' next merge."""

import os
import re
from pathlib import Path

from app.cli.files import replace_file
from app.cli.git import git
from app.client.http import Document

SUFFIX = ".trialbook.lock"

_HEADING = """\
# `trialbook apply` and `trialbook pull` record here what these files were last merged with.
# Commit it with them. If git reports a conflict in it, keep the lines of both sides.
"""
_LINE = re.compile(r"^(base_[0-9a-f]+)(?: ([0-9a-f]+))?\s*$", re.MULTILINE)
# Each server that the files are applied to has a line.
_MOST_LINES = 20


class LockFile:
    def __init__(self, benchmark_file: Path, *, writes: bool) -> None:
        self.path, self._folder = benchmark_file.with_suffix(SUFFIX), benchmark_file.parent
        self._writes = writes and os.access(self._folder, os.W_OK)
        head = self._git("show", "--no-patch", "--no-show-signature", "--format=%H %cI", "HEAD")
        self._commit = dict(zip(("id", "made_at"), head.split(), strict=True)) if head else None
        self._text = self.path.read_text("utf-8", "replace") if self.path.exists() else ""
        self._bases = self._true_bases()
        """By id, the commit that was checked out when each was recorded."""
        self.is_new = False

    @property
    def checkout(self) -> Document:
        bases = list(self._bases)[-_MOST_LINES:]
        return {"bases": bases, "keeps_base": self._writes, "commit": self._commit}

    def record(self, base: Document | None) -> None:
        if base is None or not self._writes:
            return
        commit = self._bases.get(base["id"], self._commit["id"] if self._commit else "")
        replaced = set(base["replaces"]) - {base["id"]}
        bases = {i: at for i, at in self._bases.items() if i not in replaced} | {base["id"]: commit}
        self._bases = dict(list(bases.items())[-_MOST_LINES:])
        text = _HEADING + "".join(f"{i} {at}".strip() + "\n" for i, at in self._bases.items())
        if text != self._text:
            self.is_new |= not self._text
            replace_file(self.path, text.encode())
            self._text = text

    def _true_bases(self) -> dict[str, str]:
        """Git carries an uncommitted line to another branch, of whose files it is not true."""
        written = dict(_LINE.findall(self._text))
        if not (written and self._commit):
            return written
        committed = dict(_LINE.findall(self._git("show", f"HEAD:./{self.path.name}") or ""))
        true = {
            base: commit
            for base, commit in written.items()
            if base in committed
            or not commit
            or self._git("merge-base", "--is-ancestor", commit, "HEAD") is not None
        }
        return true if true == written else committed | true

    def _git(self, *arguments: str) -> str | None:
        printed = git("-C", str(self._folder), *arguments)
        return None if printed is None else printed.decode(errors="replace")
