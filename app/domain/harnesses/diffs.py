"""The difference between two Harnesses, classed by part."""

import difflib
from typing import Literal

from pydantic_core import to_json

from app.domain.harnesses.harnesses import Definition
from app.domain.model import Params, Ref, View

Part = Literal["code", "prompts", "model", "configuration"]

# Matching lines takes quadratic time at worst, so longer texts are shown as replaced whole.
_MAX_MATCHED = 2_000**2


class DiffQuery(Params):
    before: Ref
    """The earlier Harness Version, by id or as `KEY@NUMBER`."""
    after: Ref


class PartDifference(View):
    part: Part
    path: str
    """What differs, such as `prompts.system`, `code.files.main.py` or `model.provider`."""
    change: Literal["added", "removed", "changed"]
    diff: str
    """The difference, as a unified diff."""


class HarnessDiff(View):
    parts: list[Part]
    """The parts that differ. Tools count as code, and weights as the model."""
    items: list[PartDifference]


def diff(before: Definition, after: Definition) -> HarnessDiff:
    old, new = _leaves(before), _leaves(after)
    items = [
        _difference(part, path, old[part].get(path), new[part].get(path))
        for part in old
        for path in sorted(old[part].keys() | new[part].keys())
        if old[part].get(path) != new[part].get(path)
    ]
    return HarnessDiff(parts=[part for part in old if old[part] != new[part]], items=items)


def _leaves(harness: Definition) -> dict[Part, dict[str, str]]:
    """Flatten a Harness into text values by path, so that `1` and `true` differ."""

    def under(prefix: str, values: dict[str, object]) -> dict[str, str]:
        return {prefix + name: to_json(value).decode() for name, value in values.items()}

    code = under("", {"tools": harness.tools} if harness.tools else {})
    if harness.code:
        code |= under("code.", harness.code.model_dump(exclude={"files"}))
        code |= {f"code.files.{path}": text for path, text in harness.code.files.items()}
    settings = harness.configuration.model_dump(exclude={"parameters", "limits"}, exclude_none=True)
    return {
        "code": code,
        "prompts": {f"prompts.{name}": text for name, text in harness.prompts.items()},
        "model": under("model.", dict(harness.model or {}))
        | under("", {"weights": harness.weights} if harness.weights else {}),
        "configuration": under("configuration.", settings)
        | under("configuration.parameters.", harness.configuration.parameters)
        | under("configuration.limits.", dict(harness.configuration.limits)),
    }


def _difference(part: Part, path: str, before: str | None, after: str | None) -> PartDifference:
    old, new = ([] if text is None else text.split("\n") for text in (before, after))
    if len(old) * len(new) > _MAX_MATCHED:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@"]
        lines += [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return PartDifference(
        part=part,
        path=path,
        change="added" if before is None else "removed" if after is None else "changed",
        diff="\n".join(lines),
    )
