"""What re-evaluating an earlier Version's current Runs would take, and how far it has come."""

from functools import partial

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.outcomes import EXECUTION_FAILED, FAIL
from app.domain.evaluation.previews import Forecast
from app.domain.governance.reevaluations import (
    PlannedReevaluation,
    ReevaluationPlan,
    ReevaluationPlanQuery,
)
from app.domain.groups import Flags, Floats, Indexes
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import get_version
from app.services.cache import cached
from app.services.evaluation.admission import calling_models, forecast_pairs
from app.services.evaluation.image_sizes import case_sizes
from app.services.evaluation.outcomes import snapshots_of
from app.services.governance.diffs import difference_of, pair_indexes_since
from app.services.runs.columns import cached_view, is_large
from app.services.runs.names import comparable_run
from app.services.runs.runs import report_runs
from app.services.runtime import Tx
from app.services.scores.matching import match, unseen_since
from app.services.threads import run_in_thread_if
from app.storage.benchmarks import versions
from app.storage.runs import results, runs


async def plan_reevaluations(
    tx: Tx, version_id: str, query: ReevaluationPlanQuery
) -> ReevaluationPlan:
    scored = await versions.scored_until(tx, await get_version(tx, version_id), None, 2)
    since = query.since or next((each.id for each in scored if each.id != version_id), None)
    old, new = await pair_indexes_since(tx, version_id, since)
    earlier, unseen = (await match(tx, old, new, "cases")).earlier, await unseen_since(tx, old, new)
    current, total = await runs.representatives(tx, old.version.id, query.limit)
    carried = [found for run in current if (found := await comparable_run(tx, new, run))]
    reports = {report.submission_id: report for report in await report_runs(tx, new, carried)}
    planned = []
    for run in await report_runs(tx, old, current[::-1]):
        trials = [trial for trial in run.trials if trial.counted]
        is_ready = bool(trials) and all(t.evaluation for t in trials) and not unseen.all()
        done = reports.get(run.submission_id)
        forecast = await _forecast(tx, old, new, trials) if is_ready and not done else None
        planned.append(
            PlannedReevaluation(run=run, reevaluation=done, is_ready=is_ready, forecast=forecast)
        )
    return ReevaluationPlan(
        since=old.version,
        unchanged_cases=int((~unseen).sum()),
        changed_cases=int((unseen & (earlier >= 0)).sum()),
        new_cases=int((earlier < 0).sum()),
        unanswered=[new.case_index.keys[p] for p in np.flatnonzero(unseen)[: query.limit]],
        run_count=total,
        runs=planned,
    )


async def _forecast(tx: Tx, old: PairIndex, new: PairIndex, trials: list[Trial]) -> Forecast | None:
    if not calling_models(new).any():
        return None
    key = ("to ask again", new.version.id, *((trial.id, trial.revision) for trial in trials))
    load = partial(_to_ask, tx, old, new, trials)
    wanted, sizes = await cached_view(tx, key, load, lambda found: len(new) + found[1].nbytes)
    return await forecast_pairs(tx, new, wanted, sizes, len(trials)) if wanted.any() else None


async def _to_ask(
    tx: Tx, old: PairIndex, new: PairIndex, trials: list[Trial]
) -> tuple[Flags, Floats]:
    """Mark the pairs that some Trial has no verdict to reuse for, and size each Case's prompt."""
    difference = await difference_of(tx, old, new)
    earlier: Indexes = difference.cases.earlier
    same, were = await cached(
        ("same questions", old.version.id, new.version.id),
        lambda: run_in_thread_if(is_large(new), difference.same_questions),
        lambda found: 2 * found[0].nbytes + 300,
    )
    kept, wanted = ~await unseen_since(tx, old, new), np.zeros(len(new), np.bool_)

    def add(outcomes: Indexes) -> None:
        answered = np.ones(len(old.case_index), np.bool_)
        answered[old.pairs.cases[outcomes >= EXECUTION_FAILED]] = False
        asked = (kept & answered[earlier])[new.pairs.cases]
        asked[same[outcomes[were] <= FAIL]] = False
        wanted[asked] = True

    for snapshot in await snapshots_of(tx, old, trials):
        await run_in_thread_if(is_large(new), add, snapshot.outcomes)
    answers, trajectories = await results.sizes(tx, trials[0].id, len(old.case_index))
    sizes = await case_sizes(tx, new) + (answers + trajectories)[earlier]
    return wanted & calling_models(new), sizes
