"""The same typed routes for every kind of versioned asset."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from fastapi import APIRouter
from pydantic import create_model

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.domain.assets import AssetQuery, C, Kind, Note, Publication, Publishing, Status
from app.domain.paging import Page, Paging
from app.services import assets
from app.services.runtime import Tx
from app.storage import assets as stored_assets

Publisher = Callable[[Tx, str, Sequence[C], Publishing], Awaitable[Publication]]

_NO_NOTE = Note()
_RETIRE = "Retire a revision. It stays readable, and Versions that hold it are unchanged."
_DECISIONS: dict[str, list[tuple[str, Status, str]]] = {
    "immediate": [("retire", "retired", _RETIRE)],
    "approval": [
        ("approve", "approved", "Put a proposed revision in force, in place of the one before."),
        ("reject", "rejected", "Reject a proposed revision."),
        ("retire", "retired", _RETIRE),
    ],
    "activation": [
        ("activate", "active", "Allow this version to be used. Nothing else activates one."),
        ("deactivate", "inactive", "Stop new uses of this version."),
    ],
}


def add_asset_routes(
    router: APIRouter,
    kind: Kind[C, Any],
    publisher: Publisher[C] | None = None,
    *,
    with_list: bool = True,
) -> None:
    """Add the routes that publish, read and decide. `publisher` applies the kind's own rules."""
    content: Any = kind.content
    examples = (content.model_config.get("json_schema_extra") or {}).get("examples", [])
    fields: Any = {kind.plural: (list[content], ...)}
    body: Any = create_model(
        f"Publish{kind.plural.title().replace('_', '')}",
        __base__=Publishing,
        __cls_kwargs__={
            "json_schema_extra": {"examples": [{kind.plural: examples}]},
            "use_attribute_docstrings": False,
        },
        **fields,
    )
    description = f"Append a revision of each {kind.noun}, by key. Unchanged content is a no-op."
    if kind.lifecycle == "approval":
        description += " A manager's are approved at once; an editor's are proposed."

    @router.post(
        _base(kind),
        status_code=201,
        dependencies=[require("editor")],
        name=f"publish_{kind.plural}",
        description=description,
    )
    async def publish(tx: WriteTx, project: str, batch: body) -> Publication:
        if publisher:
            return await publisher(tx, project, getattr(batch, kind.plural), batch)
        return await assets.publish(tx, project, kind, getattr(batch, kind.plural), batch)

    add_reading_routes(router, kind, with_list=with_list)


def _base(kind: Kind[Any, Any]) -> str:
    return f"/v1/projects/{{project}}/{kind.plural.replace('_', '-')}"


def add_reading_routes(router: APIRouter, kind: Kind[Any, Any], *, with_list: bool = True) -> None:
    revision: Any = kind.revision
    noun, one = kind.noun.lower().replace(" ", "_"), f"{_base(kind)}/{{key:path}}"

    async def page(tx: ReadTx, project: str, query: InQuery[AssetQuery]) -> Page[revision]:
        """List the newest version of each key, in key order."""
        return await stored_assets.page(tx, project, kind, query)

    if with_list:
        router.get(_base(kind), dependencies=[require("viewer")], name=f"list_{kind.plural}")(page)

    # This precedes the route below, whose key may hold slashes and would take `/history` too.
    @router.get(f"{one}/history", dependencies=[require("viewer")], name=f"list_{noun}_history")
    async def history(
        tx: ReadTx, project: str, key: str, paging: InQuery[Paging]
    ) -> Page[revision]:
        """List every version of a key, newest first."""
        return await assets.history(tx, project, kind, key, paging)

    @router.get(one, dependencies=[require("viewer")], name=f"get_{noun}")
    async def get(tx: ReadTx, project: str, key: str) -> revision:
        """Get a key's newest version, or an exact version by its id."""
        return await stored_assets.get(tx, project, kind, key)

    def add_decision(verb: str, status: Status, description: str) -> None:
        @router.post(
            f"{one}/{verb}",
            dependencies=[require(kind.decider)],
            name=f"{verb}_{noun}",
            description=description,
        )
        async def decide(tx: WriteTx, project: str, key: str, why: Note = _NO_NOTE) -> revision:
            return await assets.decide(tx, project, kind, key, status, why.note)

    for decision in _DECISIONS[kind.lifecycle]:
        add_decision(*decision)
