"""A task that a team hands to its own coding agent."""

from pydantic import ConfigDict, Field

from app.domain.agents.directions import Direction
from app.domain.model import Model, Ref, View

MAX_TARGETS = 20


class TaskRequest(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"rubrics": ["states-window"], "direction": "prompt_only"}]}
    )

    policies: list[Ref] = Field(default_factory=list, max_length=MAX_TARGETS)
    rubrics: list[Ref] = Field(default_factory=list, max_length=MAX_TARGETS)
    """The Rubrics to improve, by key or version id. With `policies`, there may be 20 at most. If
    both are empty, the task covers the whole Benchmark."""
    reference_run: Ref | None = None
    """The id of a Run of this Version to start from. There is no default."""
    direction: Direction = "supported_practices"
    include_setup: bool = False
    """Add the steps that install the CLI and connect it to this server."""


class TaskTarget(View):
    """The exact version of a Policy or a Rubric that a task is about."""

    id: str
    key: str
    number: int


class AgentTask(View):
    text: str
    """Markdown to give to the agent. It holds no credential."""
    version_id: str
    policies: list[TaskTarget]
    rubrics: list[TaskTarget]
    reference_run: str | None
    direction: Direction
    brief_id: str | None
    """The id of the Agent Brief version that `text` includes."""
