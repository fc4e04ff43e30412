"""The types of check and their fields, in words for someone who does not program."""

from typing import NamedTuple

from app.console.form_controls import Widget, json_text
from app.console.wording import words
from app.domain.checks.bases import BaseCheck


class Words(NamedTuple):
    label: str
    hint: str = ""
    widget: Widget | None = None
    """It is given where the field's type does not tell."""


_RANKED = "The response is a ranked list of ids. Compare it with the relevant ids."
GROUPS = {
    "What the response says": {
        "contains": Words("Contains", "Met when the response has this text in it."),
        "equals": Words("Is exactly", "Met when the whole response is this. Typography aside."),
        "number": Words("Is a number", "Met when the response is this number: 1,234 is 1234.0."),
        "regex": Words("Matches a pattern", "Met when the pattern is found in the response."),
        "label": Words("Gives the right label", "For classifiers. It gives a confusion matrix."),
    },
    "Its form": {
        "length": Words("Has a length", "Met when its number of characters is within the limits."),
        "count": Words(
            "Has a number of matches", "Met when a pattern is found a number of times within these."
        ),
        "json_schema": Words("Fits a JSON Schema", "Met when the response is JSON of this shape."),
    },
    "How close it is to an answer": {
        "exact_match": Words(
            "Same words (exact match)", "1 or 0. Letter case, punctuation and articles are ignored."
        ),
        "token_f1": Words("Shared words (F1)", "From 0 to 1, by the words that the two share."),
        "rouge": Words("Overlap (ROUGE)", "From 0 to 1. It is the usual measure for summaries."),
        "edit_similarity": Words(
            "Similar spelling", "From 0 to 1, by how few letters would have to change."
        ),
        "similarity": Words(
            "Similar meaning", "From 0 to 1, by an embedding model. It counts against the budget."
        ),
    },
    "Search results": {
        "recall": Words("Recall", f"The share of what is relevant that was found. {_RANKED}"),
        "precision": Words("Precision", f"The share of what was found that is relevant. {_RANKED}"),
        "mrr": Words("Reciprocal rank", f"How early the first relevant one comes. {_RANKED}"),
        "ndcg": Words("nDCG", f"How near the order is to the best one. {_RANKED}"),
        "average_precision": Words(
            "Average precision", f"How early all the relevant ones come. {_RANKED}"
        ),
    },
    "What the candidate did": {
        "tool_call": Words("Calls a tool", "Met when the trajectory has a call of this tool."),
        "tool_calls": Words(
            "Makes the expected calls", "The share of a list of tools that were called."
        ),
        "limit": Words("Stays within a limit", "Met when its time, cost or tokens are low enough."),
    },
    "Your own scoring": {
        "python": Words("Python function", "Your code scores each result, in a sandbox."),
        "reported": Words(
            "Reported score", "Each result comes with its own score, under this Rubric's key."
        ),
    },
}
TYPES = {name: said for group in GROUPS.values() for name, said in group.items()}

# A form has the fields in this order, and folds away those of `FINER`.
_MAIN = {
    "value": Words("Value"),
    "match": Words("Of several values, it needs"),
    "tolerance": Words("May be off by"),
    "pattern": Words("Pattern", r"A regular expression, such as \d+ days", "exact"),
    "metric": Words("Measure"),
    "min": Words("At least"),
    "max": Words("At most"),
    "schema": Words("JSON Schema", widget="json"),
    "name": Words("Tool's name"),
    "arguments": Words(
        "Arguments that it must have", 'One a line: city = Oslo. 7 is a number, "7" text.', "pairs"
    ),
    "value_from": Words("Or take the call from each Case", "Such as reference.call"),
    "variant": Words("Compare by"),
    "provider": Words("Embedding provider"),
    "model": Words("Embedding model"),
    "k": Words("Count only the first", "Empty for all"),
    "code": Words("Code", "Define score(case, result), which gives 0 to 1.", "code"),
    "range": Words("Range of the scores", widget="range"),
    "ordered": Words("The calls must be in this order"),
    "ignore_case": Words("Ignore upper and lower case"),
    "negate": Words("Reverse it: met when this is not so"),
}
FINER = {
    "select": Words("Look only at this field", "Of a JSON response, such as answer.total"),
    "extract": Words("Look only at what this pattern finds", "Such as Answer: (.*)", "exact"),
    "last": Words("Take the last find, not the first"),
    "dependencies": Words("Python packages", "One a line"),
    "seconds": Words("Time limit in seconds"),
    "memory_mb": Words("Memory limit in MB"),
}
FIELDS = _MAIN | FINER
OPTIONS = {
    "any": "Any one of them",
    "all": "All of them",
    "latency_ms": "Time, in milliseconds",
    "1": "Words",
    "2": "Pairs of words",
    "l": "The longest shared sequence",
}
VALUE_FORMS = {
    "text": "This text",
    "list": "Several texts, one a line",
    "number": "This number",
    "case": "Something in each Case, such as its reference",
    "json": "Structured data, written as JSON",
}


def name_of(check: BaseCheck) -> str:
    return TYPES.get(check.type, Words(words(check.type))).label


def in_words(check: BaseCheck) -> str:
    """Describe a check, a line for each setting. Quotation marks tell a text from a number."""
    lines = [name_of(check)]
    for name, value in check.model_dump(exclude_defaults=True, exclude={"type"}).items():
        label = FIELDS.get(name, Words(words(name))).label
        if name == "value_from":
            lines.append(f"From each Case: {value}")
        elif name in ("value", "schema") or not isinstance(value, str | bool):
            lines.append(f"{label}: {json_text(value)}")
        elif isinstance(value, bool):
            lines.append(label)
        else:
            is_choice = name in ("match", "metric", "variant")
            lines.append(f"{label}: {OPTIONS.get(value, value) if is_choice else value}")
    return "\n".join(lines)
