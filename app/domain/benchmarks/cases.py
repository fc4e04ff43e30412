"""Cases: what a candidate is asked, and the reference for judging its answer."""

from pydantic import MISSING, ConfigDict, Field, computed_field

from app.domain.assets import Content, Kind, Revision
from app.domain.benchmarks.facets import Facets
from app.domain.model import Json, Model, Name, View

# One instance is shared, or the default would be rebuilt for every Case that is stored.
_NO_FACETS = Facets()


class CaseContent(Model):
    """The part of a Case that a candidate may see."""

    input: Json
    """What the candidate is asked. It can be any JSON value, such as chat messages."""
    case_materials: Json = MISSING
    """Static documents or data that go with the input."""


class Case(Content):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "key": "refund-17",
                    "content": {"input": "How long do I have to return a kettle?"},
                    "reference": {"days": 30},
                    "facets": {"dimensions": {"language": ["en"]}, "topics": ["returns"]},
                }
            ]
        }
    )

    key: Name
    """Your own id for the Case."""
    content: CaseContent
    reference: Json = None
    """The gold answer. Checks and the judge see it; manifests and Harnesses never do."""
    metadata: dict[str, Json] = Field(default_factory=dict)
    facets: Facets = Field(default_factory=lambda: _NO_FACETS)
    world_instance_ref: Name | None = None
    """The key of the World Instance that a Harness can query while it answers this Case."""


class CaseRevision(Case, Revision):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def case_id(self) -> str:
        """The id of this exact revision of the Case. An edit issues a new id."""
        return self.id


class ManifestItem(View):
    case_id: str
    key: str
    content: CaseContent


class CaseIds(View):
    case_ids: dict[str, str]
    """The id of each Case, by its key."""


CASES = Kind("Case", "cases", "case", Case, CaseRevision)
