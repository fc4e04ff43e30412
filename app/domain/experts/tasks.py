"""The Tasks of a Contribution: as a manager asks for them, and as they are pinned."""

from typing import Literal, Self

from pydantic import Field, model_validator

from app.domain.model import Many, Model, Name, Ref, Text, View

TaskType = Literal["form", "chat", "interview", "case_review", "comparison", "checkpoint"]
TaskState = Literal["waiting", "ready", "finished", "cancelled"]

MAX_CASES = 500
LED_BY_MODEL: tuple[TaskType, ...] = ("chat", "interview")
BY_CASE: tuple[TaskType, ...] = ("case_review", "comparison")

_ON_CASES = ("cases", "review_screen")
# This maps each type of Task to its required fields and its optional fields.
_FIELDS: dict[TaskType, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "form": (("questions",), _ON_CASES),
    "chat": ((), _ON_CASES),
    "interview": ((), (*_ON_CASES, "questions")),
    "case_review": ((), (*_ON_CASES, "run", "rubrics")),
    "comparison": (("runs", "direction"), _ON_CASES),
    "checkpoint": ((), ()),
}


class FormQuestion(Model):
    prompt: Text
    choices: Many[Name] = Field(default_factory=list, max_length=50)
    """The allowed answers. If there are none, the answer is free text."""
    required: bool = True


class NewExpertTask(Model):
    type: TaskType
    title: Name | None = None
    instructions: Text | None = None
    cases: Many[Ref] | None = Field(None, min_length=1, max_length=MAX_CASES)
    """Which of the Contribution's Cases the Task covers. The default is all of them."""
    review_screen: Ref | None = None
    """The Review Screen, by key or version id. The default screen hides the reference."""
    questions: Many[FormQuestion] | None = Field(None, min_length=1, max_length=100)
    """What a form asks, or what an interview must cover."""
    run: Ref | None = None
    """The Run or Trial whose responses a case review shows. Without one, it shows Cases alone."""
    rubrics: Many[Ref] | None = None
    """Keys of the Rubrics to label. The default is all that apply to each Case."""
    runs: list[Ref] | None = Field(None, min_length=2, max_length=2)
    """The two Runs or Trials to compare."""
    direction: Ref | None = None
    """The Comparison Direction, by key or by a version's id."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        needs, takes = _FIELDS[self.type]
        given = [name for name, value in self if value is not None]
        if lacking := [name for name in needs if name not in given]:
            raise ValueError(f"a {self.type} Task needs `{lacking[0]}`")
        allowed = ("type", "title", "instructions", *needs, *takes)
        if stray := [name for name in given if name not in allowed]:
            raise ValueError(f"a {self.type} Task takes no `{stray[0]}`")
        if self.rubrics is not None and self.run is None:
            raise ValueError("name the `run` whose responses the `rubrics` are to be labelled on")
        return self


class ResponseSource(View):
    trial_id: str
    run_id: str
    version_id: str
    candidate: str


class TaskItem(View):
    """One Case of a Task."""

    case_id: str
    key: str
    positions: list[int] = Field(default_factory=list)
    """The Case's position in the Version of each of the Task's sources."""
    pairs: dict[str, int] = Field(default_factory=dict)
    """The index of each Case-Rubric pair to label, by the id of the Rubric's version."""
    swapped: bool = False
    """Whether a comparison shows its second source on the left."""


class ExpertTask(View):
    """A Task as it is pinned. Its `sources` and `items` are never shown to the expert."""

    number: int
    type: TaskType
    title: str
    instructions: str | None
    questions: list[FormQuestion]
    review_screen_id: str | None
    direction_id: str | None
    sources: list[ResponseSource]
    items: list[TaskItem]

    @property
    def answers_needed(self) -> int:
        return len(self.items) if self.type in BY_CASE else int(self.type == "form")

    @property
    def weight(self) -> int:
        """The approximate size in memory, in bytes."""
        prose = sum(len(q.prompt) + 300 * len(q.choices) for q in self.questions)
        items = sum(1000 + 150 * len(item.pairs) for item in self.items)
        return 2000 + len(self.instructions or "") + prose + items


class TaskSummary(View):
    number: int
    type: TaskType
    title: str
    state: TaskState
    answered: int
    answers_needed: int

    @property
    def is_by_case(self) -> bool:
        return self.type in BY_CASE
