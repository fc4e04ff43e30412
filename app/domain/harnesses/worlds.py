"""Worlds, which a Case's execution can query, and the project tools that reach them."""

import base64
from typing import Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from app.domain.assets import Content, Kind, Revision
from app.domain.harnesses.bundles import MAX_BYTES, Files
from app.domain.model import Slug, Text


class World(Content):
    """Files, a SQLite database, or both. Each execution gets a fresh copy."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"key": "shop", "sql": "CREATE TABLE orders (id TEXT, status TEXT);"}]
        }
    )

    key: Slug
    description: Text | None = None
    files: Files = Field(default_factory=dict)
    """The text of each file, by its path."""
    sql: str | None = Field(None, max_length=MAX_BYTES)
    """An SQL script that builds the database."""
    sqlite: str | None = Field(None, max_length=MAX_BYTES * 4 // 3 + 4)
    """A database file in base64, in place of `sql`."""

    @field_validator("sqlite")
    @classmethod
    def _is_a_database(cls, encoded: str | None) -> str | None:
        if encoded is not None and not base64.b64decode(encoded).startswith(b"SQLite format 3\0"):
            raise ValueError("this is not a SQLite database file in base64")
        return encoded

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        if self.sql and self.sqlite:
            raise ValueError("give `sql` or `sqlite`, not both")
        if not (self.files or self.sql or self.sqlite):
            raise ValueError("give `files`, `sql` or `sqlite`")
        return self


class WorldVersion(World, Revision):
    pass


class ProjectTool(Content):
    """What a Harness may do to a world. It has exactly one of `sql` and `code`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "key": "find_order",
                    "description": "Look up an order.",
                    "parameters": {"id": "The order's number."},
                    "sql": "SELECT * FROM orders WHERE id = :id",
                }
            ]
        }
    )

    key: Slug
    description: Text
    parameters: dict[Slug, Text] = Field(default_factory=dict)
    """What each argument means. A call gives all of them, and no others."""
    sql: Text | None = None
    """One SQL statement, with `:name` for each argument. Its rows are the tool's answer."""
    code: Text | None = None
    """Python that defines `run(world, **arguments)`."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.sql is None) == (self.code is None):
            raise ValueError("give exactly one of `sql` and `code`")
        return self


class ProjectToolVersion(ProjectTool, Revision):
    pass


WORLDS = Kind("World", "worlds", "world", World, WorldVersion)
TOOLS = Kind("Tool", "tools", "tool", ProjectTool, ProjectToolVersion)
