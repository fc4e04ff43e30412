"""Trying a draft Rubric on a Trial's stored responses."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from app.domain.benchmarks.applicability import Applicability
from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.outcomes import OUTCOMES, Outcome
from app.domain.evaluation.previews import RubricDraft
from app.domain.experts.agreement import CELLS, MAKERS, Confusion
from app.domain.governance.tryouts import NewTryout, TriedJudgment, Tryout
from app.domain.groups import Flags, Indexes
from app.domain.runs.results import StoredResult
from app.domain.runs.trials import Trial
from app.services.benchmarks.scopes import excerpt_of, policy_over, spread
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.evaluations import get_trial
from app.services.evaluation.outcomes import snapshots_of
from app.services.evaluation.previews import preview_on
from app.services.runs.results import position_of
from app.services.runtime import Caller, Tx
from app.storage import assets
from app.storage.evaluation import corrections
from app.storage.experts import labels
from app.storage.runs import results

# Reading stops here, so that large responses make a smaller sample and not a larger process.
_MOST_BYTES = 32 * 2**20
_BATCH = 50


class _Known(NamedTuple):
    """What is on record for one response."""

    before: Outcome = "not_applicable"
    before_value: float | None = None
    corrected: bool = False
    labelled: bool | None = None
    original: bool | None = None


async def try_rubric(caller: Caller, trial_id: str, new: NewTryout) -> Tryout:
    async with caller.reading() as tx:
        trial = await get_trial(tx, trial_id)
        pair_index = await pair_index_of(tx, trial.version_id)
        over = (
            [new.policy] if new.policy else await policy_over(tx, trial.project, new.rubric.policy)
        )
        answered, _ = await results.positions(tx, trial.id)
        applicable, pair_at = await asyncio.to_thread(
            _places, Applicability(pair_index.case_index, over), pair_index, new, answered
        )
        votes = await labels.votes(tx, trial.id, MAKERS[new.labels])
        majority = np.zeros(len(pair_index) + 1, np.int8)
        majority[votes.pairs] = np.sign(votes.passes - votes.fails)
        chosen = _sample(pair_index, new, applicable, majority[pair_at[applicable]] != 0)
        examples = await _examples(tx, pair_index, trial, chosen)
        known = await _known(tx, pair_index, trial, pair_at[chosen[: len(examples)]], majority)
    draft = RubricDraft(
        rubric=new.rubric,
        statement=over[0].statement if over else None,
        judge=new.judge or pair_index.version.judge,
    )
    judged = (await preview_on(caller, trial.project, draft, examples)).items if examples else []
    excerpts = await asyncio.to_thread(
        lambda: [excerpt_of(from_json(result.response or b"null"), 300) for _, result in examples]
    )
    items = [
        TriedJudgment.of(dict(judgment) | record._asdict(), excerpt=excerpt)
        for judgment, record, excerpt in zip(judged, known, excerpts, strict=True)
    ]
    # A judge error is neither agreement nor disagreement.
    decided = [(i, k) for i, k in zip(items, known, strict=True) if i.outcome != "judge_error"]
    return Tryout(
        trial_id=trial.id,
        version_id=trial.version_id,
        applicable=len(applicable),
        no_longer_applies=int((pair_at[answered] >= 0).sum() - (pair_at[applicable] >= 0).sum()),
        pass_to_fail=sum(item.flips and item.outcome == "fail" for item in items),
        fail_to_pass=sum(item.flips and item.outcome == "pass" for item in items),
        judge_errors=len(items) - len(decided),
        agreement=_confusion((item.outcome == "pass", k.labelled) for item, k in decided),
        agreement_before=_confusion((k.original, k.labelled) for _, k in decided),
        items=items,
    )


def _places(
    applicability: Applicability, pair_index: PairIndex, new: NewTryout, answered: Indexes
) -> tuple[Indexes, Indexes]:
    """Find the answered Cases that the draft applies to, and each Case's pair of its key, or -1."""
    index = pair_index.rubric_table.rubric_by_key.get(new.rubric.key, -1)
    pairs = np.flatnonzero(pair_index.pairs.rubrics == index)
    pair_at = np.full(len(pair_index.case_index), -1, np.int64)
    pair_at[pair_index.pairs.cases[pairs]] = pairs
    return np.intersect1d(applicability.cases_of(new.rubric), answered), pair_at


def _sample(
    pair_index: PairIndex, new: NewTryout, applicable: Indexes, is_labelled: Flags
) -> Indexes:
    is_asked = applicable == (position_of(pair_index, new.case) if new.case else -1)
    chosen: Indexes = applicable[is_asked]
    for among in (is_labelled, ~is_labelled):
        chosen = np.append(chosen, spread(applicable[among & ~is_asked], new.size - len(chosen)))
    return chosen


async def _examples(
    tx: Tx, pair_index: PairIndex, trial: Trial, chosen: Indexes
) -> list[tuple[Case, StoredResult]]:
    examples: list[tuple[Case, StoredResult]] = []
    size, case_index = 0, pair_index.case_index
    while len(examples) < len(chosen) and size < _MOST_BYTES:
        positions = chosen[len(examples) : len(examples) + _BATCH].tolist()
        found = await results.at(tx, trial.id, positions)
        cases = await assets.contents(tx, CASES, [case_index.ids[p] for p in positions])
        examples += zip(cases, (found[position] for position in positions), strict=True)
        size += int(case_index.sizes[positions].sum())
        size += sum(len(part) for row in found.values() for part in row if isinstance(part, bytes))
    return examples


async def _known(
    tx: Tx, pair_index: PairIndex, trial: Trial, pairs: Indexes, majority: Indexes
) -> list[_Known]:
    (snapshot,) = await snapshots_of(tx, pair_index, [trial])
    corrected = set((await corrections.verdicts(tx, trial.id)).pairs.tolist())
    verdicts = await labels.verdicts_of(tx, trial.id, pairs[pairs >= 0].tolist())
    original = dict(zip(verdicts.pairs.tolist(), verdicts.passed.tolist(), strict=True))
    return [
        _Known(
            OUTCOMES[snapshot.outcomes[pair]],
            snapshot.value_at(pair),
            pair in corrected,
            bool(majority[pair] > 0) if majority[pair] else None,
            original.get(pair),
        )
        if pair >= 0
        else _Known()
        for pair in pairs.tolist()
    ]


def _confusion(passes: Iterable[tuple[bool | None, bool | None]]) -> Confusion:
    """Count the pairs of a judgment and a label in which both are known."""
    cells = Counter(
        CELLS[2 * (not labelled) + (not judged)]
        for judged, labelled in passes
        if judged is not None and labelled is not None
    )
    return Confusion.of({cell: cells[cell] for cell in Confusion.model_fields})
