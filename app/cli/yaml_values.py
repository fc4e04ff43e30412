"""YAML as JSON values, without YAML's surprises: `no`, `007`, `12:30` and dates are text."""

import json
import re
from collections.abc import Callable
from typing import Any

import yaml
from pydantic import ValidationError

from app.cli.errors import CommandError
from app.domain.errors import causes_of, locate

Steps = tuple[str | int, ...]

_PLAIN, _TEXT = "plain", "tag:yaml.org,2002:str"
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,300})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)
WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_MAX_DEPTH = 100
_MAX_ADDED_BY_ALIASES = 1_000_000


class _Loader(yaml.CBaseLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_plain = kind is yaml.ScalarNode and implicit[0]
        return _PLAIN if is_plain else super().resolve(kind, value, implicit)


class YamlFile:
    """A parsed YAML file. `is_text` marks the places where a bare `17` or `1.10` stays text."""

    def __init__(self, name: str, data: bytes, is_text: Callable[[Steps], bool]) -> None:
        self.name, self._is_text = name, is_text
        self._room = len(data) + _MAX_ADDED_BY_ALIASES
        try:
            self._require_shallow(data)
            self._root = yaml.compose(data, _Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise CommandError(
                f"{name}, line {line}: This is not valid YAML: {error.context or ''} "
                f"{error.problem}. Indent with spaces, and put text that holds `: ` or `\\` in "
                "single quotes.".replace("  ", " ")
            ) from None
        except yaml.YAMLError:
            raise CommandError(f"{name} is not plain text in UTF-8. Save it so.") from None
        self.value = self._convert(self._root, ()) if self._root else None

    def place(self, steps: Steps) -> str:
        """The line of a value or, where it is absent, of what should hold it."""
        node = self._node(steps)
        return f"{self.name}, line {node.start_mark.line + 1}" if node else self.name

    def faults(self, error: ValidationError, steps: Steps = (), place: str = "") -> list[str]:
        """Describe the faults of the value at `steps`, at their lines or at `place`."""
        faults = []
        for fault, cause in zip(error.errors(), causes_of(error.errors()), strict=False):
            where = place or self.place((*steps, *fault["loc"]))
            path = [*steps, cause.location] if fault["loc"] else list(steps)
            message = cause.message.replace("against /docs", "in the manual")
            faults.append(f"{where}: {locate(path)}: {message}" if path else f"{where}: {message}")
        return faults

    def as_typed(self, steps: Steps) -> Any:
        node = self._node(steps)
        return node.value if isinstance(node, yaml.ScalarNode) else None

    def _node(self, steps: Steps) -> yaml.Node | None:
        node: yaml.Node | None = self._root
        for step in steps:
            if isinstance(node, yaml.MappingNode):
                node = next((value for key, value in node.value if key.value == step), node)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
        return node

    def _require_shallow(self, data: bytes) -> None:
        # Composing recurses in C, where too great a depth is a crash.
        depth = 0
        for event in yaml.parse(data, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise self._fault(event, f"The limit is {_MAX_DEPTH} levels of nesting.")

    def _convert(self, node: yaml.Node, steps: Steps) -> Any:
        self._room -= 1
        if self._room < 0 or len(steps) > _MAX_DEPTH:
            raise self._fault(node, "Aliases make this too large, or make it contain itself.")
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*steps, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, steps)
        if node.tag not in (_PLAIN, _TEXT):
            raise self._fault(node, "Tags are not read. Put text that begins with ! in quotes.")
        if "\b" in node.value:
            raise self._fault(node, r"In double quotes \b is a backspace. Use single quotes.")
        text = node.value
        if node.tag == _TEXT or (text not in ("", "null", "~") and self._is_text(steps)):
            return text
        return json.loads(text) if _NUMBER.fullmatch(text) else WORDS.get(text.lower(), text)

    def _mapping(self, node: yaml.MappingNode, steps: Steps) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault(key, "A key must be text. Put text that has { or [ in quotes.")
            if key.value in own:
                raise self._fault(key, f"`{key.value}` is given twice here. Keep one.")
            if key.value == "<<" and key.tag == _PLAIN:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if source is node or not isinstance(source, yaml.MappingNode):
                        raise self._fault(key, "`<<` merges other mappings only.")
                    merged = self._convert(source, (*steps, "<<")) | merged
            else:
                own[key.value] = self._convert(value, (*steps, key.value))
        return merged | own

    def _fault(self, where: Any, message: str) -> CommandError:
        return CommandError(f"{self.name}, line {where.start_mark.line + 1}: {message}")
