"""Finding the base that a checkout's files are merged against, and recording the next one."""

import asyncio
from dataclasses import dataclass

from app.domain.benchmarks.base_history import BaseHeader, BaseHistory
from app.domain.benchmarks.bases import Base
from app.domain.benchmarks.merges import Checkout, FileContents, RecordedBase
from app.domain.ids import digest_of
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage.benchmarks import merge_bases


@dataclass(frozen=True)
class CheckoutBases:
    tx: Tx
    project: str
    benchmark: str
    checkout: Checkout
    history: BaseHistory

    async def base_for(self, file: FileContents) -> Base:
        history, heads = self.history, self.history.heads
        if not heads:
            return await self._own_work()
        base = await self._read_head(heads[0], file)
        for index, head in enumerate(heads[1:], 1):
            fork = await self.read(history.fork(heads[:index], head))
            base = await asyncio.to_thread(base.joined, await self._read_head(head, file), fork)
        if self.checkout.commit is None and heads[0].holder != _holder(self.tx):
            return await asyncio.to_thread(base.beside, await self.read(history.own), file)
        return base

    async def _read_head(self, head: BaseHeader, file: FileContents) -> Base:
        base, proven = await self.read(head), self.history.proven
        if head in proven:
            return base
        fork = await self.read(self.history.fork(proven, head))
        return await asyncio.to_thread(base.as_far_as_held, fork, file)

    async def _own_work(self) -> Base:
        """Files of unknown age may replace the caller's own work, but nobody else's."""
        # Under version control, a base that is not in the files' history is another branch's.
        if self.history.own is None or self.checkout.commit:
            return Base()
        others = await merge_bases.keys_of_others(self.tx, self.project, self.tx.actor.name)
        return await asyncio.to_thread((await self.read(self.history.own)).without, others)

    async def read(self, header: BaseHeader | None) -> Base:
        if header is None:
            return Base()
        stored = await merge_bases.content(self.tx, header.id)
        return await run_in_thread_if(len(stored) > 2**18, Base.model_validate_json, stored)

    async def record(self, base: Base) -> RecordedBase:
        """Store the base unless it is stored already, so that an idle apply changes no file."""
        stored = await asyncio.to_thread(lambda: base.model_dump_json().encode())
        digest, history, commit = digest_of(stored), self.history, self.checkout.commit
        settled = base.is_whole and not any(base.sent.values())
        if history.last and history.last.digest == digest:
            base_id = history.last.id
        else:
            base_id = await merge_bases.add(
                *(self.tx, self.project, self.benchmark, _holder(self.tx), stored),
                author=self.tx.actor.name,
                digest=digest,
                parents=[header.id for header in history.heads],
                origin=history.origin,
                kept=self.checkout.keeps_base,
                settled=settled,
            )
        if commit:
            await merge_bases.add_commit(
                self.tx, base_id, commit, exact=settled and commit.is_clean
            )
        same = (header.id for header in history.named if header.digest == digest)
        return RecordedBase(id=next(same, base_id), replaces=[h.id for h in history.named])


async def find_bases(tx: Tx, project: str, benchmark: str, checkout: Checkout) -> CheckoutBases:
    headers = await merge_bases.headers(tx, project, benchmark, checkout.commit)
    history = BaseHistory(headers, checkout, _holder(tx), tx.actor.name)
    return CheckoutBases(tx, project, benchmark, checkout, history)


def _holder(tx: Tx) -> str:
    """A user's tokens share their bases. Project tokens can share a name, so each has its own."""
    return f"user:{tx.actor.user}" if tx.actor.user else f"token:{tx.actor.token_id}"
