"""Refusals in a page's words."""

import pytest
from pydantic import Field

from app.api.forms import validated
from app.console.refusals import pieces_of, whereabouts
from app.domain.errors import Cause, Invalid
from app.domain.model import Name, Params

TRIAL = "trial_" + "0" * 25


class Form(Params):
    name: Name = "a"
    count: int = Field(1, ge=1, le=9)
    share: float = Field(1, gt=0)
    items: list[str] = Field(["a"], min_length=1, max_length=2)
    on: bool = False


def said(message, **options):
    return "".join(piece.text for piece in pieces_of(message, **options))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"name": ""}, "Fill this in."),
        ({"name": "a" * 256}, "Use at most 255 characters."),
        ({"name": "a\nb"}, "Use one line, with no control characters or outer spaces."),
        ({"count": "1.5"}, "Write a whole number."),
        ({"count": 0}, "Use 1 or more."),
        ({"count": 10}, "Use 9 or less."),
        ({"share": "half"}, "Write a number."),
        ({"share": 0}, "Use a number greater than 0."),
        ({"items": []}, "Give at least one."),
        ({"items": list("abc")}, "Give at most 2."),
        ({"on": "perhaps"}, "Choose one of the options."),
    ],
)
def test_the_validators_own_words_are_replaced(values, words):
    with pytest.raises(Invalid) as refused:
        validated(Form, **values)
    assert said(refused.value.causes[0].message) == words


def test_names_and_ids_are_spelled_out():
    assert (
        said("Choose the `review_screen` for tasks[0].") == "Choose the review screen for task 1."
    )
    assert said(f"Trial {TRIAL} is open. Use {TRIAL}.") == "That Trial is open. Use that Trial."
    assert said(f"{TRIAL} is unknown.", keep_ids=True) == f"{TRIAL} is unknown."


def test_what_a_user_wrote_stays_as_it_is():
    message = f"The Run's file has '`a_b` tasks[0] {TRIAL} This field is required.' in it."
    assert said(message) == message


@pytest.mark.parametrize(
    ("location", "path", "title"),
    [
        ("answers[1]", "answer:2", "Answer 2"),
        ("tasks[0].review_screen", "tasks[0].review_screen", "Task 1, review screen"),
        (f"{TRIAL}.settings.seed", f"{TRIAL}.settings", "Settings"),
        ("row 7", "", "Row 7"),
        ("body", "", ""),
    ],
)
def test_a_fault_has_a_field_and_a_title(location, path, title):
    assert whereabouts(Cause(location=location, code="", message=""))[:2] == (path, title)
