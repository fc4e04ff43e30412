"""The form that starts a judge comparison. Each contender is a card, with one rewording at most."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from app.api.forms import validated
from app.console.inputs import Fields, lines_in
from app.domain.benchmarks.standards import Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.experts.agreement import LabelSet
from app.domain.experts.judge_comparisons import DEFAULT_SIZE, MAX_CONTENDERS, NewJudgeComparison
from app.domain.model import Params


class Card(Params):
    """A contender as it was typed. Nothing is refused until it is estimated or started."""

    provider: str = ""
    model: str = ""
    temperature: str = ""
    max_tokens: str = ""
    rubrics: str = ""
    """The key of the Rubric to reword, under the name by which a refusal finds the field."""
    filled_from: str = ""
    """The key of the Rubric whose wording was last put in `criterion` and `scale`."""
    criterion: str = ""
    scale: str = ""

    @classmethod
    def like(cls, judge: JudgeSettings) -> Self:
        return cls.of({name: str(value) for name, value in judge if value is not None})

    def edits(self, rubrics: Mapping[str, Rubric], key: str) -> dict[str, str]:
        """Find the texts that are neither empty nor the wording of this Rubric."""
        wording = _wording(rubrics.get(key))
        typed = {"criterion": self.criterion, "scale": self.scale}
        return {
            name: text for name, text in typed.items() if text.strip() and text != wording[name]
        }

    def filled(self, rubrics: Mapping[str, Rubric]) -> Self:
        """Show the chosen Rubric's wording, except where the user has written their own."""
        if self.rubrics in ("", self.filled_from):
            return self
        texts = _wording(rubrics.get(self.rubrics)) | self.edits(rubrics, self.filled_from)
        return self.of(dict(self) | texts, filled_from=self.rubrics)

    def contender(self, rubrics: Mapping[str, Rubric]) -> dict[str, Any]:
        judge: dict[str, Any] = {"provider": self.provider, "model": self.model.strip()}
        for name, text in (("temperature", self.temperature), ("max_tokens", self.max_tokens)):
            judge |= {name: _number(text)} if text.strip() else {}
        if (rubric := rubrics.get(self.rubrics)) is None:
            return {"judge": judge}
        edits: dict[str, Any] = self.edits(rubrics, rubric.key)
        if (scale := edits.pop("scale", None)) and rubric.scale:
            edits["scale"] = lines_in(scale)
        return {"judge": judge, "rubrics": {rubric.key: edits}}


def _wording(rubric: Rubric | None) -> dict[str, str]:
    """Write a Rubric as a browser would send it back."""
    criterion, levels = (rubric.wording, rubric.scale or []) if rubric else ("", [])
    return {
        "criterion": criterion.replace("\r\n", "\n").replace("\r", "\n"),
        "scale": "\n".join(" ".join(level.split()) for level in levels),
    }


def _number(text: str) -> object:
    """Text that is no number stays as it is, for the request's model to refuse."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


class Choices(Params):
    labels: LabelSet = "human"
    size: str = str(DEFAULT_SIZE)
    intent: str = ""
    """`add` a card, `estimate`, or only show the form again."""
    remove: int | None = None


def cards_in(fields: Fields) -> list[Card]:
    sent = (
        {name: fields.get(f"contenders[{row}].{name}", "") for name in Card.model_fields}
        for row in range(MAX_CONTENDERS)
        if f"contenders[{row}].model" in fields
    )
    return [validated(Card, **values) for values in sent]


def request_of(
    cards: list[Card], choices: Choices, rubrics: Mapping[str, Rubric]
) -> NewJudgeComparison:
    contenders = [card.filled(rubrics).contender(rubrics) for card in cards]
    return validated(
        NewJudgeComparison, contenders=contenders, labels=choices.labels, size=_number(choices.size)
    )
