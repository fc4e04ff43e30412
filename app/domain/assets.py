"""The one versioning mechanism: append-only, numbered revisions of keyed content."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from app.domain.access.actors import Role
from app.domain.errors import Conflict
from app.domain.model import Model, Name, Slug, Text, View
from app.domain.paging import Paging

Status = Literal["proposed", "approved", "rejected", "superseded", "retired", "inactive", "active"]
Change = Literal["created", "updated", "approved", "unchanged"]

# This maps each status that a decision can set to the statuses that may precede it.
_FOLLOWS: dict[Status, tuple[Status, ...]] = {
    "approved": ("proposed",),
    "rejected": ("proposed",),
    "retired": ("approved",),
    "active": ("inactive",),
    "inactive": ("active",),
}


class Content(Model):
    """The base of everything that a user publishes. Each kind adds its own fields."""

    key: str

    def stored(self) -> bytes:
        # Defaults are left out, so that a field added in a later release changes no digest.
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True)


class Provenance(View):
    note: str | None = None
    """The author's note on where this revision came from."""
    origin: dict[str, str] = Field(default_factory=dict)
    """What Trialbook itself knows of the source, such as `contribution_id`."""


class Decision(View):
    status: Status
    author: str
    note: str | None
    created_at: datetime


class Revision(View):
    """The fields that every stored revision has in addition to its content."""

    id: str
    key: str
    number: int
    status: Status
    """The revision in force is `approved`. It becomes `superseded` once a newer one is."""
    digest: str
    author: str
    created_at: datetime
    provenance: Provenance
    decisions: list[Decision]

    def require_can_become(self, status: Status) -> None:
        if self.status not in _FOLLOWS[status]:
            needed = " or ".join(_FOLLOWS[status])
            detail = f"Revision {self.number} of {self.key!r} is {self.status}, not {needed}."
            raise Conflict("wrong_status", detail)


C = TypeVar("C", bound=Content)
R = TypeVar("R", bound=Revision)


@dataclass(frozen=True)
class Kind(Generic[C, R]):
    noun: str
    plural: str
    """The kind's name in paths, in request bodies and in storage."""
    prefix: str
    content: type[C]
    revision: type[R]
    lifecycle: Literal["immediate", "approval", "activation"] = "immediate"

    @property
    def decider(self) -> Role:
        return "manager" if self.lifecycle == "approval" else "editor"

    def first_status(self, by_manager: bool) -> Status:
        if self.lifecycle == "activation":
            return "inactive"
        return "proposed" if self.lifecycle == "approval" and not by_manager else "approved"


class AssetHeader(NamedTuple):
    """A stored version, without its content."""

    id: str
    key: str
    number: int
    status: Status
    digest: str
    size: int


class Publishing(Model):
    note: Text | None = None
    """A note to record as the provenance of each new version."""
    dry_run: bool = False
    """Say what would change, and store nothing."""
    expected: dict[Name, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """For each key, the `number` of the newest version that you saw, or 0 for none. If there is a
    newer one, nothing is published, so that you do not supersede a change that you have not seen.
    """
    benchmark: Slug | None = None
    """The Benchmark that these items are for. Other file-managed Benchmarks leave them out."""


# This is a dict because 10,000 models would cost ten times as much.
class Published(TypedDict):
    id: str
    key: str
    number: int
    status: Status
    change: Change


class Publication(View):
    items: list[Published]
    """The result for each item, in the order in which the items were sent."""
    created: int
    updated: int
    approved: int
    """The number of proposals approved because a manager published the same content."""
    unchanged: int


class Note(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"note": "Agreed with support."}]})

    note: Text | None = None


class AssetQuery(Paging):
    status: Status | None = None
    """List each key's newest version of this status, instead of its newest of all."""
