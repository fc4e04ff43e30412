"""The API reference, written out from the contract."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from fastapi import APIRouter

from app.api.contract import contract_json
from app.console.deps import PUBLIC
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.errors import NotFound

router = APIRouter(route_class=PageRoute)


@dataclass(frozen=True)
class Reference:
    contract: dict[str, Any]
    topics: dict[str, list[dict[str, Any]]]
    """A tag's name in a URL maps to its operations, each with its method, path and tag."""


@cache
def _reference() -> Reference:
    contract = json.loads(contract_json())
    topics: dict[str, list[dict[str, Any]]] = {}
    for path, methods in contract["paths"].items():
        for method, operation in methods.items():
            tag = operation.get("tags", ["Service"])[0]
            entry = operation | {"method": method.upper(), "path": path, "tag": tag}
            topics.setdefault(re.sub(r"\W+", "-", tag.lower()), []).append(entry)
    return Reference(contract, dict(sorted(topics.items())))


@router.get("/docs", dependencies=[PUBLIC])
async def list_operations() -> Screen:
    return Screen("reference/index.html", reference=_reference(), topic=None)


@router.get("/docs/{topic}", dependencies=[PUBLIC])
async def show_operations(topic: str) -> Screen:
    reference = _reference()
    if topic not in reference.topics:
        raise NotFound("part of the reference called", topic)
    return Screen("reference/topic.html", reference=reference, topic=topic)


@router.get("/docs/schemas/{name}", dependencies=[PUBLIC])
async def show_schema(name: str) -> Screen:
    reference = _reference()
    if name not in reference.contract["components"]["schemas"]:
        raise NotFound("schema", name)
    return Screen("reference/schema.html", reference=reference, name=name, topic=None)
