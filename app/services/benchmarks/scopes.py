"""Where a rule applies among a Project's current Cases, whether or not a Version holds them."""

import asyncio
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from app.domain.benchmarks.applicability import Applicability
from app.domain.benchmarks.case_search import CaseScope
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.facets import TOPIC_GROUPS, AppliesTo, TopicGroup
from app.domain.benchmarks.gate_rubrics import misspellings
from app.domain.benchmarks.scopes import CaseExample, ScopeDraft, ScopePreview
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.standards import POLICIES, Policy
from app.domain.checks.values import as_json, brief
from app.domain.errors import Invalid
from app.domain.groups import Indexes
from app.domain.media.parts import labelled, text_of_parts
from app.services.benchmarks.case_search import catalog_of
from app.services.cache import cached
from app.services.runtime import Tx
from app.storage import assets

_EXAMPLES, _NAMED = 5, 10


async def grouped_cases(tx: Tx, project: str) -> tuple[CaseIndex, list[TopicGroup]]:
    """Index the Cases in force, with their Topic Groups, as a Version would."""
    catalog = await catalog_of(tx, project, CaseScope(), "approved")
    group_ids = [header.id for header in await assets.in_force(tx, project, TOPIC_GROUPS)]
    if not group_ids:
        return catalog.cases, []
    groups, cases = await assets.contents(tx, TOPIC_GROUPS, group_ids), catalog.cases

    def regroup() -> CaseIndex:
        members = {g.key: np.flatnonzero(cases.having([("topic", g.topics)])) for g in groups}
        facets = cases.facets.copy()
        facets["topic_group"] = {key: found for key, found in members.items() if len(found)}
        return replace(cases, facets=facets)

    load = partial(asyncio.to_thread, regroup)
    weight = (100 + 8 * len(groups)) * len(cases)
    return await cached((catalog.name, *group_ids), load, lambda _: weight + 1000), groups


async def policy_over(tx: Tx, project: str, key: str | None) -> list[Policy]:
    """Read the version of a Policy that is in force or, failing that, its newest."""
    if key is None:
        return []
    found = await assets.find(tx, project, POLICIES, key, "approved")
    if (found := found or await assets.find(tx, project, POLICIES, key)) and found.key == key:
        return [found]
    raise Invalid.at("policy", "unknown_policy", f"The Project has no Policy {key!r}.")


async def preview_scope(tx: Tx, project: str, draft: ScopeDraft) -> ScopePreview:
    case_index, groups = await grouped_cases(tx, project)
    scope = draft.applies_to or AppliesTo()
    applicability = Applicability(case_index, await policy_over(tx, project, draft.policy))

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
    if (text := text_of_parts(shown := labelled(value, []))) is None:
        text = as_json(shown)
    return brief(" ".join(text[: 10 * most].split()), most)
