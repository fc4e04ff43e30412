"""Patterns, paths and schemas, vetted when they are written so that they can run later."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from time import thread_time
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, StringConstraints, ValidationInfo

from app.domain.checks.paths import selector
from app.domain.checks.schemas import try_schema
from app.domain.checks.values import as_json, brief
from app.domain.errors import Invalid
from app.domain.model import STORED, Json

T = TypeVar("T")

MAX_PATTERN_CHARACTERS = 10_000
MAX_SCHEMA_CHARACTERS = 100_000
MAX_SCHEMA_UNICODE_CLASSES = 100

# Parsing is quick for any pattern, while re.compile visits every character of every range.
_parser = import_module("re._parser")


@dataclass
class Vetting:
    """The context in which a request is validated.

    Compiling a schema holds the interpreter, so it is left to another process: validate once to
    learn the `schemas`, give each its fault or None, and validate again.
    """

    seconds: float
    """Of processor time, for all of the request's patterns, paths and schemas."""
    spent: float = 0
    schemas: dict[str, str | None] = field(default_factory=dict)
    """By their JSON text."""


def too_slow(seconds: float) -> Invalid:
    message = (
        f"The limit is {seconds:g} seconds of processor time for the patterns, paths and schemas "
        "of one request (five times TRIALBOOK_CHECK_SECONDS). Simplify them, or send fewer items."
    )
    return Invalid.at("body", "limit_exceeded", message)


def _parts(tree: Any) -> Iterator[Any]:
    """Every part of a parsed pattern or of a JSON value."""
    pending = [tree]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, list | tuple | _parser.SubPattern):
            pending.extend(part)
        elif isinstance(part, dict):
            pending.extend(part.values())


def _schema_patterns(schema: Json) -> Iterator[str]:
    for part in _parts(schema):
        if isinstance(part, dict):
            if isinstance(part.get("pattern"), str):
                yield part["pattern"]
            if isinstance(part.get("patternProperties"), dict):
                yield from part["patternProperties"]


@lru_cache(maxsize=1024)
def vet_pattern(pattern: str) -> None:
    if re.search(r"\[\^?\[:[a-z]+:\]", pattern):
        raise ValueError(r"uses a POSIX class, which Python lacks; write \d, \s, \w or [A-Za-z]")
    try:
        tree = _parser.parse(pattern)
        for part in _parts(tree) if "(?<" in pattern else ():
            match part:
                case (_parser.ASSERT | _parser.ASSERT_NOT, (-1, behind)):
                    if len(set(behind.getwidth())) > 1:
                        raise re.error("look-behind requires a fixed width")
    except RecursionError:
        raise ValueError("is nested too deeply; use fewer groups") from None
    except (re.error, OverflowError, ValueError) as error:
        raise ValueError(
            f"is not a valid Python pattern ({brief(str(error), 160)}); "
            "correct it, or put a backslash before a character that is meant literally"
        ) from None


def _vet_schema(schema: Json, vetting: Vetting | None) -> None:
    if len(text := as_json(schema)) > MAX_SCHEMA_CHARACTERS:
        raise ValueError(
            f"is longer than {MAX_SCHEMA_CHARACTERS:,} characters; share repeated parts under $defs"
        )
    patterns = "".join(_schema_patterns(schema)).lower()
    if len(patterns) > MAX_PATTERN_CHARACTERS or patterns.count(r"\p") > MAX_SCHEMA_UNICODE_CLASSES:
        raise ValueError(
            f"has more than {MAX_PATTERN_CHARACTERS:,} characters of patterns, or more than "
            f"{MAX_SCHEMA_UNICODE_CLASSES} Unicode classes in them; use fewer or shorter patterns"
        )
    if vetting is None:
        try_schema(text)
    elif fault := vetting.schemas.setdefault(text, "has not been tried"):
        raise ValueError(fault)


def is_stored(info: ValidationInfo) -> bool:
    """What was accepted once must open for good, so no new refusal may apply to it."""
    # Users' JSON is parsed before it is validated, so JSON text here is a stored document.
    return info.context is STORED or info.mode == "json"


def _vetted(vet: Callable[[T, Vetting | None], object]) -> AfterValidator:
    def validate(value: T, info: ValidationInfo) -> T:
        if is_stored(info):
            return value
        if not isinstance(vetting := info.context, Vetting):
            vet(value, None)
            return value
        if vetting.spent > vetting.seconds:
            raise too_slow(vetting.seconds)
        began = thread_time()
        try:
            vet(value, vetting)
        finally:
            vetting.spent += thread_time() - began
        return value

    return AfterValidator(validate)


Pattern = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_PATTERN_CHARACTERS),
    _vetted(lambda pattern, _: vet_pattern(pattern)),
]
Expression = Annotated[
    str, StringConstraints(min_length=1, max_length=1_000), _vetted(lambda path, _: selector(path))
]
JsonSchema = Annotated[dict[str, Json] | bool, _vetted(_vet_schema)]
