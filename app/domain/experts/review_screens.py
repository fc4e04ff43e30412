"""Review Screens, which set what an expert sees of a Case, and Comparison Directions."""

from pydantic import MISSING, ConfigDict

from app.domain.assets import Content, Kind, Revision
from app.domain.benchmarks.cases import Case
from app.domain.model import Json, Slug, Text, View


class ShownCase(View):
    """A Case as a Review Screen shows it. What the screen hides is null."""

    key: str
    input: Json
    case_materials: Json
    reference: Json
    metadata: dict[str, Json] | None


class ReviewScreen(Content):
    """Which parts of a Case an expert sees. Judgments and candidates' names are never shown."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"key": "with-reference", "show_reference": True}]}
    )

    key: Slug
    guidance: Text | None = None
    """Text that is shown beside every Case."""
    show_materials: bool = True
    show_reference: bool = False
    show_metadata: bool = False
    show_trajectory: bool = False

    def show(self, case: Case) -> ShownCase:
        materials = case.content.case_materials
        return ShownCase(
            key=case.key,
            input=case.content.input,
            case_materials=materials if self.show_materials and materials is not MISSING else None,
            reference=case.reference if self.show_reference else None,
            metadata=case.metadata if self.show_metadata else None,
        )


class ComparisonDirection(Content):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"key": "clearer", "question": "Which reply is easier to act on?"}]
        }
    )

    key: Slug
    question: Text
    """The question by which the expert chooses between two responses."""
    guidance: Text | None = None
    allow_tie: bool = True


class ReviewScreenVersion(ReviewScreen, Revision):
    pass


class ComparisonDirectionVersion(ComparisonDirection, Revision):
    pass


DEFAULT_SCREEN = ReviewScreen(key="default")
REVIEW_SCREENS = Kind("Review Screen", "review_screens", "scr", ReviewScreen, ReviewScreenVersion)
COMPARISON_DIRECTIONS = Kind(
    "Comparison Direction",
    "comparison_directions",
    "dir",
    ComparisonDirection,
    ComparisonDirectionVersion,
)
