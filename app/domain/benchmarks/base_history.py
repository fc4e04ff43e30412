"""A Benchmark's stored bases, and which of them a checkout's files descend from."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from app.domain.benchmarks.merges import Checkout

# Each further branch costs reading two more bases.
_MAX_BRANCHES = 4


class BaseHeader(NamedTuple):
    """A stored base, without its content."""

    id: str
    holder: str
    """The user or the Project token that recorded it."""
    author: str
    """The holder's name, which a token shares with the one that replaces it."""
    digest: str
    parents: list[str]
    """The bases that the files were merged against."""
    origin: str | None
    """The base that the files' lock named."""
    kept: bool
    """Whether the checkout kept its id. CI keeps none."""
    settled: bool
    """Whether the apply or the pull came to its end."""
    commit: str | None
    """The commit that was checked out when it was last used."""
    committed_at: datetime | None
    in_history: bool
    """Whether it holds exactly the files of one of the checkout's commits."""
    of_this_commit: bool


class BaseHistory:
    """`headers` are newest first. `holder` and `author` are the caller's."""

    def __init__(
        self, headers: Sequence[BaseHeader], checkout: Checkout, holder: str, author: str
    ) -> None:
        self._headers, self._checkout, self._author = headers, checkout, author
        self._by_id = {header.id: header for header in headers}
        self.named = [header for header in headers if header.id in checkout.bases]
        self.origin = self.named[0].id if self.named else None
        self._own = [header for header in headers if header.holder == holder]
        self.own = next(iter(self._own), None)
        self.last_settled = next((header for header in headers if header.settled), None)

    @cached_property
    def _jobs(self) -> list[BaseHeader]:
        """For a checkout that keeps no base, those that the server remembers in its place."""
        if self._checkout.keeps_base:
            return []
        if self._checkout.commit:
            same_name = (h for h in self._headers if h.author == self._author and not h.kept)
            return [header for header in same_name if header.committed_at]
        return [h for h in self._own if not h.kept and h.origin == self.origin]

    @property
    def last(self) -> BaseHeader | None:
        """The caller's last base, which need not be stored again if nothing has changed."""
        return self.own if self._checkout.keeps_base else next(iter(self._jobs), None)

    @property
    def is_outdated(self) -> bool:
        """Whether a later commit has been applied, as when CI runs an old job."""
        commit = self._checkout.commit
        if not (commit and self._jobs):
            return False
        if (last := self._jobs[0]).commit in (commit.id, *commit.ancestors):
            return False
        assert last.committed_at
        was_applied = any(header.of_this_commit for header in self._jobs)
        return last.committed_at > commit.made_at or (
            was_applied and last.committed_at == commit.made_at
        )

    @cached_property
    def _seen(self) -> list[BaseHeader]:
        earlier = set(self._checkout.commit.earlier_bases if self._checkout.commit else ())
        known = earlier | {header.id for header in [*self.named, *self._jobs[:1]]}
        return [header for header in self._headers if header.in_history or header.id in known]

    @cached_property
    def heads(self) -> list[BaseHeader]:
        """The newest base on each line of work that the files descend from, newest first."""
        covered = self._ancestors(parent for header in self._seen for parent in header.parents)
        return [header for header in self._seen if header.id not in covered][:_MAX_BRANCHES]

    @cached_property
    def proven(self) -> list[BaseHeader]:
        """The bases that were recorded in this history, and not copied in by a squash or a pick."""
        if (commit := self._checkout.commit) is None:
            return self._seen
        commits = {None, commit.id, *commit.ancestors}
        # A shallow clone cannot show that it follows the last job, so its date has to.
        assumed = self._jobs[:1] if commit.is_shallow else []
        return [h for h in self._seen if h.in_history or h.commit in commits or h in assumed]

    def fork(self, one: Iterable[BaseHeader], other: BaseHeader) -> BaseHeader | None:
        """The newest base that both lines of work descend from."""
        common = self._ancestors(header.id for header in one) & self._ancestors([other.id])
        return next((header for header in self._headers if header.id in common), None)

    def _ancestors(self, ids: Iterable[str]) -> set[str]:
        """These bases and all that they descend from."""
        found, pending = set(), list(ids)
        while pending:
            if (base_id := pending.pop()) not in found and base_id in self._by_id:
                found.add(base_id)
                pending += self._by_id[base_id].parents
        return found
