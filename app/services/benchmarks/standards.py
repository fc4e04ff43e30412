"""Publishing Rubrics, whose Policy and cited blocks must exist, and finding what uses a rule."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from app.domain.assets import Kind, Publication, Publishing, Revision
from app.domain.benchmarks.standards import POLICIES, RUBRICS, Rubric, policy_keys
from app.domain.benchmarks.versions import Version
from app.domain.errors import Cause, Invalid
from app.services import assets
from app.services.benchmarks.citations import require_blocks
from app.services.benchmarks.next_versions import chosen, newest_pair_index
from app.services.runtime import Tx
from app.storage.assets import headers, lock
from app.storage.benchmarks import selections


async def publish_rubrics(
    tx: Tx,
    project: str,
    rubrics: Sequence[Rubric],
    how: Publishing | None = None,
    origin: dict[str, str] | None = None,
) -> Publication:
    policies = {header.key for header in await headers(tx, project, POLICIES, policy_keys(rubrics))}
    causes = [
        Cause(
            location=f"rubrics[{row}].policy",
            code="unknown_policy",
            message=f"The Project has no Policy {rubric.policy!r}. Publish it first.",
        )
        for row, rubric in enumerate(rubrics)
        if rubric.policy and rubric.policy not in policies
    ]
    # A dry run may name Policies that were themselves only published in a dry run.
    if causes and not (how and how.dry_run):
        raise Invalid.of(causes)
    if tx.actor.can("manager", project) and not (how and how.dry_run):
        await lock(tx, project)
        placed = {f"rubrics[{row}].policy": rubric for row, rubric in enumerate(rubrics)}
        await assets.require_unrejected_policies(tx, project, placed)
    cited = {f"rubrics[{row}].cites": r.cites for row, r in enumerate(rubrics) if r.cites}
    await require_blocks(tx, project, cited)
    return await assets.publish(tx, project, RUBRICS, rubrics, how, origin)


class Standing(NamedTuple):
    """Whether a Benchmark uses one version of a rule."""

    benchmark: str
    version: Version | None
    """This is the Benchmark's newest Version, if that holds the rule."""
    is_left_out: bool
    """Its next Version would not take the rule either, since a benchmark file chose otherwise."""


async def standings_of(
    tx: Tx, project: str, kind: Kind[Any, Any], rule: Revision, benchmarks: Sequence[str]
) -> list[Standing]:
    standings = []
    for benchmark in benchmarks:
        newest = await newest_pair_index(tx, project, benchmark)
        if newest and rule.id in newest.listing("rubrics" if kind is RUBRICS else "policies")[1]:
            standings.append(Standing(benchmark, newest.version, False))
            continue
        is_left_out, is_candidate = False, kind is RUBRICS and rule.status == "approved"
        if is_candidate and await selections.get(tx, project, benchmark):
            upcoming = await chosen(tx, project, benchmark, "rubrics", None)
            is_left_out = all(header.id != rule.id for header in upcoming)
        standings.append(Standing(benchmark, None, is_left_out))
    return standings
