"""The matrix's choices, as links and labels carry them from page to page."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from app.console.wording import clip
from app.domain.scores.columns import ColumnHead
from app.domain.scores.matrix import MatrixQuery


def choices_of(query: MatrixQuery) -> dict[str, Any]:
    """Return the choices that differ from the defaults, other than the page, for `url`."""
    given = query.model_dump(
        include={*MatrixQuery.model_fields} - {"cursor"}, exclude_defaults=True
    )
    return {name: "true" if value is True else value for name, value in given.items()}


def labels_of(columns: Sequence[ColumnHead]) -> dict[str, str]:
    """Label each column by its id. One candidate's columns are told apart by their place."""
    labels = [clip(column.candidate.label, 60) for column in columns]
    counts = Counter(labels)
    return {
        column.trial_id or column.run_id: label if counts[label] == 1 else f"{label} (column {n})"
        for n, (column, label) in enumerate(zip(columns, labels, strict=True), 1)
    }
