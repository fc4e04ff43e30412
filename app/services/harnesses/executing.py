"""The job that executes a Harness on some Cases, and saves their results as they arrive."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack
from weakref import WeakValueDictionary

from pydantic_core import from_json

from app.domain.evaluation.evaluations import Obstacle
from app.domain.harnesses.harnesses import HARNESSES
from app.domain.harnesses.run_groups import ExecuteCases, RunGroup
from app.domain.harnesses.worlds import TOOLS
from app.domain.jobs import LeaseLost
from app.domain.models.providers import Blocked, Transient, Unreachable
from app.domain.runs.results import StoredResult
from app.services.benchmarks.versions import layout_of
from app.services.harnesses.executor import Executor
from app.services.harnesses.run_groups import trials_of
from app.services.models.allowance import Allowance
from app.services.runs.submissions import accept, freeze
from app.services.runtime import Caller, Tx
from app.services.work import Work, run_saving
from app.storage import assets, budgets, jobs, results, run_groups, trials

# After this many Cases in a row have used up their attempts, the provider is down for all.
_OUTAGE_CASES = 20

# Shared by a Run's jobs, so that together they start no more sandboxes than are of use.
_turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


async def execute_cases(work: Work, task: ExecuteCases) -> None:
    project = work.job.project
    async with work.reading() as tx:
        group = await run_groups.get(tx, work.job.subject)
        trial = await trials.get(tx, task.trial_id)
        member = next(member for member in group.members if member.run_id == trial.run_id)
        (harness,) = await assets.contents(tx, HARNESSES, [member.harness_id])
        tools = await assets.contents(tx, TOOLS, [*member.tools.values()])
        worlds = await run_groups.worlds(tx, group.id)
        finished = await results.at(tx, trial.id, task.positions, trajectories=False)
        left = [position for position in task.positions if position not in finished]
        ids = (await layout_of(tx, group.version_id)).roster.ids
        cases = await assets.documents(tx, [ids[position] for position in left])
        allowance = Allowance(work.runtime.gateway, await budgets.report(tx, project))
    shift, blocker = _Shift(work, trial.id, allowance), None
    async with AsyncExitStack() as stack:
        # However the job ends, the calls that it made are paid for.
        stack.push_async_callback(shift.charge_unsaved)
        try:
            executor = await Executor.prepare(work, project, harness, tools, worlds, allowance)
            turns = _turns.setdefault(trial.run_id, asyncio.Semaphore(executor.width))
            await shift.execute(executor, turns, list(zip(left, cases, strict=True)))
        except Blocked as blocked:
            blocker = blocked.obstacle
        async with work.writing() as tx:
            await _finish(work, tx, await shift.save(tx), blocker)


class _Shift:
    """One job's executions, and the results that are not saved yet."""

    def __init__(self, work: Work, trial_id: str, allowance: Allowance) -> None:
        self._work, self._trial_id, self._allowance = work, trial_id, allowance
        self._unsaved: list[StoredResult] = []
        self._setback: Obstacle | None = None
        self._setbacks_in_a_row = 0
        self._blocked: Blocked | None = None
        self._beginning, self._has_begun = asyncio.Lock(), False

    async def execute(
        self, executor: Executor, turns: asyncio.Semaphore, cases: list[tuple[int, bytes]]
    ) -> None:
        queue = iter(cases)
        lanes = (self._take_turns(executor, turns, queue) for _ in cases[: executor.width])
        await run_saving(lanes, self._save_so_far)
        if self._blocked:
            raise self._blocked

    async def _take_turns(
        self, executor: Executor, turns: asyncio.Semaphore, queue: Iterator[tuple[int, bytes]]
    ) -> None:
        async with turns:
            await self._read_budget_once()
            await self._execute_each(executor, queue)

    async def _read_budget_once(self) -> None:
        """Other jobs have been spending while this one waited for its first turn."""
        async with self._beginning:
            if not self._has_begun:
                async with self._work.reading() as tx:
                    self._allowance.report = await budgets.report(tx, self._work.job.project)
                self._has_begun = True

    async def _execute_each(self, executor: Executor, queue: Iterator[tuple[int, bytes]]) -> None:
        for position, case in queue:
            if self._blocked:
                return
            try:
                answer, _ = await executor.execute(from_json(case))
            except Blocked as blocked:
                # The Cases in flight are being paid for, so they are seen through.
                self._blocked = blocked
            except Transient as fault:
                # The provider's fault: the Case gets no result, and a resumption takes it up.
                outage = Blocked("provider_unavailable", f"{fault} Resume when it is well.")
                self._setback = outage.obstacle
                self._setbacks_in_a_row += 1
                if isinstance(fault, Unreachable) or self._setbacks_in_a_row >= _OUTAGE_CASES:
                    self._blocked = outage
            else:
                self._unsaved.append(answer.stored(position))
                self._setbacks_in_a_row = 0

    async def _save_so_far(self) -> None:
        if self._unsaved or self._allowance.uncharged.calls:
            async with self._work.writing() as tx:
                await run_groups.save(tx, await self.save(tx))

    async def save(self, tx: Tx) -> RunGroup:
        """Store the results so far. The Run Group is locked, for the caller to save."""
        group = await run_groups.lock(tx, self._work.job.subject)
        if group.state != "running":
            raise LeaseLost
        stored, self._unsaved = self._unsaved, []
        if stored:
            trial = await accept(tx, await trials.lock(tx, self._trial_id), stored)
            if trial.counts.submitted == group.case_count:
                trial = await freeze(tx, trial, allow_partial=True)
            await trials.save(tx, trial)
        return (await self._charge(tx, group)).but(cause=group.cause or self._setback)

    async def charge_unsaved(self) -> None:
        """Outside the lease, which a cancelled job no longer holds."""
        if self._allowance.uncharged.calls:
            async with Caller(self._work.runtime, self._work.actor).writing() as tx:
                group = await run_groups.lock(tx, self._work.job.subject)
                await run_groups.save(tx, await self._charge(tx, group))

    async def _charge(self, tx: Tx, group: RunGroup) -> RunGroup:
        if (spending := self._allowance.take()).calls:
            await budgets.charge(tx, group.project, spending)
            self._allowance.report = await budgets.report(tx, group.project)
        return group.but(spent=group.spent.plus(spending))


async def _finish(work: Work, tx: Tx, group: RunGroup, blocker: Obstacle | None) -> None:
    """End the job and save its locked Run Group. The last job to end says how that ended."""
    await work.finish(tx)
    if blocker:
        group = group.but(cause=blocker)
        # Jobs under way keep what they have paid for, and meet the obstacle themselves.
        await run_groups.drop_waiting_jobs(tx, group.id)
    if not await jobs.any_left(tx, group.id):
        whole = all(trial.state == "completed" for trial in await trials_of(tx, group))
        group = group.but(state="completed", cause=None) if whole else group.but(state="stopped")
    await run_groups.save(tx, group)


async def give_up(work: Work, reason: str) -> None:
    message = f"The work failed {work.job.failures} times in a row. {reason} Resume to try again."
    async with work.writing() as tx:
        group = await run_groups.lock(tx, work.job.subject)
        await _finish(work, tx, group, Obstacle(code="repeated_failure", message=message))
