"""The API reference, written out from the contract."""

import json
import re
import shlex
from dataclasses import dataclass
from functools import cache
from typing import Any

from fastapi import APIRouter, Request

from app.bundled import contract_json
from app.console.deps import PUBLIC
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.errors import NotFound

router = APIRouter(route_class=PageRoute)

_FIRST_EXAMPLE = r"""AUTH="Authorization: Bearer $TRIALBOOK_TOKEN"
get() { curl -sS --fail-with-body -H "$AUTH" "$API$1"; }
post() {
  curl -sS --fail-with-body -H "$AUTH" "$API$1" -d "$2" -w '\n' \
    -H 'Content-Type: application/json' -H "Idempotency-Key: first-score$1"
}

post /projects '{"key": "first-score"}'
post /projects/first-score/benchmarks '{"key": "main"}'
post /projects/first-score/cases '{"cases": [
  {"key": "returns", "content": {"input": "Can I return it?"}, "reference": "30 days"},
  {"key": "postage", "content": {"input": "What is the postage?"}, "reference": "free"}]}'
post /projects/first-score/rubrics '{"rubrics": [
  {"key": "states-the-fact", "check": {"type": "contains", "value_from": "reference"}}]}'
post /projects/first-score/benchmarks/main/versions '{}'

RECEIPT=$(post /benchmark-versions/first-score/main@1/runs '{
  "candidate": {"name": "assistant"}, "complete": true, "results": [
    {"case_key": "returns", "response": "Yes, within 30 days."},
    {"case_key": "postage", "response": "It costs 5 euros."}]}')
get "/trials/$(echo "$RECEIPT" | jq -r .trial.id)?wait=30" | jq .evaluation.state
get "/runs/$(echo "$RECEIPT" | jq -r .run.id)" | jq .summary.score"""

_SCORES_EXAMPLE = r"""AUTH="Authorization: Bearer $TRIALBOOK_TOKEN"
curl -sS -H "$AUTH" "$API/benchmark-versions/first-score/main@latest/runs" |
  jq -c '.items[] | [.candidate.name, .summary.score]'"""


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
async def list_operations(request: Request) -> Screen:
    # The address is the client's own text, and goes into a shell.
    address = f"API={shlex.quote(f'{request.base_url}v1')}\n"
    return Screen(
        "reference/index.html",
        reference=_reference(),
        topic=None,
        first_example=address + _FIRST_EXAMPLE,
        scores_example=address + _SCORES_EXAMPLE,
    )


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
