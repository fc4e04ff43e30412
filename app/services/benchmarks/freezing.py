"""Freezing a Benchmark Version."""

import asyncio
from collections.abc import Sequence
from itertools import islice

import numpy as np

from app.domain.assets import AssetHeader
from app.domain.benchmarks.applicability import resolve_pairs
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.benchmarks.gate_rubrics import lost_gates, manager_required_message, near_misses
from app.domain.benchmarks.pair_index import Pairs, RubricTable
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.standards import POLICIES, RUBRICS, Policy, Rubric, policy_keys
from app.domain.benchmarks.versions import NewVersion, Version
from app.domain.checks.models import list_fault, needs_case
from app.domain.checks.similarity import SimilarityCheck
from app.domain.errors import Cause, Forbidden, Invalid, NotFound
from app.domain.ids import digest_of
from app.domain.models.providers import Blocked
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.next_versions import chosen
from app.services.benchmarks.snapshots import (
    SnapshotDraft,
    case_index_of,
    draft_snapshot,
    get_snapshot,
    store_snapshot,
)
from app.services.benchmarks.versions import pair_index_of
from app.services.models.budgets import require_provider
from app.services.runtime import Tx, running
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.benchmarks import versions

_MAX_CAUSES = 1000


async def create_version(tx: Tx, project: str, benchmark: str, new: NewVersion) -> Version:
    await require_open_benchmark(tx, project, benchmark)
    await assets.lock(tx, project)
    cases = await _cases(tx, project, benchmark, new)
    rubrics = await chosen(tx, project, benchmark, "rubrics", new.rubrics)
    return await freeze_version(tx, project, benchmark, new, cases, rubrics)


async def freeze_version(
    tx: Tx,
    project: str,
    benchmark: str,
    new: NewVersion,
    cases: SnapshotDraft,
    headers: Sequence[AssetHeader],
) -> Version:
    """Freeze a Version. The caller is an editor, holds the Project's lock and sorts `headers`."""
    if new.judge:
        require_provider(tx, new.judge.provider, "judge.provider")
    policy_headers, rubric_headers, rubrics, faults = await policies_and_rubrics(
        tx, project, headers, new.rubrics is None
    )
    if faults:
        raise Invalid.of(faults)
    policies = await assets.contents(tx, POLICIES, [header.id for header in policy_headers])
    pairs = await asyncio.to_thread(resolve_pairs, cases.case_index, policies, rubrics, tx.limits)
    rubric_table = _summarize(policy_headers, rubric_headers, rubrics)
    if new.judge is None and (needing := pairs.rubrics[rubric_table.judged[pairs.rubrics]]).size:
        message = (
            f"Rubric {rubrics[needing[0]].key!r} has no check, so the Version needs a `judge`."
        )
        raise Invalid.at("judge", "judge_required", message)
    if faults := await faults_in_rubrics(tx, project, cases, policies, rubrics, pairs):
        raise Invalid.of(faults)

    judge = new.judge and new.judge.model_dump(exclude_none=True)
    digest = digest_of(
        [cases.digest, [s.digest for s in (*policy_headers, *rubric_headers)], judge]
    )
    latest = await versions.numbered(tx, project, benchmark, None)
    if new.if_changed and latest and latest.digest == digest:
        return latest
    if latest and not tx.actor.can("manager", project):
        await _require_gates_kept(tx, latest, rubric_headers, rubrics, pairs)
    version = await versions.add(
        tx,
        project=project,
        benchmark=benchmark,
        number=latest.number + 1 if latest else 1,
        snapshot_id=new.snapshot_id or (await store_snapshot(tx, project, benchmark, cases)).id,
        digest=digest,
        judge=judge,
        case_count=len(cases.case_index),
        policy_count=len(policies),
        rubric_count=len(rubrics),
        pair_count=len(pairs.cases),
        standard=rubric_table.pack(),
        pairs=pairs.pack(),
        note=new.note,
        author=tx.actor.name,
    )
    await tx.audit(project, "version.created", version.id, name=version.name)
    return version


async def _cases(tx: Tx, project: str, benchmark: str, new: NewVersion) -> SnapshotDraft:
    if new.snapshot_id is None:
        return await draft_snapshot(
            tx, project, await chosen(tx, project, benchmark, "cases", new.cases)
        )
    try:
        snapshot = await get_snapshot(tx, new.snapshot_id)
        if (snapshot.project, snapshot.benchmark) == (project, benchmark):
            return SnapshotDraft(await case_index_of(tx, snapshot), snapshot.digest)
    except NotFound:
        pass
    message = f"This Benchmark has no Snapshot {new.snapshot_id!r}."
    raise Invalid.at("snapshot_id", "unknown_snapshot", message)


async def policies_and_rubrics(
    tx: Tx, project: str, headers: Sequence[AssetHeader], by_default: bool
) -> tuple[list[AssetHeader], list[AssetHeader], list[Rubric], list[Cause]]:
    """Load the chosen Rubrics and their Policies, with the faults that forbid freezing them.

    Rubrics of a retired or rejected Policy are dropped, unless the request named them.
    """
    documents = await assets.documents(tx, [header.id for header in headers])
    rubrics = await run_in_thread_if(
        len(headers) > 200, lambda: [*map(Rubric.model_validate_json, documents)]
    )
    known = await assets.headers(tx, project, POLICIES, policy_keys(rubrics))
    policies = {header.key: header for header in known if header.status == "approved"}
    retired = (
        {header.key for header in known if header.status in ("retired", "rejected")}
        if by_default
        else ()
    )
    causes = [
        Cause(
            location="rubrics",
            code="policy_not_approved",
            message=f"Rubric {rubric.key!r} is under Policy {rubric.policy!r}, which is not "
            "approved. Approve the Policy, or leave the Rubric out.",
        )
        for rubric in rubrics
        if rubric.policy and rubric.policy not in policies and rubric.policy not in retired
    ]
    causes += [
        Cause(
            location="rubrics",
            code="key_of_policy",
            message=f"Rubric {rubric.key!r} has no Policy, so it stands as one, but a Policy has "
            "that key too. Put the Rubric under a Policy, or give it another key.",
        )
        for rubric in rubrics
        if rubric.policy is None and rubric.key in policies
    ]
    kept = [i for i, r in enumerate(rubrics) if r.policy in policies or r.policy not in retired]
    ordered = [policies[key] for key in sorted(policies)]
    return ordered, [headers[i] for i in kept], [rubrics[i] for i in kept], causes


def _summarize(
    policies: Sequence[AssetHeader], headers: Sequence[AssetHeader], rubrics: Sequence[Rubric]
) -> RubricTable:
    ids, under = (
        {policy.key: policy.id for policy in policies},
        [r.policy or r.key for r in rubrics],
    )
    place = {key: index for index, key in enumerate(sorted({*ids, *under}))}
    return RubricTable(
        policy_ids=[ids.get(key) for key in place],
        policy_keys=list(place),
        rubric_ids=[header.id for header in headers],
        rubric_keys=[header.key for header in headers],
        policies=np.array([place[key] for key in under], np.int32),
        points=np.array([rubric.points for rubric in rubrics], np.float64),
        gates=np.array([rubric.gate for rubric in rubrics], np.bool_),
        judged=np.array([rubric.check is None for rubric in rubrics], np.bool_),
        graded=np.array([rubric.is_graded for rubric in rubrics], np.bool_),
        check_types=[r.check.type if r.check and r.check.graded else "" for r in rubrics],
    )


async def faults_in_rubrics(
    tx: Tx,
    project: str,
    cases: SnapshotDraft,
    policies: Sequence[Policy],
    rubrics: Sequence[Rubric],
    pairs: Pairs,
) -> list[Cause]:
    """Find the scopes and checks that forbid freezing these Rubrics with these Cases."""
    misses = await _near_misses(tx, project, cases.case_index, policies, rubrics)
    # A check that is wrong in itself would be reported again for every Case.
    checks = _unmatched_lists(rubrics) + _unserved_embeddings(tx, rubrics)
    return (misses + (checks or await _unusable_values(tx, cases, rubrics, pairs)))[:_MAX_CAUSES]


async def _near_misses(
    tx: Tx,
    project: str,
    case_index: CaseIndex,
    policies: Sequence[Policy],
    rubrics: Sequence[Rubric],
) -> list[Cause]:
    if not any(rubric.gate for rubric in rubrics):
        return []
    group_ids = [header.id for header in await assets.in_force(tx, project, TOPIC_GROUPS)]
    groups = await assets.contents(tx, TOPIC_GROUPS, group_ids)
    misses = islice(near_misses(case_index, policies, rubrics, groups), _MAX_CAUSES)
    found = await asyncio.to_thread(lambda: [*misses])
    return [Cause(location="rubrics", code="near_miss", message=miss.message) for miss in found]


async def _require_gates_kept(
    tx: Tx, latest: Version, headers: Sequence[AssetHeader], rubrics: Sequence[Rubric], pairs: Pairs
) -> None:
    before = await pair_index_of(tx, latest.id)
    gates = {
        before.rubric_table.rubric_keys[i]: i for i in np.flatnonzero(before.rubric_table.gates)
    }
    if not gates:
        return
    ids = [before.rubric_table.rubric_ids[index] for index in gates.values()]
    digests = {
        s.key: s.digest for s in await assets.headers_by_id(tx, latest.project, RUBRICS, ids)
    }
    applied = np.bincount(before.pairs.rubrics, minlength=len(before.rubric_table.gates))
    applies = np.bincount(pairs.rubrics, minlength=len(rubrics))
    losses = lost_gates(gates, rubrics)
    for header, cases in zip(headers, applies, strict=True):
        if header.key not in gates or header.key in losses:
            continue
        # No rule can tell which of two checks is the weaker, but a manager chose the one in force.
        if header.status != "approved" and header.digest != digests[header.key]:
            losses[header.key] = (
                f"is replaced by its revision {header.number}, which is not in force"
            )
        elif applied[gates[header.key]] and not cases:
            losses[header.key] = "no longer applies to any Case"
    if losses:
        raise Forbidden("insufficient_role", manager_required_message(latest.name, losses))


def _unmatched_lists(rubrics: Sequence[Rubric]) -> list[Cause]:
    return [
        Cause(location="rubrics", code="match_required", message=f"Rubric {rubric.key!r}: {fault}")
        for rubric in rubrics
        if rubric.check and (fault := list_fault(rubric.check))
    ]


def _unserved_embeddings(tx: Tx, rubrics: Sequence[Rubric]) -> list[Cause]:
    for rubric in rubrics:
        if isinstance(rubric.check, SimilarityCheck):
            try:
                tx.runtime.gateway.embedding_settings_of(rubric.check.provider)
            except Blocked as blocked:
                message = f"Rubric {rubric.key!r}: {blocked}"
                return [Cause(location="rubrics", code=blocked.stop_reason.code, message=message)]
    return []


async def _unusable_values(
    tx: Tx, draft: SnapshotDraft, rubrics: Sequence[Rubric], pairs: Pairs
) -> list[Cause]:
    """Report a `value_from` that finds nothing, since that is no fault of any candidate."""
    case_index = draft.case_index
    reading_case = {i: r.check for i, r in enumerate(rubrics) if r.check and needs_case(r.check)}
    owners, checks = list(reading_case), list(reading_case.values())
    kept = np.isin(pairs.rubrics, owners)
    sizes = np.bincount(pairs.cases[kept], minlength=len(case_index))
    wanted = np.searchsorted(owners, pairs.rubrics[kept]).tolist()
    offsets = [0, *np.cumsum(sizes).tolist()]
    causes: list[Cause] = []
    batches, reading = iter(case_index.batches()), asyncio.Lock()

    async def examine() -> None:
        for batch in batches:
            positions = (batch.start + np.flatnonzero(sizes[batch.start : batch.stop])).tolist()
            if not positions or len(causes) >= _MAX_CAUSES:
                continue
            if draft.documents:
                documents = [draft.documents[p] for p in positions]
            else:
                async with reading:
                    documents = await assets.documents(tx, [case_index.ids[p] for p in positions])
            cases = [
                (d, wanted[offsets[p] : offsets[p + 1]])
                for d, p in zip(documents, positions, strict=True)
            ]
            for case, check, fault in await tx.runtime.checker.unusable_values(checks, cases):
                rubric, key = rubrics[owners[check]].key, case_index.keys[positions[case]]
                message = f"Rubric {rubric!r} on Case {key!r}: {fault}"
                causes.append(
                    Cause(location="rubrics", code="unusable_value_from", message=message)
                )

    # Two tasks run, so that one batch is read while another is examined.
    async with running(examine(), examine()) as examiners:
        await asyncio.gather(*examiners)
    return sorted(causes, key=lambda cause: cause.message)
