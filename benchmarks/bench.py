"""What a workload is given: a running Trialbook, the mock judge and, if asked for, the peers."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.mock_judge import judge_server
from benchmarks.peers.lineup import Peers
from benchmarks.processes import Server
from benchmarks.trialbook import Trialbook, trialbook_server


@dataclass(frozen=True)
class Bench:
    trialbook: Trialbook
    judge: Server
    peers: Peers | None
    scratch: Path
    shrink: int

    def size(self, cases: int) -> int:
        """The number of Cases to use where the full workload has `cases`."""
        return max(cases // self.shrink, 2)


@asynccontextmanager
async def open_bench(*, with_peers: bool, shrink: int) -> AsyncIterator[Bench]:
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bench-")))
        judge = await stack.enter_async_context(judge_server(scratch / "judge"))
        server = await stack.enter_async_context(trialbook_server(scratch / "trialbook", judge.url))
        trialbook = await stack.enter_async_context(Trialbook(server))
        peers = Peers(scratch, stack) if with_peers else None
        yield Bench(trialbook, judge, peers, scratch, shrink)
