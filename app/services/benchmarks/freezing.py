"""Freezing a Benchmark Version."""

import asyncio
from collections.abc import Sequence

import numpy as np

from app.domain.assets import Stamp
from app.domain.benchmarks.applicability import resolve_pairs
from app.domain.benchmarks.layout import Pairs, Standard
from app.domain.benchmarks.snapshots import Roster
from app.domain.benchmarks.standards import POLICIES, RUBRICS, Rubric
from app.domain.benchmarks.versions import NewVersion, Version
from app.domain.checks.models import needs_case
from app.domain.errors import Cause, Invalid, NotFound
from app.domain.ids import digest_of
from app.services.access.projects import require_open_benchmark
from app.services.assets import select
from app.services.benchmarks.snapshots import (
    Draft,
    draft_snapshot,
    get_snapshot,
    roster_of,
    store_snapshot,
)
from app.services.cache import compute
from app.services.runtime import Tx, running
from app.storage import assets, versions

_MOST_CAUSES = 1000


async def create_version(tx: Tx, project: str, benchmark: str, new: NewVersion) -> Version:
    tx.actor.require("editor", project)
    await require_open_benchmark(tx, project, benchmark)
    await assets.lock(tx, project)
    cases = await _cases(tx, project, benchmark, new)
    policy_stamps, rubric_stamps, rubrics = await _standard(tx, project, new.rubrics)
    policies = await assets.contents(tx, POLICIES, [stamp.id for stamp in policy_stamps])
    pairs = await compute(True, resolve_pairs, cases.roster, policies, rubrics, tx.limits)
    standard = _summarize(policy_stamps, rubric_stamps, rubrics)
    if new.judge is None and (needing := pairs.rubrics[standard.judged[pairs.rubrics]]).size:
        message = (
            f"Rubric {rubrics[needing[0]].key!r} has no check, so the Version needs a `judge`."
        )
        raise Invalid.at("judge", "judge_required", message)
    await _require_values(tx, cases.roster, rubrics, pairs)

    judge = new.judge and new.judge.model_dump(exclude_none=True)
    digest = digest_of([cases.digest, [s.digest for s in (*policy_stamps, *rubric_stamps)], judge])
    latest = await versions.numbered(tx, project, benchmark, None)
    if new.if_changed and latest and latest.digest == digest:
        return latest
    version = await versions.add(
        tx,
        project=project,
        benchmark=benchmark,
        number=latest.number + 1 if latest else 1,
        snapshot_id=new.snapshot_id or (await store_snapshot(tx, project, benchmark, cases)).id,
        digest=digest,
        judge=judge,
        case_count=len(cases.roster),
        policy_count=len(policies),
        rubric_count=len(rubrics),
        pair_count=len(pairs.cases),
        standard=standard.pack(),
        pairs=pairs.pack(),
        note=new.note,
        author=tx.actor.name,
    )
    await tx.audit(project, "version.created", version.id, name=version.name)
    return version


async def _cases(tx: Tx, project: str, benchmark: str, new: NewVersion) -> Draft:
    if new.snapshot_id is None:
        return await draft_snapshot(tx, project, new.cases)
    try:
        snapshot = await get_snapshot(tx, new.snapshot_id)
        if (snapshot.project, snapshot.benchmark) == (project, benchmark):
            return Draft(await roster_of(tx, snapshot), snapshot.digest)
    except NotFound:
        pass
    message = f"This Benchmark has no Snapshot {new.snapshot_id!r}."
    raise Invalid.at("snapshot_id", "unknown_snapshot", message)


async def _standard(
    tx: Tx, project: str, refs: list[str] | None
) -> tuple[list[Stamp], list[Stamp], list[Rubric]]:
    """The chosen Rubrics and the Policies over them. A retired Policy takes its Rubrics along."""
    stamps = await select(tx, project, RUBRICS, refs)
    documents = await assets.documents(tx, [stamp.id for stamp in stamps])
    rubrics = await compute(
        len(stamps) > 200, lambda: [*map(Rubric.model_validate_json, documents)]
    )
    known = await assets.stamps(tx, project, POLICIES, list({r.policy for r in rubrics}))
    policies = {stamp.key: stamp for stamp in known if stamp.status == "approved"}
    retired = {stamp.key for stamp in known if stamp.status == "retired"} if refs is None else ()
    causes = [
        Cause(
            location="rubrics",
            code="policy_not_approved",
            message=f"Rubric {rubric.key!r} is under Policy {rubric.policy!r}, which is not "
            "approved. Approve the Policy, or leave the Rubric out.",
        )
        for rubric in rubrics
        if rubric.policy not in policies and rubric.policy not in retired
    ]
    if causes:
        raise Invalid.of(causes)
    kept = [index for index, rubric in enumerate(rubrics) if rubric.policy in policies]
    ordered = [policies[key] for key in sorted(policies)]
    return ordered, [stamps[index] for index in kept], [rubrics[index] for index in kept]


def _summarize(
    policies: Sequence[Stamp], stamps: Sequence[Stamp], rubrics: Sequence[Rubric]
) -> Standard:
    place = {policy.key: index for index, policy in enumerate(policies)}
    return Standard(
        policy_ids=[policy.id for policy in policies],
        policy_keys=list(place),
        rubric_ids=[stamp.id for stamp in stamps],
        rubric_keys=[stamp.key for stamp in stamps],
        policies=np.array([place[rubric.policy] for rubric in rubrics], np.int32),
        points=np.array([rubric.points for rubric in rubrics], np.float64),
        gates=np.array([rubric.gate for rubric in rubrics], np.bool_),
        judged=np.array([rubric.check is None for rubric in rubrics], np.bool_),
    )


async def _require_values(tx: Tx, roster: Roster, rubrics: Sequence[Rubric], pairs: Pairs) -> None:
    """A `value_from` that finds nothing is the standard's fault, so no Run may meet it."""
    needy = {i: r.check for i, r in enumerate(rubrics) if r.check and needs_case(r.check)}
    owners, checks = list(needy), list(needy.values())
    kept = np.isin(pairs.rubrics, owners)
    sizes = np.bincount(pairs.cases[kept], minlength=len(roster))
    wanted = np.searchsorted(owners, pairs.rubrics[kept]).tolist()
    offsets = [0, *np.cumsum(sizes).tolist()]
    causes: list[Cause] = []
    batches, reading = iter(roster.batches()), asyncio.Lock()

    async def examine() -> None:
        for batch in batches:
            positions = (batch.start + np.flatnonzero(sizes[batch.start : batch.stop])).tolist()
            if not positions or len(causes) >= _MOST_CAUSES:
                continue
            async with reading:
                documents = await assets.documents(tx, [roster.ids[p] for p in positions])
            cases = [
                (d, wanted[offsets[p] : offsets[p + 1]])
                for d, p in zip(documents, positions, strict=True)
            ]
            for case, check, fault in await tx.runtime.checker.unusable_values(checks, cases):
                rubric, key = rubrics[owners[check]].key, roster.keys[positions[case]]
                message = f"Rubric {rubric!r} on Case {key!r}: {fault}"
                causes.append(
                    Cause(location="rubrics", code="unusable_value_from", message=message)
                )

    # Two at a time, so that one batch is read while another is examined.
    async with running(examine(), examine()) as examiners:
        await asyncio.gather(*examiners)
    if causes:
        raise Invalid.of(sorted(causes, key=lambda cause: cause.message)[:_MOST_CAUSES])
