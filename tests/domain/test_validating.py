"""Sparing validation builds what ordinary validation builds, and reports fewer faults."""

import pytest
from pydantic import ValidationError

from app.domain.benchmarks.cases import Case
from app.domain.model import Model
from app.domain.validating import validate_sparingly

CASE = {"key": "a", "content": {"input": 1}, "facets": {"dimensions": {"language": ["en"]}}}


class Batch(Model):
    cases: list[Case]


@pytest.fixture(autouse=True)
def built():
    """Pydantic prefers a model's own validator once it has been built."""
    Case.model_validate(CASE)


def faults(document):
    with pytest.raises(ValidationError) as refusal:
        validate_sparingly(Batch, document)
    return [fault["loc"] for fault in refusal.value.errors()]


def test_a_valid_document_gives_the_same_models():
    document = {"cases": [CASE]}
    sparing, usual = validate_sparingly(Batch, document), Batch.model_validate(document)
    assert sparing == usual
    assert sparing.model_dump(exclude_unset=True) == usual.model_dump(exclude_unset=True)


def test_every_bad_item_is_located_by_its_first_faults():
    bad = CASE | {"x": 1, "y": 2, "facets": {"dimensions": {"a": 1, "b": 2}}}
    assert faults({"cases": [bad, CASE, bad]}) == [
        ("cases", row, *place) for row in (0, 2) for place in (("facets", "dimensions", "a"), "x")
    ]
