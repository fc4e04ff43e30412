"""Applying a change to a Harness, and checking it against a Goal's direction."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from app.domain.agents.directions import Direction
from app.domain.errors import causes_of, describe
from app.domain.goals.goals import Options
from app.domain.harnesses.diffs import diff
from app.domain.harnesses.harnesses import Configuration, Definition, Harness, ModelChoice
from app.domain.harnesses.prompts import showing_the_case
from app.domain.ids import digest_of
from app.domain.model import FieldOf

_SAMPLING = ("configuration.temperature", "configuration.max_tokens")
# Each direction may change these paths or prefixes, and never limits, tools or dependencies.
_OPEN: dict[Direction, tuple[str, ...]] = {
    "prompt_only": ("prompts.",),
    "model_only": ("model.",),
    "same_model_family": ("model.model",),
    "model_configuration_only": _SAMPLING,
    "supported_practices": (
        *("prompts.", "model.", "code.files.", *_SAMPLING),
        *("configuration.reply", "configuration.parameters."),
    ),
}
_GROUPS = ("prompts", "model", "code.files", "configuration.parameters", "configuration")


class BadChange(Exception):
    """The change makes no valid Harness. The message says why."""


def parts_of(harness: Definition) -> dict[str, Any]:
    return harness.model_dump(include=set(Definition.model_fields))


def digest_of_parts(harness: Definition) -> str:
    parts = parts_of(harness)
    # Stored candidates' digests cover this former field, in this place.
    configuration = parts["configuration"]
    configuration |= {"fresh_process": False, "limits": configuration.pop("limits")}
    return digest_of(parts)


def changed(parent: Harness, values: Mapping[str, str]) -> Harness:
    """The parent with new values at some paths. A setting's value is JSON, or else plain text."""
    parts: dict[str, Any] = parts_of(parent) | {"key": parent.key}
    for path, text in values.items():
        group = next((group for group in _GROUPS if path.startswith(f"{group}.")), "")
        holder: Any = parts
        for step in group.split("."):
            holder = holder.get(step) if holder else None
        if holder is None:
            raise BadChange(f"The Harness has nothing to change at {path[:200]!r}.")
        holder[path.removeprefix(f"{group}.")] = _setting(text) if "config" in group else text
    if not parent.code:
        # Small models forget the placeholder, and the rest of their change may be worth a try.
        parts["prompts"] = showing_the_case(parts["prompts"], parent.prompts)
    try:
        # The round trip ensures that a default that was written out is no difference.
        return Harness.model_validate_json(Harness.model_validate(parts).stored())
    except ValidationError as error:
        raise BadChange(f"It is no valid Harness. {describe(causes_of(error.errors()))}") from None


def _setting(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text


def family_of(model: str) -> str:
    """The letters that a name begins with, after any publisher: `llama` of `meta/Llama-3-8B`."""
    name = model.rpartition("/")[2].lower()
    return re.split(r"[^a-z]", name)[0] or name


def direction_violation(
    direction: Direction, options: Options, start: Definition, child: Definition
) -> str | None:
    """Say why the child's diff from the starting Version is outside the direction, if it is."""
    paths = [item.path for item in diff(start, child).items]
    if outside := [path for path in paths if not path.startswith(_OPEN[direction])]:
        return f"It changes {outside[0]}, which the direction {direction} does not allow."
    if start.model and child.model and child.model != start.model:
        if child.model not in options.models:
            return f"The model {child.model.model!r} is not among the Goal's options."
        families = family_of(start.model.model), family_of(child.model.model)
        if direction == "same_model_family" and families[0] != families[1]:
            return f"The model {child.model.model!r} is not of the {families[0]!r} family."
    return None


def open_paths(direction: Direction, options: Options, harness: Definition) -> list[str]:
    """List the paths that a proposer may change."""
    prompts = {*harness.prompts, *([] if harness.code else ["system"])}
    paths = [f"prompts.{name}" for name in sorted(prompts)]
    if harness.model:
        paths += [*_SAMPLING, *(["model.provider", "model.model"] if options.models else [])]
    if harness.code:
        paths += [f"code.files.{path}" for path in harness.code.files]
        paths += [f"configuration.parameters.{name}" for name in harness.configuration.parameters]
    else:
        paths.append("configuration.reply")
    return [path for path in paths if path.startswith(_OPEN[direction])]


def variations(options: Options, parent: Harness) -> Iterator[tuple[str, str, Harness]]:
    """Yield each option's location in the Goal, its description, and the parent with it applied."""

    def configured(**values: FieldOf[Configuration]) -> Harness:
        return parent.but(configuration=parent.configuration.but(**values))

    for row, model in enumerate(options.models):
        words = f"Use the model {model.model} of {model.provider}."
        yield f"options.models[{row}]", words, parent.but(model=ModelChoice.of(model))
    for row, value in enumerate(options.temperatures):
        words = f"Set temperature to {value:g}."
        yield f"options.temperatures[{row}]", words, configured(temperature=float(value))
    for row, most in enumerate(options.max_tokens):
        yield (
            f"options.max_tokens[{row}]",
            f"Set max_tokens to {most}.",
            configured(max_tokens=most),
        )
