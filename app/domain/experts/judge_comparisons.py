"""Judge comparisons: other judges and wordings, tried on labelled pairs and apart from any Run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, Field

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import MAX_LEVELS, Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.errors import Invalid
from app.domain.evaluation.evaluations import Estimate, StopReason
from app.domain.evaluation.previews import Forecast
from app.domain.experts.agreement import Disagreement, LabelSet, Votes
from app.domain.experts.held_out import are_held_out
from app.domain.groups import Flags, Indexes
from app.domain.ids import digest_of
from app.domain.jobs import Chunk
from app.domain.model import Model, Name, Ref, Slug, Text, View
from app.domain.paging import Paging

PRESENT = "present"
MAX_CONTENDERS, MAX_TRIALS = 8, 50
DEFAULT_SIZE, MAX_SIZE = 1000, 5000


class Rewording(Model):
    """What the judge is shown in place of a Rubric's own fields. Null keeps a field as it is."""

    criterion: Text | None = None
    scale: Annotated[list[Text], Field(min_length=2, max_length=MAX_LEVELS)] | None = None
    uses_reference: bool | None = None
    uses_context: bool | None = None
    uses_trajectory: bool | None = None

    def applied_to(self, rubric: Rubric) -> Rubric:
        return rubric.but(**self.model_dump(exclude_none=True))


class NewContender(Model):
    name: Name | None = None
    """The default is the model's name, with `reworded` if it has `rubrics`."""
    judge: JudgeSettings | None = None
    """The default is the Version's judge."""
    rubrics: dict[Slug, Rewording] = Field(default_factory=dict, max_length=100)
    """Other wordings, by the key of the Rubric."""


class NewJudgeComparison(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "contenders": [
                        {"judge": {"provider": "local", "model": "larger-model"}},
                        {"rubrics": {"polite": {"criterion": "Never blames the customer."}}},
                    ]
                }
            ]
        }
    )

    contenders: list[NewContender] = Field(min_length=1, max_length=MAX_CONTENDERS)
    """What to try. The Version's own judge is always tried too, under the name `present`."""
    labels: LabelSet = "human"
    """Which labels to use, as in a Trial's agreement."""
    trials: Annotated[list[Ref], Field(min_length=1, max_length=MAX_TRIALS)] | None = None
    """The ids of the Trials whose labels to use. The default is the newest 50 that have any."""
    rubrics: Annotated[list[Slug], Field(min_length=1, max_length=1000)] | None = None
    """The keys of the Rubrics whose labels to use. The default is all that the judge decides."""
    size: int = Field(DEFAULT_SIZE, ge=1, le=MAX_SIZE)
    """The most pairs to use. Of more, Cases are taken in an order that never changes."""


class Contender(View):
    name: str
    judge: JudgeSettings
    rubrics: dict[str, Rewording]
    """The fields in which its Rubrics differ from the Version's."""

    @property
    def digest(self) -> str:
        return digest_of([self.judge, sorted(self.rubrics.items())])


def resolve_contenders(
    present: JudgeSettings, given: Sequence[NewContender], labelled: Mapping[str, Rubric]
) -> list[Contender]:
    """List the present judge and then the others. `labelled` holds the Rubrics to be reworded."""
    contenders = [Contender(name=PRESENT, judge=present, rubrics={})]
    for row, new in enumerate(given):
        where, judge = f"contenders[{row}]", new.judge or present
        rubrics = {
            key: changes
            for key, wording in new.rubrics.items()
            if (changes := _changes(wording, labelled.get(key), key, f"{where}.rubrics"))
        }
        names = [each.name for each in contenders]
        name = new.name or judge.model[:200] + (" reworded" if rubrics else "")
        if name in names and not new.name:
            name += f" ({row + 1})"
        if name in names:
            message = f"Another contender is called {name!r}. Give this one another name."
            raise Invalid.at(f"{where}.name", "duplicate_name", message)
        contender = Contender(name=name, judge=judge, rubrics=rubrics)
        if twin := next((c for c in contenders if c.digest == contender.digest), None):
            same = "the present judge" if twin.name == PRESENT else repr(twin.name)
            message = f"This is the same as {same}. Change its model, its settings or a wording."
            raise Invalid.at(where, "duplicate_contender", message)
        contenders.append(contender)
    return contenders


def _changes(wording: Rewording, rubric: Rubric | None, key: str, where: str) -> Rewording | None:
    if rubric is None:
        message = f"No chosen label is of a Rubric {key!r} that the AI judge decides."
        raise Invalid.at(where, "unlabelled_rubric", message)
    if wording.scale and not rubric.scale:
        message = f"The labels of {key!r} are yes or no, so it cannot take a scale."
        raise Invalid.at(where, "not_graded", message)
    changed = {name: new for name, new in wording if new not in (None, getattr(rubric, name))}
    return Rewording.of(changed) if changed else None


class AskContender(Chunk):
    """One contender's questions about a range of a Trial's pairs."""

    kind = "ask_contender"
    lane = "judge"

    contender: str
    trial_id: str


class PinnedLabels(Model):
    """The labelled pairs as they were when a comparison began, in columns, by Trial and pair."""

    trials: list[int]
    """Each pair's place in the comparison's `trial_ids`."""
    pairs: list[int]
    passes: list[int]
    fails: list[int]
    values: list[float | None]


class LabelCounts(View):
    pairs: int
    cases: int
    met: int
    """The number of pairs whose label says that the criterion is met."""
    not_met: int


@dataclass(frozen=True)
class LabelledPairs:
    """What a comparison's contenders are tried on. A pair's place here is its item number."""

    pair_index: PairIndex
    pinned: PinnedLabels

    def __len__(self) -> int:
        return len(self.pinned.pairs)

    @cached_property
    def pairs(self) -> Indexes:
        return np.array(self.pinned.pairs, np.int64)

    @cached_property
    def trials(self) -> Indexes:
        return np.array(self.pinned.trials, np.int64)

    @cached_property
    def cases(self) -> Indexes:
        return self.pair_index.pairs.cases[self.pairs]

    @cached_property
    def rubrics(self) -> Indexes:
        return self.pair_index.pairs.rubrics[self.pairs]

    @cached_property
    def rubric_keys(self) -> list[str]:
        return [self.pair_index.rubric_table.rubric_keys[r] for r in np.unique(self.rubrics)]

    @cached_property
    def votes(self) -> Votes:
        """The votes, with item numbers in place of pairs."""
        passes, fails = np.array([self.pinned.passes, self.pinned.fails])
        return Votes(np.arange(len(self)), passes, fails, np.array(self.pinned.values, np.float64))

    @cached_property
    def met(self) -> Flags:
        rewards = self.pair_index.rubric_table.points[self.rubrics] > 0
        met: Flags = (self.votes.passes > self.votes.fails) == rewards
        return met

    @cached_property
    def held_out(self) -> Flags:
        return are_held_out(self.pair_index.case_index.keys, self.cases)

    def counts(self, part: Flags) -> LabelCounts:
        pairs, met = int(part.sum()), int(self.met[part].sum())
        cases = len(np.unique(self.cases[part]))
        return LabelCounts(pairs=pairs, cases=cases, met=met, not_met=pairs - met)

    def within(self, chunk: AskContender, trial_ids: Sequence[str]) -> Flags:
        in_trial: Flags = self.trials == trial_ids.index(chunk.trial_id)
        return in_trial & (self.pairs >= chunk.start) & (self.pairs < chunk.stop)

    def askers(self, contenders: Sequence[Contender]) -> Indexes:
        """For each contender and item, find the first contender that asks the same question.

        One answer serves both, so rewording a Rubric neither pays for the others nor moves them.
        """
        by_key = self.pair_index.rubric_table.rubric_by_key
        askers = np.zeros((len(contenders), len(self)), np.int64)
        for own, contender in enumerate(contenders):
            for earlier in range(own, -1, -1):
                if contenders[earlier].judge == contender.judge:
                    a, b = contenders[earlier].rubrics, contender.rubrics
                    differing = [by_key[key] for key in a | b if a.get(key) != b.get(key)]
                    askers[own, ~np.isin(self.rubrics, differing)] = earlier
        return askers


class JudgeComparison(View):
    id: str
    project: str
    version_id: str
    trial_ids: list[str]
    labels: LabelSet
    contenders: list[Contender]
    """The present judge, and then the others in the order given."""
    state: Literal["running", "completed", "stopped", "cancelled"]
    causes: dict[str, StopReason]
    """Why a contender stopped, by its name. The others go on."""
    estimate: Estimate
    author: str
    created_at: datetime

    def after_job(self, contender: str, cause: StopReason | None, *, was_last: bool) -> Self:
        causes = {contender: cause} | self.causes if cause else self.causes
        if not was_last:
            return self.but(causes=causes)
        return self.but(causes=causes, state="stopped" if causes else "completed")

    def place_of(self, name: str) -> int:
        names = [contender.name for contender in self.contenders]
        if name not in names:
            message = f"There is no contender {name!r}. There are {', '.join(map(repr, names))}."
            raise Invalid.at("contender", "unknown_contender", message)
        return names.index(name)


class JudgeComparisonForecast(Forecast):
    contenders: dict[str, Estimate]
    """What each contender adds, by its name. A question that two share is asked once."""
    tuning: LabelCounts
    held_out: LabelCounts
    omitted: int
    """The number of labelled pairs beyond `size`."""


class ContenderAnswer(NamedTuple):
    item: int
    passed: bool | None
    """It is None for a judge error."""
    value: float | None
    rationale: str
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


class ContenderQuery(Paging):
    contender: Name = PRESENT
    """The name of the contender."""


class ContenderDisagreement(Disagreement):
    """A pair on which a contender's verdict, in `judged`, differs from the pinned label."""

    trial_id: str
