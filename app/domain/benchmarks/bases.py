"""The base of a merge: what a checkout's files held when they were last applied or pulled."""

from collections.abc import Collection, Mapping
from typing import Self

from pydantic import Field

from app.domain.benchmarks.merges import Document, FileContents
from app.domain.benchmarks.next_versions import KINDS, Part
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.model import Model

Digests = Mapping[Part, Mapping[str, str]]
# A digest of None stands for an item that is absent.
Replacements = Mapping[Part, Mapping[str, str | None]]


class Base(Model):
    digests: dict[Part, dict[str, str]] = Field(default_factory=dict)
    is_whole: bool = False
    """The files held nothing beyond `digests`. Otherwise nothing is known of other keys."""
    judge: JudgeSettings | None = None
    described: dict[str, str] = Field(default_factory=dict)
    contents: dict[str, Document] = Field(default_factory=dict)
    """By digest, the items that were never published as they stood in the files."""
    sent: dict[Part, dict[str, list[str]]] = Field(default_factory=dict)
    """The digests that the checkout has been told to publish since. They are no other's change."""
    before_pull: dict[Part, dict[str, str | None]] = Field(default_factory=dict)
    """What the last pull replaced, until the files are merged from a clean commit."""

    def without(self, keys: Mapping[Part, Collection[str]]) -> Self:
        """What is left of the base when these items may never have been in the files."""
        digests = replaced(self.digests, {part: dict.fromkeys(keys[part]) for part in keys})
        return self.but(digests=digests, is_whole=False, sent={}, before_pull={})

    def joined(self, other: "Base", fork: "Base") -> Self:
        """The base of files that hold both lines of work. This one wins where both have changed."""
        theirs: dict[Part, dict[str, str | None]] = {}
        for part in KINDS:
            ours, now, was = (base.digests.get(part, {}) for base in (self, other, fork))
            changed = differing_keys(now, was)
            theirs[part] = {key: now.get(key) for key in changed if ours.get(key) == was.get(key)}
        return self.but(
            digests=replaced(self.digests, theirs),
            judge=other.judge if self.judge == fork.judge else self.judge,
            contents=other.contents | self.contents,
            before_pull=other.before_pull | self.before_pull,
        )

    def as_far_as_held(self, fork: "Base", file: FileContents) -> "Base":
        """Narrow a base that was copied from another branch, unless the files have all its work.

        A cherry-pick brings one commit's lock file, but not the earlier commits that it covers.
        """
        held: dict[Part, dict[str, str | None]] = {}
        lacks_some = False
        for part in KINDS:
            ours, now, was = (side.digests.get(part, {}) for side in (file, self, fork))
            changed = differing_keys(now, was)
            lacks_some |= any(ours.get(key) == was.get(key) for key in changed)
            held[part] = {key: now.get(key) for key in changed if ours.get(key) == now.get(key)}
        return fork.but(digests=replaced(fork.digests, held)) if lacks_some else self

    def beside(self, own: "Base", file: FileContents) -> Self:
        """Another's base, where what the caller has not changed since `own` counts as unchanged.

        Outside version control nothing else shows that the caller has seen the other's changes.
        """
        unchanged: dict[Part, dict[str, str | None]] = {}
        for part in KINDS:
            ours, before = file.digests.get(part, {}), own.digests.get(part, {})
            differing = differing_keys(ours, self.digests.get(part, {}))
            unchanged[part] = {k: ours.get(k) for k in differing if ours.get(k) == before.get(k)}
        judge = file.judge if file.judge == own.judge else self.judge
        return self.but(digests=replaced(self.digests, unchanged), judge=judge)

    def lost_pull(self, part: Part, file: Mapping[str, str]) -> Mapping[str, str | None]:
        """What the last pull replaced, if the file holds none of what it wrote.

        That happens when a pull is discarded, or a spreadsheet that was open is saved over it.
        """
        pulled, before = self.digests.get(part, {}), self.before_pull.get(part, {})
        is_held = any(
            file.get(key) == pulled.get(key) or (was is None and key in file)
            for key, was in before.items()
        )
        return {} if is_held else before

    def settled(self, file: FileContents, unsettled: Replacements) -> "Base":
        """The base once these files are merged, except for the items in `unsettled`."""
        digests = replaced(file.digests, unsettled)
        contents = self.contents | {
            file.digests[part][key]: content
            for part, items in file.contents.items()
            for key, content in items.items()
            if key in file.digests.get(part, {})
        }
        wanted = {d for items in digests.values() for d in items.values()} if contents else ()
        # Once a pull is committed, only a further commit can undo it, and that is deliberate.
        is_committed = file.checkout.commit and file.checkout.commit.is_clean
        still_pulled = {
            part: before
            for part, before in ({} if is_committed else self.before_pull).items()
            if not self.lost_pull(part, digests[part])
        }
        return Base.model_construct(
            digests=digests,
            is_whole=True,
            judge=file.judge,
            described=file.described,
            contents={digest: each for digest, each in contents.items() if digest in wanted},
            before_pull=still_pulled,
        )


def differing_keys(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    """The keys that only one side has, or whose digests differ."""
    return {key for key, _ in one.items() ^ other.items()}


def replaced(digests: Digests, by: Replacements) -> dict[Part, dict[str, str]]:
    after = {part: {**digests.get(part, {}), **by.get(part, {})} for part in KINDS}
    return {
        part: {k: digest for k, digest in items.items() if digest} for part, items in after.items()
    }
