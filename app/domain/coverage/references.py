"""Reference Materials: uploaded documents, kept as blocks that never change."""

from typing import Literal

from pydantic import Field, computed_field

from app.domain.assets import Content, Kind, Revision
from app.domain.model import Name, Params, Ref, Slug, Text, View
from app.domain.paging import Paging

Format = Literal["text", "markdown", "pdf"]

# Text search configurations that come with PostgreSQL. `simple` stems nothing.
Language = Literal[
    "simple",
    "arabic",
    "danish",
    "dutch",
    "english",
    "finnish",
    "french",
    "german",
    "hungarian",
    "indonesian",
    "italian",
    "norwegian",
    "portuguese",
    "romanian",
    "russian",
    "spanish",
    "swedish",
    "turkish",
]


class Material(Content):
    key: Slug
    file: Name
    format: Format
    language: Language
    text_digest: str
    """Of its blocks, so that saving the same text in another encoding changes nothing."""
    block_count: int
    pages_without_text: list[int] = Field(default_factory=list)
    """Pages of a PDF that gave no block, being blank or scanned."""


class MaterialGeneration(Material, Revision):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def generation(self) -> int:
        return self.number


class MaterialUpload(Params):
    """What is said of a file, beside its bytes."""

    key: Slug | None = None
    """The default is the file's name without its ending."""
    language: Language | None = None
    """For search, which matches other forms of a word. The default is as before, or `english`."""
    note: Text | None = None
    """Recorded as the provenance of the new generation."""


class Block(View):
    id: str
    material: str
    material_id: str
    """Names the generation."""
    generation: int
    current: bool
    """False once a newer generation is uploaded, or the Material is retired."""
    position: int
    file: str
    page: int | None
    heading: str | None
    """The headings above it, as in `Returns > Exceptions`."""
    text: str

    def cited(self) -> str:
        """As a model sees it. It holds no id, so that equal sources share their verdicts."""
        place = self.heading or (self.page and f"page {self.page}")
        return f"{self.file}, {place}: {self.text}" if place else f"{self.file}: {self.text}"


class BlockQuery(Paging):
    material: Ref
    """A key for its newest generation, or the id of an exact one."""


class Search(Params):
    q: str = Field(min_length=1, max_length=1000)
    """Words that must all occur. Also `"a phrase"`, `this or that`, and `-without`."""
    material: Ref | None = None
    """Search this key or generation only. The default is every current generation."""
    limit: int = Field(20, ge=1, le=100)


MATERIALS = Kind("Reference Material", "reference_materials", "ref", Material, MaterialGeneration)
