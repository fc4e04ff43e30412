"""Reference Materials: uploaded documents, kept as blocks that never change."""

from typing import Literal

from pydantic import Field, computed_field

from app.domain.assets import Content, Kind, Revision, Status
from app.domain.model import Name, Params, Ref, Slug, Text, View
from app.domain.paging import Paging

Format = Literal["text", "markdown", "pdf"]

# These text search configurations come with PostgreSQL. `simple` stems nothing.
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
    """A digest of the blocks' text, which does not depend on the file's encoding."""
    block_count: int
    pages_without_text: list[int] = Field(default_factory=list)
    """The numbers of a PDF's pages that have no text, because they are blank or scanned."""


class MaterialGeneration(Material, Revision):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def generation(self) -> int:
        return self.number


class MaterialUpload(Params):
    """The options of a Reference Material upload."""

    key: Slug | None = None
    """The Material's key. The default is the file's name without its extension."""
    language: Language | None = None
    """The language for search stemming. The default is the last generation's, or `english`."""
    note: Text | None = None
    """A note to record as the provenance of the new generation."""
    encoding: Name | None = None
    """A text's encoding, such as `cp1252` or `shift_jis`. The default is to detect it."""


class Block(View):
    id: str
    material: str
    material_id: str
    """The id of the Material generation that holds this block."""
    generation: int
    current: bool
    """Whether the block is in the newest generation of a Material that is not retired."""
    position: int
    file: str
    page: int | None
    heading: str | None
    """The headings above the block, as in `Returns > Exceptions`."""
    text: str

    def cited(self) -> str:
        """Format the block for a model. It has no id, so equal sources share cached verdicts."""
        place = self.heading or (self.page and f"page {self.page}")
        return f"{self.file}, {place}: {self.text}" if place else f"{self.file}: {self.text}"


class BlockQuery(Paging):
    material: Ref
    """A Material's key, for its newest generation, or the id of an exact generation."""


class Citation(View):
    rubric: str
    """The key of a Rubric that cites the block."""
    status: Status
    """That Rubric's version is `approved` or `proposed`."""
    block_id: str
    material: str
    generation: int
    current: bool
    """Whether the block is in the newest generation of a Material that is not retired."""


class CitationQuery(Paging):
    material: Slug | None = None
    """List only the citations of this key, in any of its generations."""


class Search(Params):
    q: str = Field(min_length=1, max_length=1000)
    """Words that must all occur. `"a phrase"`, `this or that` and `-without` work too."""
    material: Ref | None = None
    """Search this key or generation only. The default is every current generation."""
    limit: int = Field(20, ge=1, le=100)


MATERIALS = Kind("Reference Material", "reference_materials", "ref", Material, MaterialGeneration)
