"""How far the AI judge's original judgments agree with labels."""

from typing import Literal, NamedTuple, Self

import numpy as np

from app.domain.benchmarks.pair_index import Source
from app.domain.evaluation.outcomes import FAIL, JUDGE_ERROR, PASS, PENDING, Outcomes, Verdicts
from app.domain.experts.held_out import Part
from app.domain.experts.labels import Label, LabelOrigin, Maker
from app.domain.experts.value_agreement import ValueAgreement
from app.domain.groups import Floats, Indexes
from app.domain.model import FieldOf, Ref, View
from app.domain.paging import Page, Paging

LabelSet = Literal["human", "expert", "model"]
MAKERS: dict[LabelSet, list[Maker]] = {
    "human": ["expert", "human"],
    "expert": ["expert"],
    "model": ["model"],
}

# Every labelled pair is exactly one of these. The first four are the confusion counts.
CELLS = (
    *("both_pass", "false_fail", "false_pass", "both_fail"),
    *("tied", "unsure", "judge_error", "pending", "no_response"),
)
FALSE_FAIL, FALSE_PASS = 1, 2


class AgreementQuery(Paging):
    labels: LabelSet = "human"
    """Which labels to use. `human` is case reviews and imports by people, `expert` is case reviews
    alone, and `model` is labels that a model made."""


class DisagreementQuery(AgreementQuery):
    rubric: Ref | None = None
    part: Part | None = None
    """List only the tuning Cases, or only the held-out ones. Use `tuning` to improve a judge, so
    that a judge comparison can report on labels that you have not read."""


class Votes(NamedTuple):
    """For each labelled pair, in order, how many labellers passed it and how many failed it."""

    pairs: Indexes
    passes: Indexes
    fails: Indexes
    values: Floats
    """The mean of the values that labellers gave, or NaN if none gave one."""


class Confusion(View):
    both_pass: int
    false_fail: int
    """The number of pairs that the judge failed and the label passes."""
    false_pass: int
    """The number of pairs that the judge passed and the label fails."""
    both_fail: int

    @property
    def kappa(self) -> float | None:
        # This is Cohen's kappa of a two-by-two table, in integers until the one division.
        a, b, c, d = self.both_pass, self.false_fail, self.false_pass, self.both_fail
        room = (a + b) * (b + d) + (a + c) * (c + d)
        return 2 * (a * d - b * c) / room if room else None


class NotCompared(View):
    """Labelled pairs that are neither agreement nor disagreement."""

    tied: int
    """The number of pairs that as many labellers passed as failed."""
    unsure: int
    judge_error: int
    pending: int
    no_response: int


class Agreement(View):
    compared: int
    """The number of pairs with a label and a judgment. The labellers' majority is the label."""
    agreed: int
    agreement: float | None
    kappa: float | None
    """Cohen's kappa. It is null with no pairs, or if both sides always gave the same outcome."""
    confusion: Confusion
    not_compared: NotCompared
    contested: int
    """The number of pairs, compared or not, on which the labellers disagreed."""
    values: ValueAgreement | None
    """The agreement on graded values, or null if no judged pair has a label with a value."""

    @classmethod
    def counting(cls, cells: Indexes, contested: int, **more: FieldOf[Self]) -> Self:
        counts = dict(zip(CELLS, cells.tolist(), strict=True))
        confusion = Confusion.of(counts)
        compared, agreed = int(cells[:4].sum()), confusion.both_pass + confusion.both_fail
        return cls.of(
            more,
            compared=compared,
            agreed=agreed,
            agreement=agreed / compared if compared else None,
            kappa=confusion.kappa,
            confusion=confusion,
            not_compared=NotCompared.of(counts),
            contested=contested,
        )


class RubricAgreement(Agreement):
    rubric: str
    decided_by: Source


class CorrectionCounts(View):
    """Counts of managers' corrections. They are a biased sample, so they are reported apart."""

    pass_to_fail: int
    fail_to_pass: int
    upheld: int
    """The number of corrections that agree with the original judgment."""
    supplied: int
    """The number of corrections of pairs that had no original judgment."""

    @classmethod
    def counting(cls, original: Outcomes, corrections: Verdicts) -> Self:
        before, passed = original[corrections.pairs], corrections.passed
        return cls(
            pass_to_fail=int(((before == PASS) & ~passed).sum()),
            fail_to_pass=int(((before == FAIL) & passed).sum()),
            upheld=int((before == np.where(passed, PASS, FAIL)).sum()),
            supplied=int((before > FAIL).sum()),
        )


class AgreementReport(Page[RubricAgreement]):
    """The judge's agreement with labels. The items are the labelled Rubrics, in key order."""

    trial_id: str
    version_id: str
    revision: int
    labels: LabelSet
    sources: list[LabelOrigin]
    overall: Agreement
    """The agreement over all Rubrics that the AI judge decides. Checks are only in `items`."""
    corrections: CorrectionCounts


class Disagreement(View):
    case_id: str
    key: str
    rubric: str
    criterion: str
    judged: Literal["pass", "fail"]
    """The original judgment, before any correction."""
    judged_value: float | None
    """The original judgment's value, if the Rubric is graded."""
    rationale: str
    labelled: Literal["pass", "fail"]
    labelled_value: float | None
    """The mean of the labels' values, if any has one."""
    labels: list[Label]
    part: Part
    """Whether the Case is for tuning a judge, or held out to report on one."""
    link: str
    """The path of the result, with its response and any corrections."""


def classify(original: Outcomes, votes: Votes) -> Indexes:
    """Return each labelled pair's index in CELLS."""
    judged = original[votes.pairs]
    apart = {
        "unsure": votes.passes + votes.fails == 0,
        "tied": votes.passes == votes.fails,
        "judge_error": judged == JUDGE_ERROR,
        "pending": judged == PENDING,
        "no_response": judged > JUDGE_ERROR,
    }
    compared = 2 * (votes.fails > votes.passes) + (judged == FAIL)
    return np.select(list(apart.values()), [CELLS.index(name) for name in apart], compared)
