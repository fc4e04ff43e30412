"""JSON Schemas that never reach outside themselves."""

from itertools import islice
from typing import Any, NoReturn

import jsonschema_rs

from app.domain.check_values import brief

Fault = tuple[list[str | int], str]

# The size bounds the time that one pattern takes to compile.
_PATTERNS = jsonschema_rs.FancyRegexOptions(size_limit=2_000_000)


def compile_schema(schema: Any) -> jsonschema_rs.Validator:
    """Raise ValueError, with the fix, for a schema that cannot be used."""
    remote: list[str] = []

    def refuse(uri: str) -> NoReturn:
        remote.append(uri)
        raise ValueError(uri)

    try:
        validator = jsonschema_rs.validator_for(schema, retriever=refuse, pattern_options=_PATTERNS)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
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


def faults(validator: jsonschema_rs.Validator, document: Any, limit: int) -> list[Fault]:
    if validator.is_valid(document):
        return []
    errors = list(islice(validator.iter_errors(document), limit))
    if any(
        isinstance(e.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded) for e in errors
    ):
        raise ValueError("a pattern in the schema backtracks too much")
    return [(error.instance_path, _shorten(error.message)) for error in errors]


def _shorten(message: str) -> str:
    # A message begins with the value, of any size, and ends with what is wrong with it.
    return brief(message if len(message) <= 200 else f"{message[:80]}…{message[-119:]}", 200)
