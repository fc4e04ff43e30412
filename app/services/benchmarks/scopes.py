"""Where a rule applies among a Project's current Cases, whether or not a Version holds them."""

import asyncio
from itertools import islice
from typing import Any

import numpy as np

from app.domain.benchmarks.applicability import Applicability
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.facets import TOPIC_GROUPS, AppliesTo
from app.domain.benchmarks.gate_rubrics import misspellings
from app.domain.benchmarks.scopes import CaseExample, ScopeDraft, ScopePreview
from app.domain.benchmarks.snapshots import CaseIndex, FacetIndex
from app.domain.benchmarks.standards import POLICIES, Policy
from app.domain.checks.values import as_json, brief
from app.domain.errors import Invalid
from app.domain.groups import Indexes
from app.domain.media.parts import labelled
from app.services.benchmarks.snapshots import draft_snapshot
from app.services.cache import cached
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import rules

_EXAMPLES, _NAMED = 5, 10


async def current_cases(tx: Tx, project: str) -> CaseIndex:
    """Index the Cases in force. `tx` only reads, so that the stamp is of the same moment."""

    async def load() -> CaseIndex:
        if not (headers := await assets.in_force(tx, project, CASES)):
            return CaseIndex([], [], np.empty(0, np.int64), FacetIndex().finish([]))
        return (await draft_snapshot(tx, project, headers)).case_index

    key = ("current cases", project, await rules.cases_stamp(tx, project))
    return await cached(key, load, lambda case_index: 400 * len(case_index) + 1000)


async def policy_over(tx: Tx, project: str, key: str | None) -> list[Policy]:
    """Read the version of a Policy that is in force or, failing that, its newest."""
    if key is None:
        return []
    found = await assets.find(tx, project, POLICIES, key, "approved")
    if (found := found or await assets.find(tx, project, POLICIES, key)) and found.key == key:
        return [found]
    raise Invalid.at("policy", "unknown_policy", f"The Project has no Policy {key!r}.")


async def preview_scope(tx: Tx, project: str, draft: ScopeDraft) -> ScopePreview:
    case_index, scope = await current_cases(tx, project), draft.applies_to or AppliesTo()
    applicability = Applicability(case_index, await policy_over(tx, project, draft.policy))
    group_ids = [header.id for header in await assets.in_force(tx, project, TOPIC_GROUPS)]
    groups = await assets.contents(tx, TOPIC_GROUPS, group_ids)

    def examine() -> tuple[Indexes, int, list[str], list[str]]:
        own, both = (applicability.cases_in(scope, policy) for policy in (None, draft.policy))
        misses = islice(misspellings(case_index, scope, groups), _NAMED)
        unknown = [key for key in scope.cases or () if key not in case_index.by_key]
        return both, len(own) - len(both), [f"It {miss}" for miss in misses], unknown[:_NAMED]

    positions, outside, misses, unknown = await asyncio.to_thread(examine)
    ids = [case_index.ids[position] for position in spread(positions, _EXAMPLES)]
    return ScopePreview(
        total=len(case_index),
        count=len(positions),
        outside_policy=outside,
        examples=[
            CaseExample(key=case.key, excerpt=excerpt_of(case.content.input))
            for case in await assets.contents(tx, CASES, ids)
        ],
        near_misses=misses,
        unknown_cases=unknown,
    )


def spread(positions: Indexes, most: int) -> Indexes:
    """Take up to `most` at even steps, since Cases with neighbouring keys tend to be alike."""
    if len(positions) <= most:
        return positions
    return positions[np.arange(most) * len(positions) // max(most, 1)]


def excerpt_of(value: Any, most: int = 160) -> str:
    """Put the start of a value in a line. A conversation is known by its last message."""
    if isinstance(value, dict) and [*value] == ["messages"]:
        value = value["messages"]
    if isinstance(value, list) and value and isinstance(value[-1], dict) and "role" in value[-1]:
        value = value[-1].get("content")
    text = shown if isinstance(shown := labelled(value, []), str) else as_json(shown)
    return brief(" ".join(text[: 10 * most].split()), most)
