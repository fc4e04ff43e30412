"""The Input Schema: what the content of a Project's Cases must look like."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from app.domain.assets import Content, Kind, Publication, Publishing, Revision
from app.domain.benchmarks.cases import CaseContent
from app.domain.checks.models import JsonSchema
from app.domain.model import Json, View

_EXAMPLE: Json = {"schema": {"properties": {"input": {"type": "string"}}}}


def _describes_content(schema: dict[str, Json] | bool) -> dict[str, Json] | bool:
    """Refuse a schema of the input alone, which would pass every Case or fail every one."""
    if isinstance(schema, dict):
        named = {*schema.get("properties", ()), *schema.get("required", ())}
        if named - CaseContent.model_fields.keys() or "object" not in schema.get("type", "object"):
            raise ValueError(
                "must describe a Case's `content`, an object of `input` and `case_materials`; "
                'put a schema of the input under {"properties": {"input": …}}'
            )
    return schema


class InputSchema(Content):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    key: Literal["default"] = "default"
    """The key is always `default`, since a Project has only one Input Schema."""
    schema_: Annotated[JsonSchema, AfterValidator(_describes_content)] = Field(alias="schema")
    """A JSON Schema of a Case's `content`, with no remote references."""


class InputSchemaVersion(InputSchema, Revision):
    pass


class PublishInputSchemas(Publishing):
    model_config = ConfigDict(json_schema_extra={"examples": [{"input_schemas": [_EXAMPLE]}]})

    input_schemas: list[InputSchema] = Field(min_length=1, max_length=1)


class NonconformingCase(View):
    key: str
    location: str
    message: str
    """The first way in which the Case fails the schema."""


class SchemaPublication(Publication):
    nonconforming_count: int
    """The number of current Cases that do not meet the schema. They are left unchanged."""
    nonconforming: list[NonconformingCase]
    """The first 1,000 Cases that do not meet the schema, in key order."""


INPUT_SCHEMAS = Kind("Input Schema", "input_schemas", "isch", InputSchema, InputSchemaVersion)
