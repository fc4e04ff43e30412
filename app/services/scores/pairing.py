"""Reading all that it takes to set one column against another."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from app.domain.benchmarks.layout import Layout
from app.domain.evaluation.corrections import StoredCorrection
from app.domain.evaluation.outcomes import Outcomes
from app.domain.groups import Flags
from app.domain.scores.columns import Column, why_incomparable
from app.domain.scores.pairing import JudgeInputs, PairedRuns, Pairing, Side
from app.domain.scores.scoring import Scores, as_planned
from app.domain.scores.slices import Scope
from app.services.benchmarks.versions import layout_of
from app.services.cache import compute, remember
from app.services.evaluation.corrections import share_corrections
from app.services.evaluation.outcomes import outcomes_of
from app.services.governance.matching import unseen_since
from app.services.runtime import Tx
from app.services.scores.columns import WHOLE, derived, is_large, scores_of, units_in
from app.storage import assets, corrections, results, runs

_RUBRICS_A_READ = 2000


class _Records(NamedTuple):
    outcomes: dict[str, Outcomes]
    corrections: list[StoredCorrection]
    judge_inputs: JudgeInputs | None

    @property
    def weight(self) -> int:
        digests = 2 * self.judge_inputs.response.nbytes if self.judge_inputs else 0
        return sum(map(len, self.outcomes.values())) + 600 * len(self.corrections) + digests + 1000


@dataclass(frozen=True)
class PairedColumns:
    tx: Tx
    runs: PairedRuns
    unaltered: tuple[Column | None, ...]
    """Each side's column, unless it takes a correction from the other and so scores otherwise."""

    @property
    def is_large(self) -> bool:
        return is_large(self.runs.layout) or any(len(s.trials) > 1 for s in self.runs.sides)

    async def scores(self, scope: Scope = WHOLE) -> list[Scores]:
        layout, units = self.runs.layout, await units_in(self.runs.layout, scope)
        return [
            await scores_of(self.tx, layout, column, scope)
            if column
            else await compute(self.is_large, side.scores, layout, units.pairs)
            for column, side in zip(self.unaltered, self.runs.sides, strict=True)
        ]

    async def pairing(self, scope: Scope = WHOLE) -> Pairing:
        units, (before, after) = await units_in(self.runs.layout, scope), await self.scores(scope)
        return await compute(self.is_large, self.runs.pairing, units.pairs, before, after)


async def pair_columns(
    tx: Tx, layout: Layout, baseline: Column, candidate: Column
) -> PairedColumns:
    columns = baseline, candidate
    records = [await _records_of(tx, layout, column) for column in columns]
    in_force = [correction for side in records for correction in side.corrections]
    shared = await share_corrections(tx, [side.outcomes for side in records], in_force)
    sides, unaltered = [], []
    for column, own, outcomes in zip(columns, records, shared, strict=True):
        trials = as_planned(layout, list(outcomes.values()), column.planned_trials)
        sides.append(Side(trials, column.run.aggregation, own.judge_inputs))
        is_own = all(outcomes[trial_id] is own.outcomes[trial_id] for trial_id in outcomes)
        unaltered.append(column if is_own else None)
    unseen, reason = await _unseen_by(tx, layout, baseline), why_incomparable(layout, *columns)
    return PairedColumns(tx, PairedRuns(layout, sides[0], sides[1], unseen, reason), (*unaltered,))


async def _records_of(tx: Tx, layout: Layout, column: Column) -> _Records:
    async def load() -> _Records:
        ids = [trial.id for trial in column.trials]
        outcomes = dict(zip(ids, await outcomes_of(tx, layout, column.trials), strict=True))
        judge_inputs = None
        if len(ids) > 1 and layout.judged.any():
            digests = np.zeros((2, len(layout.roster), column.planned_trials), np.int64)
            for number, trial_id in enumerate(ids):
                digests[:, :, number] = await results.short_digests(tx, trial_id, digests.shape[1])
            judge_inputs = JudgeInputs(digests[0], digests[1], await _reads_trajectory(tx, layout))
        return _Records(outcomes, await corrections.in_force(tx, ids), judge_inputs)

    return await derived(tx, ("records", column.state), load, lambda records: records.weight)


async def _reads_trajectory(tx: Tx, layout: Layout) -> Flags:
    async def load() -> Flags:
        ids, flags = layout.standard.rubric_ids, []
        for start in range(0, len(ids), _RUBRICS_A_READ):
            documents = await assets.documents(tx, ids[start : start + _RUBRICS_A_READ])
            flags += [from_json(rubric).get("uses_trajectory", False) for rubric in documents]
        return np.array(flags, np.bool_)

    return await remember(("reads trajectory", layout.version.id), load, lambda f: len(f) + 200)


async def _unseen_by(tx: Tx, layout: Layout, baseline: Column) -> Flags | None:
    if baseline.run.original_id is None:
        return None
    original = await runs.get(tx, baseline.run.original_id)
    return await unseen_since(tx, await layout_of(tx, original.version_id), layout)
