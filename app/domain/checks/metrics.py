"""The graded checks that compare a result with a value."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator
from pydantic_core import MISSING

from app.domain.checks.bases import BaseCheck, ResponseCheck
from app.domain.checks.findings import value_reader
from app.domain.checks.rules import Unusable
from app.domain.checks.vetting import Expression, is_stored
from app.domain.model import Json


class Metric(BaseCheck):
    """A graded check that compares the result with `value` or `value_from`."""

    graded = has_degrees = True

    value: Json = MISSING
    """What to compare with, if it is the same for every Case."""
    value_from: Expression | None = None
    """JMESPath over the Case that finds what to compare with. Without `value`, the default is
    `reference`."""

    @model_validator(mode="before")
    @classmethod
    def _read_the_reference(cls, given: Any) -> Any:
        if isinstance(given, dict) and "value" not in given and given.get("value_from") is None:
            return given | {"value_from": "reference"}
        return given

    @model_validator(mode="after")
    def _has_one_usable_value(self, info: ValidationInfo) -> Self:
        if self.value is not MISSING and self.value_from is not None:
            raise ValueError("give value or value_from, not both")
        if self.value is not MISSING and not is_stored(info):
            try:
                value_reader(self.model_dump(exclude_defaults=True))(self.value)
            except Unusable as unusable:
                raise ValueError(f"value is {unusable}") from None
        return self


class TextMetric(Metric, ResponseCheck):
    """Compares the selected text with an answer, or with the best of a list of answers."""


class ExactMatchCheck(TextMetric):
    """1 if the text is an accepted answer after SQuAD's normalisation, and otherwise 0."""

    has_degrees = False

    type: Literal["exact_match"]


class TokenF1Check(TextMetric):
    """SQuAD's F1 of the words that the text shares with the best accepted answer."""

    type: Literal["token_f1"]


def _variant(given: Any) -> Any:
    # YAML reads 1 and 2 as numbers.
    return str(given).lower() if type(given) in (int, str) else given


_Variant = Literal["1", "2", "l"]
# Generated clients cannot read one enum that mixes text and numbers, or has both "l" and "L".
_GivenVariant = _Variant | Literal[1, 2] | Literal["L"]


class RougeCheck(TextMetric):
    """ROUGE's F-measure against the best accepted answer, without stemming."""

    type: Literal["rouge"]
    variant: Annotated[_Variant, BeforeValidator(_variant, json_schema_input_type=_GivenVariant)]
    """What is compared: words (1), pairs of words (2), or the longest common subsequence (l)."""


class EditSimilarityCheck(TextMetric):
    """1 less the Levenshtein distance to the best accepted answer, over the longer length."""

    type: Literal["edit_similarity"]


class LabelCheck(TextMetric):
    """1 if the text is the Case's label, and otherwise 0. It gives a classification report."""

    has_degrees = False

    type: Literal["label"]


class RankingCheck(Metric, ResponseCheck):
    """A trec_eval measure of a ranked list of ids. The value is the relevant ids, as a list or as
    an object of their grades."""

    type: Literal["recall", "precision", "mrr", "ndcg", "average_precision"]
    k: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """How many of the first distinct ids count. The default is all of them."""


class ToolCallsCheck(Metric):
    """The share of the expected calls that the trajectory has. Each is a tool's name, or an object
    with `name` and `arguments`."""

    type: Literal["tool_calls"]
    ordered: bool = False
    """Count only the most calls that were made in the expected order."""
    ignore_case: bool = False
    """Ignore letter case in names and in the arguments' text."""
