"""Finding the corrections that hold for identical results."""

from collections.abc import Mapping, Sequence

import numpy as np

from app.domain.benchmarks.layout import Layout
from app.domain.benchmarks.standards import RUBRICS, Rubric
from app.domain.evaluation.corrections import StoredCorrection, newest_by_reading, shared_between
from app.domain.evaluation.outcomes import Outcomes
from app.domain.groups import Indexes
from app.domain.runs.trials import Trial
from app.storage import assets, corrections, results
from app.storage.database import Db


async def corrections_to_carry(
    db: Db, layout: Layout, trial: Trial, pairs: Indexes
) -> dict[int, StoredCorrection]:
    """For those of a Trial's pairs whose very result was corrected elsewhere, the newest."""
    positions, indexes = (np.unique(column[pairs]).tolist() for column in layout.pairs)
    case_ids = {layout.roster.ids[position]: position for position in positions}
    rubric_ids = {layout.standard.rubric_ids[index]: index for index in indexes}
    if not (made := await corrections.made_on(db, case_ids, rubric_ids)):
        return {}
    own = {(trial.id, case_ids[each.case_id]) for each in made}
    digests = await results.digests(db, own | {(each.trial_id, each.position) for each in made})
    rubrics, wanted, carried = await _rubrics_of(db, made), set(pairs.tolist()), {}
    for (case_id, rubric_id), by_reading in newest_by_reading(made, digests, rubrics).items():
        position, rubric = case_ids[case_id], rubrics[rubric_id]
        pair = layout.find_pair(position, rubric.key)
        if pair is not None and pair in wanted:
            carried[pair] = by_reading.get(digests[trial.id, position].read_by(rubric))
    return {pair: correction for pair, correction in carried.items() if correction}


async def share_corrections(
    db: Db, sides: Sequence[Mapping[str, Outcomes]], in_force: Sequence[StoredCorrection]
) -> Sequence[Mapping[str, Outcomes]]:
    """Two Runs' outcomes by Trial, such that an identical result is never a gain or a loss."""
    trials = {trial_id: outcomes for side in sides for trial_id, outcomes in side.items()}
    contested = [c for c in in_force if len({outcomes[c.pair] for outcomes in trials.values()}) > 1]
    if not contested:
        return sides
    places = {(trial_id, each.position) for each in contested for trial_id in trials}
    digests, rubrics = await results.digests(db, places), await _rubrics_of(db, contested)
    return shared_between(sides, contested, digests, rubrics)


async def _rubrics_of(db: Db, found: Sequence[StoredCorrection]) -> dict[str, Rubric]:
    ids = list({each.rubric_id for each in found})
    return dict(zip(ids, await assets.contents(db, RUBRICS, ids), strict=True))
