"""Launching, following, cancelling and resuming Run Groups."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from time import monotonic

import numpy as np
from pydantic_core import from_json

from app.domain.access.actors import Role
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.snapshots import BATCH_BYTES
from app.domain.errors import Conflict, Invalid
from app.domain.groups import split
from app.domain.harnesses.harnesses import HARNESSES, HarnessVersion
from app.domain.harnesses.run_groups import (
    ExecuteCases,
    GroupedRun,
    LaunchPlan,
    NewRunGroup,
    RunGroup,
    RunGroupQuery,
    RunGroupReport,
    Spent,
)
from app.domain.ids import digest_of, new_id
from app.domain.paging import Page
from app.domain.runs.runs import Candidate, RunOrigin, RunPlan
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import get_version, open_pair_index, pair_index_of
from app.services.evaluation.endings import announce_run_group
from app.services.evaluation.evaluations import wait_for_trial
from app.services.harnesses import harnesses
from app.services.runs.submissions import freeze, start_run, start_trial
from app.services.runtime import Caller, Tx
from app.storage import assets, jobs
from app.storage.harnesses import run_groups
from app.storage.runs import results, trials

_CASES_A_JOB = 1000
# A worker has only so many sandboxes, so a Trial of code is cut into enough jobs for several.
_CODE_JOBS, _LEAST_CASES_A_JOB = 24, 100
_MAX_EXECUTIONS = 2_000_000


async def create_run_group(tx: Tx, version_id: str, new: NewRunGroup) -> RunGroupReport:
    """Launch exact Harness Versions, all of which must be active, on every Case."""
    project = (await get_version(tx, version_id)).project
    # The console's form can name a Version outside the Project that its route checked.
    tx.actor.require("submitter", project)
    chosen: list[HarnessVersion] = []
    for row, ref in enumerate(new.harnesses):
        harness = await harnesses.named_version(tx, project, ref, f"harnesses[{row}]")
        if harness.status != "active":
            raise Conflict("harness_inactive", f"{harness.name} is not active. Activate it first.")
        if harness in chosen:
            message = f"{harness.name} is named twice. To repeat it, set `trials`."
            raise Invalid.at(f"harnesses[{row}]", "duplicate_key", message)
        chosen.append(harness)
    return await launch(tx, version_id, chosen, new, may_represent=True)


async def launch(
    tx: Tx,
    version_id: str,
    chosen: Sequence[HarnessVersion],
    plan: LaunchPlan,
    *,
    positions: Sequence[int] | None = None,
    may_represent: bool = False,
    origin: dict[str, str] | None = None,
) -> RunGroupReport:
    """Start a Run of each Version, active or not, on the Cases at `positions` or else on all."""
    pair_index = await open_pair_index(tx, version_id)
    project, everything = pair_index.version.project, range(len(pair_index.case_index))
    wanted = list(everything) if positions is None else sorted({int(p) for p in positions})
    if not (chosen and wanted and wanted[0] in everything and wanted[-1] in everything):
        raise ValueError("A launch needs a Harness, and positions among the Version's Cases.")
    tx.limits.enforce("run_trials", plan.trials, "Trials in a Run", "trials")
    if (executions := len(wanted) * plan.trials * len(chosen)) > _MAX_EXECUTIONS:
        message = f"The limit is {_MAX_EXECUTIONS:,} executions. This would make {executions:,}."
        raise Invalid.at("trials", "limit_exceeded", message)
    for harness in chosen:
        await harnesses.require_runnable(tx, project, harness)
    refs = await _world_refs(tx, pair_index, wanted) if any(h.tools for h in chosen) else set()
    worlds = await harnesses.pin_worlds(tx, project, refs)

    group_id, members = new_id("rungroup"), {}
    # The order is fixed to avoid deadlocks, since each Run locks its candidate.
    for harness in sorted(chosen, key=lambda harness: harness.id):
        tools = await harnesses.pin_tools(tx, project, harness.tools)
        ids = (origin or {}) | {"harness_id": harness.id, "run_group_id": group_id}
        run = await start_run(
            *(tx, pair_index, _run_plan(harness, plan, tools, worlds)),
            RunOrigin(source="managed", origin=ids),
            may_represent=may_represent and positions is None,
        )
        for _ in range(plan.trials):
            await start_trial(tx, run, pair_index)
        members[harness.id] = GroupedRun(
            run_id=run.id, harness_id=harness.id, harness=harness.name, tools=tools
        )
    group = RunGroup(
        id=group_id,
        project=project,
        version_id=version_id,
        state="running",
        cause=None,
        members=[members[harness.id] for harness in chosen],
        case_count=len(wanted),
        spent=Spent(),
        origin=origin or {},
        author=tx.actor.name,
        created_at=datetime.now(UTC),
    )
    await run_groups.add(tx, group, None if positions is None else wanted, worlds)
    await _queue_unfinished(tx, group)
    await tx.audit(project, "run_group.launched", group.id)
    return await _report(tx, group)


def _run_plan(
    harness: HarnessVersion, plan: LaunchPlan, tools: dict[str, str], worlds: dict[str, str]
) -> RunPlan:
    pins = {"tools": tools, "worlds": digest_of(worlds)} if tools else {}
    sampling = harness.configuration.model_dump(
        include={"temperature", "max_tokens"}, exclude_none=True
    )
    return RunPlan(
        candidate=Candidate(
            name=harness.key, revision=str(harness.number), weights=harness.weights
        ),
        planned_trials=plan.trials,
        aggregation=plan.aggregation,
        use_for_score=plan.use_for_score,
        settings=dict(harness.model or {}) | sampling | pins,
    )


async def _world_refs(tx: Tx, pair_index: PairIndex, positions: list[int]) -> set[str]:
    refs: set[str | None] = set()
    for part in split(pair_index.case_index.sizes[positions], BATCH_BYTES):
        documents = await assets.documents(
            tx, [pair_index.case_index.ids[positions[i]] for i in part]
        )
        refs.update(from_json(document).get("world_instance_ref") for document in documents)
    return {ref for ref in refs if ref}


async def _queue_unfinished(tx: Tx, group: RunGroup) -> None:
    case_index = (await pair_index_of(tx, group.version_id)).case_index
    wanted = np.array(await run_groups.positions(tx, group.id) or range(len(case_index)))
    chosen = await assets.contents(tx, HARNESSES, [member.harness_id for member in group.members])
    with_code = {m.run_id for m, harness in zip(group.members, chosen, strict=True) if harness.code}
    payloads = []
    for trial in await trials_of(tx, group):
        left = wanted
        if trial.counts.submitted:
            left = np.setdiff1d(wanted, np.concatenate(await results.positions(tx, trial.id)))
        most = _CASES_A_JOB
        if trial.run_id in with_code:
            most = min(max(len(left) // _CODE_JOBS, _LEAST_CASES_A_JOB), most)
        weights = np.maximum(case_index.sizes[left], BATCH_BYTES // most)
        payloads += [
            ExecuteCases(trial_id=trial.id, positions=left[part.start : part.stop].tolist())
            for part in (split(weights, BATCH_BYTES) if len(left) else [])
        ]
    await tx.enqueue(group.project, group.id, payloads)


async def trials_of(tx: Tx, group: RunGroup) -> list[Trial]:
    by_run = await trials.of_runs(tx, [member.run_id for member in group.members])
    return [trial for found in by_run.values() for trial in found]


async def _report(tx: Tx, group: RunGroup) -> RunGroupReport:
    return RunGroupReport.on(group, await trials_of(tx, group))


async def report_run_group(tx: Tx, group_id: str) -> RunGroupReport:
    group = await run_groups.get(tx, group_id)
    tx.actor.require("viewer", group.project, ("Run Group", group_id))
    return await _report(tx, group)


async def list_run_groups(tx: Tx, version_id: str, query: RunGroupQuery) -> Page[RunGroupReport]:
    await get_version(tx, version_id)
    page = await run_groups.page(tx, version_id, query)
    by_run = await trials.of_runs(tx, [m.run_id for group in page.items for m in group.members])
    reports = [
        RunGroupReport.on(group, [trial for m in group.members for trial in by_run[m.run_id]])
        for group in page.items
    ]
    return Page(items=reports, next_cursor=page.next_cursor)


async def wait_for_run_group(caller: Caller, group_id: str, seconds: float) -> RunGroupReport:
    """The Run Group once it has stopped or been evaluated, or as it is after `seconds`."""
    deadline, read = monotonic() + seconds, partial(report_run_group, group_id=group_id)
    report = await caller.wait_for(group_id, read, lambda group: group.state != "running", seconds)
    unjudged = [trial for trial in report.trials if trial.evaluation and not trial.is_evaluated]
    if not unjudged or monotonic() >= deadline:
        return report
    for trial in unjudged:
        await wait_for_trial(caller, trial.id, deadline - monotonic())
    async with caller.reading() as tx:
        return await read(tx)


async def cancel_run_group(tx: Tx, group_id: str) -> RunGroupReport:
    """Stop for good. The results so far are evaluated, and the other Cases stay missing."""
    group = await _lock(tx, group_id)
    if group.state == "completed":
        raise Conflict("run_group_ended", "Every Case has been executed already.")
    if group.state != "cancelled":
        for trial in await trials_of(tx, group):
            if (trial := await trials.get(tx, trial.id, lock=True)).state == "open":
                await trials.save(tx, await freeze(tx, trial, allow_partial=True))
        await jobs.cancel(tx, group.id)
        await run_groups.save(tx, group := group.but(state="cancelled"))
        await announce_run_group(tx, group.project, group.id)
        await tx.audit(group.project, "run_group.cancelled", group.id)
    return await _report(tx, group)


async def resume_run_group(tx: Tx, group_id: str) -> RunGroupReport:
    """Execute what a stopped Run Group has left. One that is under way or done is unchanged."""
    group = await _lock(tx, group_id)
    if group.state == "cancelled":
        raise Conflict("run_group_ended", "It was cancelled, so its Trials are frozen.")
    if group.state == "stopped":
        await run_groups.save(tx, group := group.but(state="running", cause=None))
        await _queue_unfinished(tx, group)
        await tx.audit(group.project, "run_group.resumed", group.id)
    return await _report(tx, group)


async def _lock(tx: Tx, group_id: str) -> RunGroup:
    group = await run_groups.get(tx, group_id, lock=True)
    # Cancelling a Goal's Run Group ends the Goal, and resuming it spends the Goal's budget.
    role: Role = "editor" if "goal_id" in group.origin else "submitter"
    tx.actor.require(role, group.project, ("Run Group", group_id))
    return group
