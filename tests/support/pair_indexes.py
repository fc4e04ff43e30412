"""Versions and outcomes as arrays, for testing the rules without a server."""

from itertools import product

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex, Pairs, RubricTable
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.versions import Version
from app.domain.evaluation.outcomes import FAIL, MISSING, PASS, PENDING, ResultSnapshot
from app.domain.runs.runs import Candidate, Run
from app.domain.scores.assessments import compare
from app.domain.scores.columns import Column
from app.domain.scores.comparisons import Grouping
from app.domain.scores.gates import GateRequest
from app.domain.scores.gating import BaselinePairing, Part, decide
from app.domain.scores.matrix import ScoredColumn
from app.domain.scores.pairing import PairedRuns, Side
from app.domain.scores.scoring import score
from app.domain.scores.slices import FACETS, Scope, rows_of, units_of
from app.domain.scores.summaries import overall

WHOLE = Scope()


def pair_index_of(cases, points, gates=None, pairs=None, facets=None, graded=None):
    keys, rubrics = [f"c{n}" for n in range(cases)], [f"r{n}" for n in range(len(points))]
    pairs = list(product(range(cases), range(len(points)))) if pairs is None else pairs
    never = np.zeros(len(points), bool)
    standard = RubricTable(
        *(["p0", "p1"], ["p0", "p1"], rubrics, rubrics, np.arange(len(points)) % 2),
        *(np.array(points, float), never if gates is None else np.array(gates), never),
        *(never if graded is None else np.array(graded), [""] * len(points)),
    )
    return PairIndex(
        Version.model_construct(id="ver_1", project="support", benchmark="main", number=1),
        CaseIndex(keys, keys, np.ones(cases, int), facets or {kind: {} for kind in FACETS}),
        standard,
        Pairs(*np.array(pairs, np.int32).reshape(-1, 2).T),
    )


def random_pair_index(rng, cases, gates=0.2, graded=False):
    def some():
        return np.flatnonzero([rng.random() < 0.5 for _ in range(cases)])

    return pair_index_of(
        cases,
        points=[rng.choice([1, 1, 2, 5, 0.3, -1, -8]) for _ in range(5)],
        gates=[rng.random() < gates for _ in range(5)],
        pairs=[pair for pair in product(range(cases), range(5)) if rng.random() < 0.5],
        facets={kind: {"a": some(), "b": some()} for kind in FACETS},
        graded=[True, *(rng.random() < 0.6 for _ in range(4))] if graded else None,
    )


def random_trials(rng, pair_index, count, unknown, most_unknown=None, passing=0.7):
    size = count * len(pair_index)
    outcomes = np.array([PASS if rng.random() < passing else FAIL for _ in range(size)], np.uint8)
    places = [place for place in range(size) if rng.random() < unknown]
    for place in rng.sample(places, len(places))[:most_unknown]:
        outcomes[place] = rng.randint(PENDING, MISSING)
    by_trial = list(outcomes.reshape(count, len(pair_index)))
    if not pair_index.rubric_table.has_values:
        return by_trial
    return [graded_as(pair_index, trial, [rng.random() for _ in trial]) for trial in by_trial]


def graded_as(pair_index, outcomes, places):
    """These outcomes with values, each at a place from 0 to 1 on its side of the threshold 0.5."""
    rubrics, table = pair_index.pairs.rubrics, pair_index.rubric_table
    is_high = (outcomes == PASS) == (table.points[rubrics] > 0)
    values = np.where(is_high, 1 - np.array(places) / 2, np.array(places) * 0.499)
    return ResultSnapshot(
        outcomes, np.where(table.graded[rubrics] & (outcomes <= FAIL), values, np.nan)
    )


def valued(pair_index, values):
    """A Trial with these values, where every Rubric is graded and passes at 0.5."""
    rewards = pair_index.rubric_table.points[pair_index.pairs.rubrics] > 0
    return ResultSnapshot(np.where((values >= 0.5) == rewards, PASS, FAIL).astype(np.uint8), values)


def resolutions(pair_index, trials):
    """Every way that the unknown outcomes could fall: with values at their ends, and between."""
    trials, rng = snapshots(trials), np.random.default_rng(0)
    outcomes = np.array([trial.outcomes for trial in trials])
    unknown = outcomes > FAIL
    for fate in product([PASS, FAIL], repeat=unknown.sum()):
        outcomes[unknown] = fate
        if not pair_index.rubric_table.has_values:
            yield list(outcomes.copy())
            continue
        for places in (np.zeros(len(pair_index)), rng.random(len(pair_index))):
            filled = [graded_as(pair_index, row, places) for row in outcomes.copy()]
            yield [
                ResultSnapshot(new.outcomes, np.where(gaps, new.values, old.values))
                for new, old, gaps in zip(filled, trials, unknown, strict=True)
            ]


def snapshots(trials):
    """Trials as snapshots. One with no graded Rubric can be given as its outcomes."""
    return [t if isinstance(t, ResultSnapshot) else ResultSnapshot(t) for t in trials]


def scored(pair_index, trials, rule="mean"):
    run = Run.model_construct(
        id="run_1",
        candidate=Candidate(name="bot"),
        planned_trials=len(trials),
        aggregation=rule,
        settings={},
        used_for_score=True,
    )
    scores = score(pair_index, pair_index.by_case, snapshots(trials), len(trials), rule)
    return ScoredColumn(Column(run, []), overall(scores), scores, scores)


def paired(pair_index, before, after, rule="mean", **more):
    return PairedRuns(
        pair_index, Side(snapshots(before), rule), Side(snapshots(after), rule), **more
    )


def pairing_of(runs, scope=WHOLE):
    units = units_of(runs.pair_index, scope).pairs
    return runs.pairing(units, *(side.scores(runs.pair_index, units) for side in runs.sides))


def difference(runs):
    return compare(pairing_of(runs), np.ones(len(runs.pair_index.case_index), bool))


def gate(runs, **bars):
    """The gate on two sides' outcomes, put together as the service does it."""
    pair_index, request = runs.pair_index, GateRequest(baseline="run_1", **bars)
    before, after = (scored(pair_index, side.trials, side.aggregation) for side in runs.sides)
    everyone = np.ones(len(pair_index.case_index), bool)
    policies, rubrics = (units_of(pair_index, Scope(grain)) for grain in ("policy", "rubric"))
    against = BaselinePairing(
        before,
        pairing_of(runs),
        Grouping(
            "policy",
            rows_of(pair_index, policies, "policy", everyone),
            pairing_of(runs, Scope("policy")),
        ),
        policies.cases,
        rows_of(pair_index, rubrics, "rubric", everyone),
        [side.scores(pair_index, rubrics.pairs) for side in runs.sides],
    )
    pairings = [(t, pairing_of(runs, t.scope(pair_index))) for t in request.thresholds]
    parts = [Part(t, t.cases(pair_index), pairing.candidate, pairing) for t, pairing in pairings]
    return decide(pair_index, request, after, None, against, parts, [])
