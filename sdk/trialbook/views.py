"""What the server says of Runs. Each class has fields of the contract's schema of that name."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from trialbook.client.http import Document
from trialbook.client.text import abridged, one_line, quoted
from trialbook.client.wording import UNKNOWNS, figure, span

T = TypeVar("T")

Verdict = Literal["passed", "failed", "inconclusive"]


def read(kind: type[T], source: Document, /, **nested: Any) -> T:
    """Build a view from its own fields, ignoring any that a later server adds."""
    names = (each.name for each in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: source[name] for name in names if name not in nested}, **nested)


@dataclass(frozen=True)
class Counts:
    """The number of Cases in each state."""

    total: int
    scored: int
    missing: int
    execution_failed: int
    judge_error: int
    pending: int
    not_applicable: int


@dataclass(frozen=True)
class Summary:
    score: float | None
    """The mean score of the scored Cases, or None if there are none."""
    pass_rate: float | None
    interval: list[float] | None
    """The 95% interval of the score."""
    bounds: list[float] | None
    """The score if every unknown outcome went badly, and if every one went well."""
    complete: bool
    """Whether every applicable Case is scored."""
    counts: Counts
    gate_failures: int
    pass_at_k: dict[str, float] | None
    pass_hat_k: dict[str, float] | None


@dataclass(frozen=True)
class AuditEstimate:
    judge_score: float | None
    estimate: float | None
    """The score that the labellers would give, or None until a sampled Case is labelled."""
    interval: list[float] | None
    sampled: int
    labelled: int
    more_labels: int | None
    """About how many more Cases must be labelled to reach the wanted width."""


@dataclass(frozen=True)
class AuditDifference(AuditEstimate):
    verdict: Literal["better", "worse", "inconclusive"]


@dataclass(frozen=True)
class GateCondition:
    name: str
    verdict: Verdict
    reason: str
    cases: list[str]
    """The keys of the first Cases to look at."""


@dataclass(frozen=True)
class CaseChange:
    key: str
    baseline_score: float
    candidate_score: float
    delta: float


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["better", "worse", "no_clear_change", "inconclusive"]
    reason: str | None
    baseline_score: float | None
    candidate_score: float | None
    delta: float | None
    interval: list[float] | None
    p_value: float | None
    paired: int
    unpaired: int
    gains: int
    regressions: int
    worse_policies: list[str]
    cases: list[CaseChange]
    """The Cases that changed: regressions and then gains, each with the largest first."""
    document: Document = field(repr=False)
    """The server's whole answer."""

    def __str__(self) -> str:
        lines = [
            f"{self.verdict.replace('_', ' ').capitalize()}: {figure(self.delta, '+')} "
            f"(95% interval {span(self.interval, '+')}). Paired Cases: {self.paired:,}, "
            f"of which {self.gains:,} gained and {self.regressions:,} regressed.",
            *([self.reason] if self.reason else []),
            *(f"Policy {key} fell by more than noise." for key in self.worse_policies),
            *(
                f"Case {c.key}: {figure(c.baseline_score)} to {figure(c.candidate_score)}"
                for c in self.cases
            ),
        ]
        return "\n".join(map(one_line, lines))


@dataclass(frozen=True)
class ExplainedJudgment:
    rubric: str
    criterion: str
    outcome: str
    rationale: str | None
    gate: bool


@dataclass(frozen=True)
class Failure:
    """A Case that did not pass, in the first Trial in which it did not."""

    key: str
    outcome: str
    score: float | None
    input: Any
    response: Any
    context: list[Any] | None
    error: str | None
    """Why there is no response, with the traceback."""
    judgments: list[ExplainedJudgment]
    """The Rubrics that failed, or that could not be judged."""

    def __str__(self) -> str:
        status = UNKNOWNS.get(self.outcome) or f"score {figure(self.score)}"
        lines = [f"Case {self.key}: {status}", f"  input: {quoted(self.input)}"]
        if self.error is not None:
            lines.append(f"  error: {abridged(self.error)}")
        elif self.outcome != "missing":
            lines.append(f"  response: {quoted(self.response)}")
        for each in self.judgments:
            verdict = "failed" if each.outcome == "fail" else "unknown"
            lines.append(f"  {verdict} {each.rubric}: {abridged(each.rationale or '')}")
        return "\n".join(map(one_line, lines))


def read_summary(summary: Document) -> Summary:
    return read(Summary, summary, counts=read(Counts, summary["counts"]))


def read_comparison(comparison: Document) -> Comparison:
    cases = [read(CaseChange, change) for change in comparison["cases"]["items"]]
    return read(Comparison, comparison, cases=cases, document=comparison)


def read_failed_case(case: Document) -> Failure:
    return read(
        Failure,
        case,
        response=case.get("response"),
        context=case.get("context"),
        error=case["failure"]["message"] if "failure" in case else None,
        judgments=[read(ExplainedJudgment, judgment) for judgment in case["judgments"]],
    )
