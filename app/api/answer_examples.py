"""An example of each read's answer, for the contract.

`openapi/answers.json` holds answers that a real server gave. Each is fitted to its schema as that
is now. A read or a field that was never recorded borrows from the recorded objects of the same
schema and the values of the same name, so a new route needs no example of its own.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import jsonschema_rs

from app.bundled import bundled
from app.domain.ids import digest_of

Schema = dict[str, Any]

_ABSENT: Any = object()
_PLAIN_VALUES: dict[str, list[Any]] = {
    "string": ["example", "2026-01-15T09:30:00Z", "2026-01-01", "https://example.com/"],
    "integer": [3, 1, 0],
    "number": [0.75, 1.0],
    "boolean": [False, True],
}
# Below this depth, an object that was never recorded leaves out all that it can.
_FULL_DEPTH = 3


def add_answer_examples(contract: dict[str, Any]) -> None:
    recorded = json.loads((bundled("openapi") / "answers.json").read_bytes())
    examples = _Examples(contract["components"]["schemas"])
    answers = [
        (body, recorded.get(methods["get"]["operationId"], {}).get(media, _ABSENT))
        for methods in contract["paths"].values()
        if "get" in methods
        for status, response in methods["get"]["responses"].items()
        if status.startswith("2")
        for media, body in response.get("content", {}).items()
    ]
    for body, sample in answers:
        examples.learn(body.get("schema", {}), sample)
    for schema in contract["components"]["schemas"].values():
        for sample in schema.get("examples", []):
            examples.learn(schema, sample)
    for body, sample in answers:
        body["example"] = examples.fit(body.get("schema", {}), sample)


class _Examples:
    def __init__(self, schemas: dict[str, Schema]) -> None:
        self._schemas = schemas
        self._objects: dict[str, Any] = {}
        self._values: dict[str, list[Any]] = defaultdict(list)

    def learn(self, schema: Schema, sample: Any, name: str = "") -> None:
        """Remember a sample's objects by their schemas, and its other values by their names."""
        if sample is _ABSENT or sample is None:
            return
        schema = self._option_for(schema, sample) or {}
        if "$ref" in schema and sample != {"items": [], "next_cursor": None}:
            self._objects.setdefault(schema["$ref"], sample)
        schema = self._resolved(schema)
        if isinstance(sample, dict):
            for field, part in schema.get("properties", {}).items():
                self.learn(part, sample.get(field, _ABSENT), field)
        elif isinstance(sample, list):
            for item in sample:
                self.learn(schema.get("items") or {}, item, name)
        elif sample not in self._values[name]:
            self._values[name].append(sample)

    def fit(self, schema: Schema, sample: Any, name: str = "", depth: int = 0) -> Any:
        """Return the sample as far as the schema allows it, with whatever it lacks filled in."""
        option = self._option_for(schema, sample)
        if option is None:
            return self._made_up(schema, name, depth + 1)
        schema = self._resolved(option)
        if isinstance(sample, dict) and "properties" in schema:
            return {
                field: self.fit(part, sample.get(field, _ABSENT), field, depth)
                for field, part in schema["properties"].items()
                if field in sample or field in schema.get("required", [])
            }
        if isinstance(sample, dict) and (values := _values_of(schema)):
            return {key: self.fit(values, value, name, depth) for key, value in sample.items()}
        if isinstance(sample, list) and "items" in schema:
            # An empty page would show nothing of what the route lists.
            items = sample or ([_ABSENT] if name == "items" else [])
            return [self.fit(schema["items"], item, name, depth) for item in items]
        return sample

    def _made_up(self, schema: Schema, name: str, depth: int) -> Any:
        options = [*self._options(schema)]
        is_nullable = {"type": "null"} in options
        if is_nullable and (depth > _FULL_DEPTH or name == "next_cursor"):
            return None
        for option in options:
            known = self._objects.get(option.get("$ref", ""), _ABSENT)
            whole = self._resolved(option)
            if depth <= 2 * _FULL_DEPTH and self._takes(whole, known):
                return self.fit(option, known, name, depth)
            if "properties" in whole:
                blank = dict.fromkeys(whole.get("required", []), _ABSENT)
                if "id" in blank:
                    blank["id"] = _id_of(whole.get("title", name))
                return self.fit(option, blank, "", depth)
            if whole.get("type") == "array":
                count = max(whole.get("minItems", 0), depth <= _FULL_DEPTH)
                parts = whole.get("prefixItems") or [whole.get("items") or {}] * count
                return [self._made_up(part, name, depth) for part in parts]
            if whole.get("type") == "object":
                values = _values_of(whole)
                is_filled = values and depth <= _FULL_DEPTH and "propertyNames" not in whole
                return {"returns": self._made_up(values, name, depth)} if is_filled else {}
            for value in self._candidates(whole, name, is_nullable):
                if self._takes(whole, value):
                    return value
        return None

    def _candidates(self, schema: Schema, name: str, is_nullable: bool) -> Iterator[Any]:
        """Offer values, likeliest first. `last_used_at` takes after `created_at`."""
        yield from self._values.get(name, [])
        yield from schema.get("enum", [])
        yield from (schema[key] for key in ("const", "default") if schema.get(key) is not None)
        noun, _, ending = name.rpartition("_")
        if ending in ("id", "ids"):
            yield from self._values.get(f"{noun.rpartition('_')[2]}_id", [_id_of(noun)])
        for other, values in self._values.items():
            if other.rpartition("_")[2] == ending:
                yield from values
        if not is_nullable:
            yield from _PLAIN_VALUES.get(schema.get("type", "string"), [])
            yield from (schema[key] for key in ("minimum", "maximum") if key in schema)
            yield from chain(*self._values.values())

    def _resolved(self, schema: Schema) -> Schema:
        return self._schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def _options(self, schema: Schema) -> Iterator[Schema]:
        whole = self._resolved(schema)
        if options := whole.get("anyOf") or whole.get("oneOf"):
            for option in options:
                yield from self._options(option)
        else:
            yield schema

    def _option_for(self, schema: Schema, sample: Any) -> Schema | None:
        options = [
            each for each in self._options(schema) if self._takes(self._resolved(each), sample)
        ]

        def mismatch(option: Schema) -> int:
            fields = self._resolved(option).get("properties", {})
            return len(fields.keys() ^ sample.keys()) if isinstance(sample, dict) else 0

        return min(options, key=mismatch, default=None)

    def _takes(self, schema: Schema, sample: Any) -> bool:
        """Whether the schema takes a value of this kind. `fit` sees to the parts of one."""
        if sample is _ABSENT:
            return False
        if isinstance(sample, dict | list):
            if schema.get("type") not in (None, "object" if isinstance(sample, dict) else "array"):
                return False
            tags = {n: p["const"] for n, p in schema.get("properties", {}).items() if "const" in p}
            return all(sample.get(n, tag) in (tag, _ABSENT) for n, tag in tags.items())  # type: ignore[union-attr]
        if schema.get("type") in ("object", "array"):
            return False
        return jsonschema_rs.is_valid(schema, sample, validate_formats=True)


def _id_of(noun: str) -> str:
    return f"{noun.rpartition('_')[2].lower()}_{digest_of(noun)[:25]}"


def _values_of(schema: Schema) -> Schema:
    """Return the schema of a map's values, which is empty if they may be anything."""
    values = next(iter(schema.get("patternProperties", {}).values()), None)
    values = values or schema.get("additionalProperties")
    return values if isinstance(values, dict) else {}
