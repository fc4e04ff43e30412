"""A manager's queue of artifacts, and the decision on each."""

from typing import Any, Literal

from fastapi import Response
from pydantic import Field

from app.console.inputs import lines_in, validated
from app.console.rendering import Screen, see_other, url
from app.console.routing import Pages
from app.domain.assets import AssetQuery
from app.domain.benchmarks.standards import POLICIES
from app.domain.errors import Invalid
from app.domain.experts.artifacts import ArtifactDraft
from app.domain.experts.reconciliations import ArtifactQuery, NewReconciliation
from app.domain.json_text import parse_json
from app.domain.limits import Limits
from app.domain.model import Params, Text
from app.services import assets
from app.services.experts import reconciling
from app.services.runtime import Tx

pages = Pages()
CONTRIBUTIONS = "/console/projects/{project}/contributions"


class Listing(ArtifactQuery):
    limit: int = Field(20, ge=1, le=100)


class Scope(Params):
    """A rule's `applies_to`, or a Case's `facets`. Each field lists its values one a line."""

    scoped: bool = False
    cases: str = ""
    dimensions: str = ""
    topics: str = ""
    topic_groups: str = ""
    scenarios: str = ""
    patterns: str = ""

    def conditions(self) -> dict[str, Any]:
        lists = self.model_dump(exclude={"scoped", "dimensions"})
        dimensions: dict[str, list[str]] = {}
        for line in lines_in(self.dimensions):
            dimension, _, value = (part.strip() for part in line.partition("="))
            if not value:
                message = f"Write {line[:100]!r} as a Dimension and its value, as in `language=de`."
                raise Invalid.at("dimensions", "invalid_request", message)
            dimensions.setdefault(dimension, []).append(value)
        given = {name: values for name, text in lists.items() if (values := lines_in(text))}
        return given | {"dimensions": dimensions}


class Deciding(Params):
    decision: Literal["accept", "merge", "reject"]
    key: str | None = None
    text: str | None = None
    expected: str | None = None
    policy: str | None = None
    points: float | None = None
    check: Text | None = None
    """As JSON."""
    note: str | None = None

    def publication(self, current: ArtifactDraft, scope: Scope, limits: Limits) -> dict[str, Any]:
        """The fields of a reconciliation that say what to publish."""
        given = self.model_dump(include={"key", "policy", "points"})
        wording = {"text": self.text or current.text, "expected": self.expected or current.expected}
        if (edited := validated(ArtifactDraft, **dict(current) | wording)) != current:
            given["edited"] = edited.model_dump()
        if self.check and self.check.strip():
            given["check"] = parse_json(self.check, limits, "check")
        if scope.scoped:
            given["facets" if current.kind == "case" else "applies_to"] = scope.conditions()
        return given


@pages.get(f"{CONTRIBUTIONS}/artifacts", "viewer")
async def list_artifacts(tx: Tx, project: str, query: Listing) -> Screen:
    return Screen(
        "contributions/artifacts.html",
        artifacts=await reconciling.list_artifacts(tx, project, query),
        policies=await assets.page(tx, project, POLICIES, AssetQuery(status="approved")),
        query=query,
    )


@pages.post(f"{CONTRIBUTIONS}/{{contribution}}/artifacts/{{artifact}}", "manager")
async def reconcile_artifact(
    tx: Tx,
    project: str,
    contribution: str,
    artifact: str,
    form: Deciding,
    scope: Scope,
    place: Listing,
) -> Response:
    given: dict[str, Any] = {"decision": form.decision, "note": form.note}
    if form.decision != "reject":
        found = await reconciling.get_artifact(tx, contribution, artifact)
        given |= form.publication(found.current, scope, tx.limits)
    decided = validated(NewReconciliation, **given)
    await reconciling.reconcile_artifact(tx, contribution, artifact, decided)
    queue = f"{CONTRIBUTIONS.format(project=project)}/artifacts"
    return see_other(url(queue, **place.model_dump(exclude_defaults=True)))
