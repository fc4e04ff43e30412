"""Finding the base that a checkout's files are merged against, and recording the next one."""

import asyncio
from dataclasses import dataclass

from app.domain.benchmarks.bases import Base, BaseHeader
from app.domain.benchmarks.merges import Checkout, FileContents, RecordedBase
from app.domain.ids import digest_of
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage.benchmarks import merge_bases


@dataclass(frozen=True)
class CheckoutBases:
    """The stored bases that bear on one request."""

    tx: Tx
    project: str
    benchmark: str
    checkout: Checkout
    named: list[BaseHeader]
    """Those that the checkout names and this Benchmark has, newest first."""
    own: BaseHeader | None
    """The caller's last one, leaving out those of later commits."""
    continued: BaseHeader | None
    """The caller's last one from the same named base, for a checkout that keeps no record."""

    async def base_for(self, file: FileContents) -> Base:
        if self.continued:
            return await read_base(self.tx, self.continued.id)
        if self.named and self.named[0].holder == _holder(self.tx):
            return await read_base(self.tx, self.named[0].id)
        own = await read_base(self.tx, self.own and self.own.id)
        if self.named:
            named = await read_base(self.tx, self.named[0].id)
            return await asyncio.to_thread(named.beside, own, file)
        if self.own is None:
            return own
        # These files may be older than the caller's base, so it only covers the caller's own work.
        others = await merge_bases.keys_of_others(self.tx, self.project, self.tx.actor.name)
        return await asyncio.to_thread(own.without, others)

    async def record(self, base: Base) -> RecordedBase:
        """Store the base unless it is stored already, so that an idle apply changes no file."""
        stored = await asyncio.to_thread(lambda: base.model_dump_json().encode())
        digest, origin = digest_of(stored), self.named[0] if self.named else None
        last = self.own if self.checkout.keeps_base else self.continued
        if last is None or last.digest != digest:
            last = await merge_bases.add(
                *(self.tx, self.project, self.benchmark, _holder(self.tx)),
                *(self.checkout, origin and origin.id, stored, digest),
                settled=base.is_whole and not any(base.sent.values()),
            )
        kept = origin if origin and origin.digest == digest else last
        return RecordedBase(id=kept.id, replaces=[each.id for each in self.named])


async def find_bases(tx: Tx, project: str, benchmark: str, checkout: Checkout) -> CheckoutBases:
    named = await merge_bases.among(tx, project, benchmark, checkout.bases)
    whose = project, benchmark, _holder(tx), checkout.commit
    own, continued = await merge_bases.last_of(tx, *whose), None
    if not checkout.keeps_base:
        continued = await merge_bases.last_from(tx, *whose, named[0].id if named else None)
    return CheckoutBases(tx, project, benchmark, checkout, named, own, continued)


async def read_base(tx: Tx, base_id: str | None) -> Base:
    if base_id is None:
        return Base()
    stored = await merge_bases.content(tx, base_id)
    return await run_in_thread_if(len(stored) > 2**18, Base.model_validate_json, stored)


def _holder(tx: Tx) -> str:
    """A user's tokens share their bases. Project tokens can share a name, so each has its own."""
    return f"user:{tx.actor.user}" if tx.actor.user else f"token:{tx.actor.token_id}"
