"""A manager's queue of artifacts, and the decision on each."""

from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Request, Response
from pydantic import Field
from pydantic_core import to_json

from app.api.deps import CurrentCaller, ReadTx
from app.api.forms import validated
from app.api.json_bodies import parse_model
from app.console.check_form import faults_at_fields, layout, read_check
from app.console.deps import Once, SentFields, fields_as, require
from app.console.entries import Entries, faults_on, or_shown_again
from app.console.field_changes import FieldChange, field_changes
from app.console.inputs import lines_in, model_from
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.assets import AssetQuery
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.errors import Invalid
from app.domain.experts.artifacts import ArtifactDraft
from app.domain.experts.reconciliations import (
    ArtifactQuery,
    MergePreview,
    NewReconciliation,
    QueuedArtifact,
)
from app.domain.ids import digest_of
from app.domain.model import Params, Ref
from app.services import assets
from app.services.experts import reconciling
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.experts import artifacts as stored_artifacts

router = APIRouter(route_class=PageRoute)
QUEUE = "/console/projects/{project}/contributions/artifacts"

_IN_FORCE = AssetQuery(status="approved")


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


class Pressed(Params):
    """The button that was pressed sets one of these to its artifact's id."""

    accept: Ref | None = None
    merge: Ref | None = None
    reject: Ref | None = None

    def decision(self) -> tuple[Literal["accept", "merge", "reject"], str]:
        if self.accept:
            return "accept", self.accept
        return ("merge", self.merge) if self.merge else ("reject", self.reject or "")


class Deciding(Params):
    """The fields of one artifact's card."""

    contribution: Ref
    key: str | None = None
    text: str | None = None
    expected: str | None = None
    policy: str | None = None
    points: float | None = None
    pass_at: float | None = None
    note: str | None = None
    keep_check: bool = False
    previewed: str = ""
    """This is the digest of the merge that the card showed."""

    def publication(self, current: ArtifactDraft, scope: Scope) -> dict[str, Any]:
        """Return the fields of a reconciliation that say what to publish."""
        given = self.model_dump(include={"key", "policy", "points", "pass_at"})
        wording = {"text": self.text or current.text, "expected": self.expected or current.expected}
        if (edited := validated(ArtifactDraft, **dict(current) | wording)) != current:
            given["edited"] = edited.model_dump()
        if scope.scoped:
            given["facets" if current.kind == "case" else "applies_to"] = scope.conditions()
        return given


class Preview(NamedTuple):
    artifact_id: str
    merge: MergePreview
    changes: list[FieldChange]
    can_keep_check: bool
    """The new wording would cost the Rubric its check."""
    digest: str
    """It is the same whether or not the check is kept, since the card shows both."""


@router.get(QUEUE, dependencies=[require("viewer")])
async def list_artifacts(
    tx: ReadTx, project: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    return await _queue(tx, project, query, Entries())


@router.post(QUEUE, dependencies=[require("manager")])
async def reconcile_artifact(
    caller: CurrentCaller,
    once: Once,
    project: str,
    pressed: Annotated[Pressed, fields_as(Pressed)],
    fields: SentFields,
    request: Request,
) -> Response:
    query, entries = model_from(Listing, request.query_params), Entries(fields)
    attempt = once(lambda tx: _decide(tx, project, query, entries, pressed))
    return await or_shown_again(caller, attempt, lambda tx: _queue(tx, project, query, entries))


async def _decide(
    tx: Tx, project: str, query: Listing, entries: Entries, pressed: Pressed
) -> Screen:
    """It answers with the queue, so that what was entered on the other cards stays."""
    decision, artifact_id = pressed.decision()
    card = entries.on(artifact_id).fields
    with faults_on(artifact_id):
        form = model_from(Deciding, card)
        given: dict[str, Any] = {"decision": decision, "note": form.note}
        where = (form.contribution, artifact_id)
        if decision != "reject":
            found = await reconciling.get_artifact(tx, *where)
            given |= form.publication(found.current, model_from(Scope, card))
            given["check"] = read_check(card, None, tx.limits)
        with faults_at_fields():
            new = await parse_model(tx.runtime, to_json(given), NewReconciliation, slow=True)
        await _require_groups(tx, project, new)
        if decision == "merge":
            new, preview = await _preview(tx, artifact_id, form, new)
            # Only what the manager has seen is merged, whoever changed something since.
            if preview.digest != form.previewed:
                return await _queue(tx, project, query, entries, preview=preview)
        decided = await reconciling.reconcile_artifact(tx, *where, new)
    return await _queue(tx, project, query, entries, decided=decided)


async def _require_groups(tx: Tx, project: str, new: NewReconciliation) -> None:
    """A mistyped Topic Group would leave the Rubric with no Case to apply to."""
    if keys := new.applies_to and new.applies_to.topic_groups:
        await assets.select(tx, project, TOPIC_GROUPS, keys)


async def _preview(
    tx: Tx, artifact_id: str, form: Deciding, new: NewReconciliation
) -> tuple[NewReconciliation, Preview]:
    """Return the request that would make this merge, and what it would change."""
    merge = await reconciling.preview_merge(tx, form.contribution, artifact_id, new)
    digest = digest_of([merge.newest, *(digest_of(content.stored()) for content in merge[:2])])
    loses_check = bool(getattr(merge.before, "check", None) and not merge.after.check)
    if loses_check and form.keep_check:
        new = new.but(check=merge.before.check)
        merge = await reconciling.preview_merge(tx, form.contribution, artifact_id, new)
    changes = await field_changes(merge.before, merge.after)
    return new.but(expected=merge.newest), Preview(artifact_id, merge, changes, loses_check, digest)


async def _queue(
    tx: Tx,
    project: str,
    query: Listing,
    entries: Entries,
    preview: Preview | None = None,
    decided: QueuedArtifact | None = None,
) -> Screen:
    artifacts = await stored_artifacts.page(tx, project, query)
    benchmarks = {a.benchmark for a in artifacts.items if a.current.kind == "rubric"}
    return Screen(
        "contributions/artifacts.html",
        artifacts=artifacts,
        policies=await stored_assets.page(tx, project, POLICIES, _IN_FORCE),
        rubrics=await stored_assets.page(tx, project, RUBRICS, _IN_FORCE),
        without_judge=await reconciling.benchmarks_without_judge(tx, project, benchmarks),
        query=query,
        entries=entries,
        check_layout=layout(),
        preview=preview,
        just_decided=decided,
    )
