"""JSON Schema validation, with remote references refused."""

import json
import re
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

from app.domain.checks.values import brief

if TYPE_CHECKING:
    from jsonschema_rs import Validator

Fault = tuple[list[str | int], str]

_PATTERN_FAILURES = ("BacktrackLimitExceeded", "RegexEngineFailure")


def compile_schema(schema: Any, *, formats: bool | None = None) -> "Validator":
    """Compile a schema, or raise a ValueError that says how to fix it.

    With `formats`, `format` is enforced. Recent drafts otherwise treat it as an annotation.
    """
    # The import is deferred, since it is a third of a check process's start-up time.
    import jsonschema_rs

    remote: list[str] = []

    def refuse(uri: str) -> NoReturn:
        remote.append(uri)
        raise ValueError(uri)

    # A pattern that hit a backtrack limit would look like a mismatch, so only the timer stops it.
    patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=2**62)
    try:
        validator = jsonschema_rs.validator_for(
            schema, retriever=refuse, pattern_options=patterns, validate_formats=formats
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        # A $dynamicRef is refused without asking the retriever.
        remote += re.findall(r"^Resource '(.*)' is not present", str(error))
        if not remote:
            where = "/".join(map(str, getattr(error, "instance_path", ())))
            reason = brief(str(error).partition("\n")[0], 200)
            raise ValueError(
                f"is not a valid JSON Schema; correct {brief(where) or 'it'}: {reason}"
            ) from None
    if remote:
        raise ValueError(
            f"refers to {brief(remote[0])}, and remote references are never fetched; "
            'copy that schema under $defs and refer to it as "#/$defs/name"'
        )
    return validator


def try_schema(text: str) -> None:
    """Raise as `compile_schema` would, in a fraction of a second."""
    # Compiling a pattern unrolls repeats such as {1000} and, under (?i), folds every character of
    # every range. Both can take seconds, so the schema is tried with cheap stand-ins.
    text = re.sub(r"\{ *[0-9][0-9, ]*\}", "{1}", text)
    compile_schema(json.loads(re.sub(r"\(\?[imsxRUu-]+(?=[:)])", "(?s", text)))


def faults(validator: "Validator", document: Any, limit: int) -> list[Fault]:
    if validator.is_valid(document):
        return []
    errors = list(islice(validator.iter_errors(document), limit))
    if any(type(error.kind).__name__ in _PATTERN_FAILURES for error in errors):
        raise ValueError("a pattern in the schema backtracks too much")
    return [(error.instance_path, _shorten(error.message)) for error in errors]


def _shorten(message: str) -> str:
    # A message begins with the value, of any size, and ends with what is wrong with it.
    return brief(message if len(message) <= 200 else f"{message[:80]}…{message[-119:]}", 200)
