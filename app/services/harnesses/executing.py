"""The job that executes a Harness on some Cases, and saves their results as they arrive."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from pydantic_core import from_json

from app.domain.errors import NotFound, Unavailable
from app.domain.evaluation.evaluations import StopReason
from app.domain.harnesses.harnesses import HARNESSES
from app.domain.harnesses.run_groups import ExecuteCases, RunGroup
from app.domain.harnesses.worlds import TOOLS
from app.domain.jobs import LeaseLost
from app.domain.models.providers import Blocked, Spending, Transient, Unreachable
from app.domain.runs.results import StoredResult
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.endings import announce_run_group
from app.services.harnesses.executor import Executor
from app.services.harnesses.run_groups import trials_of
from app.services.metering.meter import Meter
from app.services.runs.submissions import accept, freeze
from app.services.runtime import Caller, Tx
from app.services.work import JobContext, run_saving, save_answers
from app.storage import assets, jobs
from app.storage.harnesses import run_groups
from app.storage.runs import results, trials

# After this many Cases in a row have used up their attempts, the provider is down for all.
_OUTAGE_CASES = 20

# A Run's jobs share a semaphore, so that together they start no more sandboxes than are useful.
_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


async def execute_cases(context: JobContext, payload: ExecuteCases) -> None:
    project = context.job.project
    async with context.reading() as tx:
        group = await run_groups.get(tx, context.job.subject)
        trial = await trials.get(tx, payload.trial_id)
        member = next(member for member in group.members if member.run_id == trial.run_id)
        (harness,) = await assets.contents(tx, HARNESSES, [member.harness_id])
        tools = await assets.contents(tx, TOOLS, [*member.tools.values()])
        worlds = await run_groups.worlds(tx, group.id)
        finished = await results.at(tx, trial.id, payload.positions, trajectories=False)
        left = [position for position in payload.positions if position not in finished]
        ids = (await pair_index_of(tx, group.version_id)).case_index.ids
        cases = await assets.documents(tx, [ids[position] for position in left])
    blocker = None
    async with context.runtime.gateway.meter(project) as meter:
        batch = HarnessBatch(context, meter, trial.id)
        try:
            executor = await Executor.prepare(context, project, harness, tools, worlds, meter)
            slots = _slots.setdefault(trial.run_id, asyncio.Semaphore(executor.width))
            await batch.run(executor, slots, list(zip(left, cases, strict=True)))
        except Blocked as blocked:
            blocker = blocked.stop_reason
        finally:
            await batch.report_spending()
    async with context.writing() as tx:
        group = await _lock_running(tx, context)
        await _finish(context, tx, group.but(cause=group.cause or batch.provider_fault), blocker)


class HarnessBatch:
    """One job's executions, and the results that are not saved yet."""

    def __init__(self, context: JobContext, meter: Meter, trial_id: str) -> None:
        self._context, self._meter, self._trial_id = context, meter, trial_id
        self._unsaved: list[StoredResult] = []
        self._reported = Spending()
        self.provider_fault: StopReason | None = None
        """Why some Case was left without a result."""
        self._faults_in_a_row = 0
        self._stop: Exception | None = None

    async def run(
        self, executor: Executor, slots: asyncio.Semaphore, cases: list[tuple[int, bytes]]
    ) -> None:
        queue = iter(cases)
        lanes = (self._execute_each(executor, slots, queue) for _ in cases[: executor.width])
        await run_saving(lanes, self._save)
        if self._stop:
            raise self._stop

    async def _execute_each(
        self, executor: Executor, slots: asyncio.Semaphore, queue: Iterator[tuple[int, bytes]]
    ) -> None:
        async with slots:
            for position, case in queue:
                if self._stop:
                    return
                await self._execute(executor, position, case)

    async def _execute(self, executor: Executor, position: int, case: bytes) -> None:
        document = from_json(case)
        try:
            answer, _ = await executor.execute(document)
        except (Blocked, Unavailable) as stop:
            # The Cases in flight are being paid for, so they are allowed to finish.
            self._stop = self._stop or stop
        except Transient as fault:
            # The provider is at fault, so the Case has no result until the group is resumed.
            outage = Blocked("provider_unavailable", f"{fault} Resume when it is well.")
            way_out = "If only this Case keeps failing, cancel to have the others evaluated."
            detail = f"Case {document['key']!r} has no result. {outage} {way_out}"
            self.provider_fault = StopReason(code=outage.stop_reason.code, message=detail)
            self._faults_in_a_row += 1
            if isinstance(fault, Unreachable) or self._faults_in_a_row >= _OUTAGE_CASES:
                self._stop = self._stop or outage
        else:
            self._unsaved.append(answer.stored(position))
            self._faults_in_a_row = 0

    async def _save(self) -> None:
        if self._unsaved:
            stored, self._unsaved, spent = self._unsaved, [], replace(self._meter.spent)
            write = partial(self._store, stored, spent.since(self._reported))
            await save_answers(self._context, write, self._meter)
            self._reported = spent

    async def _store(self, stored: list[StoredResult], spent: Spending, tx: Tx) -> None:
        group = await _lock_running(tx, self._context)
        trial = await accept(tx, await trials.get(tx, self._trial_id, lock=True), stored)
        if trial.state == "open" and trial.counts.submitted == group.case_count:
            trial = await freeze(tx, trial, allow_partial=True)
        await trials.save(tx, trial)
        group = group.but(spent=group.spent.plus(spent), cause=group.cause or self.provider_fault)
        await run_groups.save(tx, group)

    async def report_spending(self) -> None:
        """Add the calls that gave no saved result to the Run Group's figures."""
        if (spent := self._meter.spent.since(self._reported)).calls:
            # This write needs no lease, which a cancelled job has lost. The budget is separate.
            with suppress(NotFound, Unavailable):
                async with Caller(self._context.runtime, self._context.actor).writing() as tx:
                    group = await run_groups.get(tx, self._context.job.subject, lock=True)
                    await run_groups.save(tx, group.but(spent=group.spent.plus(spent)))


async def _lock_running(tx: Tx, context: JobContext) -> RunGroup:
    group = await run_groups.get(tx, context.job.subject, lock=True)
    if group.state != "running":
        raise LeaseLost
    return group


async def _finish(context: JobContext, tx: Tx, group: RunGroup, blocker: StopReason | None) -> None:
    """End the job and save its locked Run Group. The last job sets the group's final state."""
    await context.finish(tx)
    if blocker:
        group = group.but(cause=blocker)
        await jobs.drop_waiting(tx, group.id, ExecuteCases.kind)
    if not await jobs.any_left(tx, group.id):
        whole = all(trial.state == "completed" for trial in await trials_of(tx, group))
        group = group.but(state="completed", cause=None) if whole else group.but(state="stopped")
    await run_groups.save(tx, group)
    if group.state != "running":
        await announce_run_group(tx, group.project, group.id, stopped=group.state == "stopped")


async def give_up(context: JobContext, reason: str) -> None:
    message = (
        f"The work failed {context.job.failures} times in a row. {reason} Resume to try again."
    )
    async with context.writing() as tx:
        group = await run_groups.get(tx, context.job.subject, lock=True)
        await _finish(context, tx, group, StopReason(code="repeated_failure", message=message))
