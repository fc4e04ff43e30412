"""Judgments of one Rubric on one result."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from app.domain.assets import Provenance
from app.domain.benchmarks.grading import Grading, value_of
from app.domain.benchmarks.pair_index import PairIndex, RubricTable, Source
from app.domain.checks.rules import Finding
from app.domain.evaluation.corrections import Correction
from app.domain.evaluation.outcomes import OUTCOMES, Outcome, ResultSnapshot
from app.domain.model import View
from app.domain.runs.results import Answer, Usage

T = TypeVar("T")


class JudgeCall(View):
    """The model call that produced a judgment."""

    provider: str
    model: str
    prompt_version: int
    usage: Usage | None = None
    cost: float | None = None
    reused: bool = False
    """Whether an earlier verdict on an identical prompt was reused, at no cost."""
    reused_from: str | None = None
    """The id of the Trial for which a reused verdict was first given."""


class Ruling(NamedTuple):
    """A check's or the judge's decision on one pair. `passed` is None for a judge error."""

    pair: int
    passed: bool | None
    rationale: str
    judge: JudgeCall | None = None
    value: float | None = None
    """The value, if the Rubric is graded."""

    @classmethod
    def finding(
        cls, pair: int, grading: Grading, found: Finding, judge: JudgeCall | None = None
    ) -> "Ruling":
        met, rationale = found
        passed, value = (None, None) if met is None else grading.decide(met)
        return cls(pair, passed, rationale, judge, value)

    def value_under(self, rewards: bool) -> float | None:
        """The value of any kind of Rubric. `rewards` is whether its points are positive."""
        if self.passed is None or self.value is not None:
            return self.value
        return value_of(self.passed, rewards)

    @property
    def outcome(self) -> Literal["pass", "fail", "judge_error"]:
        return "judge_error" if self.passed is None else "pass" if self.passed else "fail"


class Original(View):
    """What the check or the judge decided, before any correction."""

    outcome: Outcome
    value: float | None
    rationale: str | None
    source: Source | None


class Judgment(View):
    rubric: str
    outcome: Outcome
    value: float | None
    """How far the criterion is met, from 0 to 1, or null if that is unknown. Yes and no are 1
    and 0. The Case earns the Rubric's points times this."""
    rationale: str | None
    source: Literal[Source, "correction"] | None
    """What decided the outcome, or null if the pair has not been judged."""
    judge: JudgeCall | None
    original: Original | None
    """The judgment before it was corrected, or null if it has no correction."""
    corrections: list[Correction]
    """The corrections, oldest first. The last is in force."""


def judgments_of(
    pair_index: PairIndex,
    snapshot: ResultSnapshot,
    pairs: range,
    rulings: Mapping[int, Ruling],
    corrections: Mapping[int, list[Correction]],
    write: Callable[[dict[str, Any]], T],
) -> list[T]:
    """Write each pair's Judgment from a plain dict, since an export makes millions of them.

    A check says the same of many responses, so equal judgments of checks are written only once.
    """
    table, rubrics = pair_index.rubric_table, pair_index.pairs.rubrics[pairs.start : pairs.stop]
    codes = snapshot.at(np.arange(pairs.start, pairs.stop))
    written: dict[Hashable, T] = {}
    judgments = []
    for pair, rubric, code in zip(pairs, rubrics.tolist(), codes.tolist(), strict=True):
        ruling, corrected = rulings.get(pair), corrections.get(pair)
        is_unique = corrected or (ruling and ruling.judge)
        key = pair if is_unique else (rubric, code, ruling and ruling[1:])
        if key not in written:
            written[key] = write(_judgment(table, rubric, OUTCOMES[code], ruling, corrected or []))
        judgments.append(written[key])
    return judgments


def _judgment(
    table: RubricTable,
    rubric: int,
    outcome: str,
    ruling: Ruling | None,
    corrected: list[Correction],
) -> dict[str, Any]:
    rewards = table.points.item(rubric) > 0
    # Ignore an error that is being retried, and a ruling that is newer than the outcome.
    if ruling and not corrected and ruling.outcome != outcome:
        ruling = None
    judgment: dict[str, Any] = {
        "rubric": table.rubric_keys[rubric],
        "outcome": outcome,
        "value": ruling and ruling.value_under(rewards),
        "rationale": ruling and ruling.rationale,
        "source": ruling and table.sources[rubric],
        "judge": ruling and ruling.judge,
        "original": None,
        "corrections": corrected,
    }
    if corrected:
        original = {name: judgment[name] for name in Original.model_fields}
        judgment["original"] = original | {"outcome": ruling.outcome if ruling else "pending"}
        last = corrected[-1]
        value = value_of(last.outcome == "pass", rewards) if last.value is None else last.value
        judgment |= {"value": value, "rationale": last.reason, "source": "correction"}
    return judgment


class ExplainedJudgment(Judgment):
    """A judgment, with the details of its Rubric."""

    rubric_id: str
    policy: str | None
    criterion: str
    """The Rubric's criterion or, if it has none, its check in a line."""
    points: float
    gate: bool
    pass_at: float | None
    """The value at which the Rubric passes, or null if it is yes or no."""
    scale: list[str] | None
    provenance: Provenance
    """Where the Rubric's version came from."""


class ResultDetail(Answer):
    """One Case's result and judgments. With no result, `response` and `failure` are absent."""

    case_id: str
    key: str
    trial_id: str
    version_id: str
    revision: int
    outcome: Outcome
    score: float | None
    judgments: list[ExplainedJudgment]
