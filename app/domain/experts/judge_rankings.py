"""Ranking a judge comparison's contenders, on the labels that were held out from tuning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.domain.evaluation.evaluations import Progress
from app.domain.evaluation.outcomes import Outcomes
from app.domain.experts.agreement import CELLS, FALSE_FAIL, FALSE_PASS, Agreement, classify
from app.domain.experts.agreement_intervals import Average, Measure, Range
from app.domain.experts.judge_comparisons import (
    PRESENT,
    JudgeComparison,
    LabelCounts,
    LabelledPairs,
)
from app.domain.experts.value_agreement import ValueAgreement
from app.domain.groups import Flags, Floats, Indexes
from app.domain.model import View
from app.domain.plurals import counted
from app.domain.scores.regressions import ALPHA, Finding

_COIN_TOSS = 0.5


class Answers(NamedTuple):
    """Each field has a row for each contender and a column for each item. NaN is unknown."""

    outcomes: Outcomes
    values: Floats
    tokens: Floats
    costs: Floats
    seconds: Floats


class ContenderAgreement(Agreement):
    interval: tuple[float, float] | None
    """The 95% interval of `agreement`, which allows for the pairs of one Case being alike."""
    bounds: tuple[float, float] | None
    """The agreement if every unknown verdict were wrong, and if every one were right."""
    balanced: Measure
    """The mean of two agreements: where the label says met, and where it says not met. A judge
    that always gives the same answer gets 0.5, however lopsided the labels."""


class Lead(Measure):
    """A contender's balanced agreement less the present judge's, on the same held-out pairs."""

    verdict: Finding
    """`better` and `worse` hold however the unknown verdicts fall. It is `inconclusive` if they
    could change the answer."""
    p_value: float
    """The two-sided p-value by Case, with the unknown verdicts falling against the lead."""
    adjusted_p_value: float
    """The p-value times `tried`, which is Bonferroni's correction. The verdict goes by this."""


class ContenderStanding(View):
    name: str
    rank: int | None
    """Its place by held-out balanced agreement, if every judge error were wrong. It is null while
    a held-out pair is pending, or if the held-out labels are all alike."""
    held_out: ContenderAgreement
    tuning: ContenderAgreement
    overall: ContenderAgreement
    """The two parts together, which flatters whatever was tuned."""
    lead: Lead | None
    """It is null for the present judge."""
    progress: Progress
    error: str | None
    """The first judge error among the tuning pairs."""
    cost_per_pair: float | None
    """The mean cost, with retries, or null if the model has no prices."""
    tokens_per_pair: float | None
    latency_ms_p50: float | None
    """The median time that the provider took on a pair, without waiting for a turn."""
    latency_ms_p95: float | None


class JudgeComparisonReport(JudgeComparison):
    progress: Progress
    """Counts of the pairs of all contenders together."""
    tuning: LabelCounts
    held_out: LabelCounts
    tried: int
    """How many different contenders the Project has tried so far, on any of these Rubrics."""
    chance: float
    """The held-out balanced agreement of a judge that reads nothing, and gives each Rubric the
    answer that suits its tuning labels. It is 0.5 at least, and a winner must be above it."""
    ranking: list[ContenderStanding]
    winner: str | None
    """The best-ranked contender that is shown to be better than the present judge and than
    chance. It is null while the comparison is running."""
    conclusion: str


def build_report(
    comparison: JudgeComparison,
    labelled: LabelledPairs,
    stored: Answers,
    errors: dict[int, str],
    tried: int,
) -> JudgeComparisonReport:
    """`stored` and `errors` are by the contender that asked."""
    askers, held_out = labelled.askers(comparison.contenders), labelled.held_out
    answers = Answers._make(np.take_along_axis(field, askers, 0) for field in stored)
    cells = [classify(outcomes, labelled.votes) for outcomes in answers.outcomes]
    standings = []
    for own, contender in enumerate(comparison.contenders):
        parts = {"held_out": held_out, "tuning": ~held_out, "overall": held_out | True}
        shared = askers[own] == 0
        standing = ContenderStanding.of(
            {k: _agreement(labelled, v, cells[own], answers.values[own]) for k, v in parts.items()},
            name=contender.name,
            rank=None,
            lead=_lead(labelled, cells[own], cells[0], shared, tried) if own else None,
            progress=Progress.counting(answers.outcomes[own]),
            error=errors.get(own),
            cost_per_pair=_mean(answers.costs[own]),
            tokens_per_pair=_mean(answers.tokens[own]),
            latency_ms_p50=_percentile(answers.seconds[own] * 1000, 50),
            latency_ms_p95=_percentile(answers.seconds[own] * 1000, 95),
        )
        standings.append(standing)
    ranking, counts = _ranked(standings), labelled.counts(held_out)
    chance = _chance(labelled)
    winners = (standing for standing in ranking if _wins(standing, chance))
    winner = None if comparison.state == "running" else next(winners, None)
    return JudgeComparisonReport.of(
        comparison,
        progress=Progress.counting(answers.outcomes),
        tuning=labelled.counts(~held_out),
        held_out=counts,
        tried=tried,
        chance=chance,
        ranking=ranking,
        winner=winner.name if winner else None,
        conclusion=_conclusion(comparison, counts, ranking, winner, tried),
    )


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _percentile(values: Floats, percent: int) -> float | None:
    return None if np.isnan(values).all() else float(np.nanpercentile(values, percent))


def _hits(cells: Indexes) -> Range:
    could_agree = ~np.isin(cells, (FALSE_FAIL, FALSE_PASS))
    agrees = could_agree & (cells <= CELLS.index("both_fail"))
    return Range(agrees.astype(np.float64), could_agree.astype(np.float64))


def _balanced(labelled: LabelledPairs, part: Flags) -> Average:
    _, cases = np.unique(labelled.cases[part], return_inverse=True)
    return Average(cases, [labelled.met[part], ~labelled.met[part]])


def _agreement(
    labelled: LabelledPairs, part: Flags, cells: Indexes, values: Floats
) -> ContenderAgreement:
    hits, balanced, votes = _hits(cells[part]), _balanced(labelled, part), labelled.votes
    plain = replace(balanced, classes=[part[part]]).measure(hits)
    return ContenderAgreement.counting(
        np.bincount(cells[part], minlength=len(CELLS)),
        int((part & (votes.passes > 0) & (votes.fails > 0)).sum()),
        values=ValueAgreement.between(values[part], votes.values[part]),
        interval=plain.interval,
        bounds=plain.bounds,
        balanced=balanced.measure(hits),
    )


def _lead(
    labelled: LabelledPairs, cells: Indexes, present: Indexes, shared: Flags, tried: int
) -> Lead:
    part = labelled.held_out
    ours, theirs, differs = _hits(cells[part]), _hits(present[part]), ~shared[part]
    # An answer that both share cannot set them apart, even while it is unknown.
    change = Range((ours.low - theirs.high) * differs, (ours.high - theirs.low) * differs)
    average = replace(_balanced(labelled, part), floor=-1)

    def is_gain(changes: Floats) -> bool:
        # The test sees only the Cases that changed. The interval also knows if a class is scarce.
        low, _ = average.interval(changes) or (0, 0)
        return low > 0 and average.p_value_of_gain(changes) * tried <= ALPHA

    verdict: Finding = "no_clear_change"
    if is_gain(change.low):
        verdict = "better"
    elif is_gain(-change.high):
        verdict = "worse"
    elif average.mean(change.low) is None or is_gain(change.high) or is_gain(-change.low):
        verdict = "inconclusive"
    p_value = min(average.p_value_of_gain(change.low), average.p_value_of_gain(-change.high))
    return Lead.of(
        average.measure(change),
        verdict=verdict,
        p_value=p_value,
        adjusted_p_value=min(p_value * tried, 1),
    )


def _least(standing: ContenderStanding) -> float | None:
    bounds = standing.held_out.balanced.bounds
    return round(bounds[0], 9) if bounds and not standing.held_out.not_compared.pending else None


def _ranked(standings: Sequence[ContenderStanding]) -> list[ContenderStanding]:
    """Equals share a rank and keep their order, so the present judge stays ahead of its equal."""
    figures = [figure for figure in map(_least, standings) if figure is not None]
    ranked = [
        each if (own := _least(each)) is None else each.but(rank=1 + sum(f > own for f in figures))
        for each in standings
    ]
    return sorted(ranked, key=lambda each: each.rank or len(ranked) + 1)


def _chance(labelled: LabelledPairs) -> float:
    """If some Rubrics are mostly met and others mostly not, knowing the Rubric alone beats 0.5."""
    rewards, part = labelled.pair_index.rubric_table.points > 0, labelled.held_out
    met, not_met = (
        np.bincount(labelled.rubrics[~part & said], minlength=len(rewards))
        for said in (labelled.met, ~labelled.met)
    )
    leaning = met * not_met.sum() - not_met * met.sum()
    # Where the tuning labels say nothing, such a judge passes the response.
    answers = np.where(leaning == 0, rewards, leaning > 0)
    hits = answers[labelled.rubrics[part]] == labelled.met[part]
    return max(_balanced(labelled, part).mean(hits.astype(np.float64)) or 0, _COIN_TOSS)


def _wins(standing: ContenderStanding, chance: float) -> bool:
    interval, is_better = standing.held_out.balanced.interval, _verdict(standing) == "better"
    beats_chance = interval and min(interval[0], _least(standing) or 0) > chance
    return bool(is_better and beats_chance)


def _verdict(standing: ContenderStanding) -> Finding | None:
    return standing.lead.verdict if standing.lead else None


def _conclusion(
    comparison: JudgeComparison,
    held_out: LabelCounts,
    ranking: Sequence[ContenderStanding],
    winner: ContenderStanding | None,
    tried: int,
) -> str:
    leader = ranking[0]
    if not (held_out.met and held_out.not_met):
        return (
            f"Nothing can be ranked: of the held-out labels, {held_out.met:,} say met and "
            f"{held_out.not_met:,} not met. Label more Cases, with good and bad responses."
        )
    if comparison.state == "running":
        return "The contenders are still being asked."
    if winner:
        allowance = f", even as the best of {counted(tried, 'contender')}" if tried > 1 else ""
        return f"{winner.name!r} is better than the present judge on held-out labels{allowance}."
    if any(each.rank is None for each in ranking):
        return "Not every contender has finished, and none is shown to be better so far."
    if leader.name == PRESENT:
        return "No contender ranks above the present judge."
    if _verdict(leader) == "inconclusive":
        return f"{leader.name!r} ranks first, but judge errors leave open whether it is better."
    if _verdict(leader) == "better":
        return f"{leader.name!r} ranks first, but is not shown to be better than chance."
    return f"{leader.name!r} ranks first, but its lead could be noise. More labels would tell."
