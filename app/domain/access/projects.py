"""Projects and their Benchmarks. A Project owns everything that Benchmarks share."""

from datetime import datetime

from pydantic import ConfigDict

from app.domain.model import Model, Name, Slug, Text, View
from app.domain.paging import Paging


class Described(Model):
    name: Name | None = None
    description: Text | None = None


class NewProject(Described):
    model_config = ConfigDict(json_schema_extra={"examples": [{"key": "support"}]})

    key: Slug


class NewBenchmark(Described):
    model_config = ConfigDict(json_schema_extra={"examples": [{"key": "refunds"}]})

    key: Slug


class Amendment(Described):
    """Only the fields that are sent change."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "Support desk"}]})

    archived: bool = False


class Project(View):
    key: str
    name: str | None
    description: str | None
    archived: bool
    author: str
    created_at: datetime


class Benchmark(Project):
    project: str
    latest_version: int | None = None
    """The number of the Benchmark's newest Version."""


class ArchiveQuery(Paging):
    archived: bool = False
    """List archived items instead of active ones."""
