"""Generating the OpenAPI contract. Running this module prints it, and no server imports it."""

import json
import re
from importlib.metadata import version
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from app.api import progress_streams, webhook_contract
from app.api.answer_examples import add_answer_examples
from app.api.problems import MEDIA_TYPE, ProblemDocument
from app.api.route import Route
from app.api.router import router
from app.domain.model import FIELDS_ARE_DESCRIBED
from app.storage.access.owners import path_tables

_DESCRIPTION = """\
Send your application's responses. Trialbook judges them against a frozen benchmark, and says \
whether a candidate got better, where, and what is still unknown.

- Every `/v1` route needs a bearer token. `x-role` gives the least role that it takes.
- A Version is named by its id, as `shop/main@3`, or as `shop/main` for the newest. The slash may \
be encoded.
- Errors are `application/problem+json`, with a stable `code` and `errors` that locate each cause.
- Lists take `limit` and `cursor`, and answer with `items` and `next_cursor`.
- Requests refuse fields and query parameters that they do not know.
"""

_ERRORS = {
    400: ("BadRequest", "`Idempotency-Key` is missing or malformed, or a form cannot be read."),
    401: ("Unauthenticated", "The token is missing, unknown, revoked or expired."),
    403: ("Forbidden", "The address is not allowed, or the role is too low."),
    404: ("NotFound", "It does not exist, or belongs to a Project that the token cannot see."),
    408: ("TooSlow", "The body stalled or came too slowly. Send the request again."),
    409: ("Conflict", "It cannot be done in the present state."),
    413: ("TooLarge", "The body is past a limit, which `detail` names."),
    415: ("UnsupportedMediaType", "The body is not declared as JSON."),
    422: ("Invalid", "The request is refused whole. `errors` locates each cause."),
    429: ("TooBusy", "Too many large requests or streams are under way. Wait for `Retry-After`."),
    503: ("Unavailable", "The database is busy or out of reach. Wait for `Retry-After`."),
}

# Generated clients take their class names from the schemas, so these keep their published names.
_SCHEMA_NAMES = {"StopReason": "Obstacle", "HarnessDraft": "Draft", "ItemChanges": "Changes"}

_PATH_PARAMETERS = {
    "project": "The Project's key.",
    "benchmark": "The Benchmark's key.",
    "version": "The Version's id, or a name: `shop/main@3`, or `shop/main` for the newest.",
    "rubric": "The Rubric's key.",
    "case_id": "The Case's id, or its key.",
    "key": "A key names its newest revision, and an id names an exact one.",
    "number": "The Version's number within its Benchmark, or `latest`.",
}


def contract() -> dict[str, Any]:
    document = get_openapi(
        title="Trialbook",
        version=version("trialbook"),
        description=_DESCRIPTION,
        routes=router.routes,
        webhooks=webhook_contract.router.routes,
    )
    for context in iter_route_contexts(router.routes):
        if isinstance(route := context.original_route, Route):
            method = next(iter(route.methods or ()))
            _complete(document["paths"][route.path_format][method.lower()], route)
    document["paths"]["/readyz"]["get"]["responses"]["503"] = _error(503)

    components = document["components"]
    problem = ProblemDocument.model_json_schema(
        mode="serialization", ref_template="#/components/schemas/{model}"
    )
    schemas = components["schemas"] | problem.pop("$defs") | {"ProblemDocument": problem}
    components["schemas"] = {n: schemas[n] for n in sorted(schemas) if "ValidationError" not in n}
    for name, schema in schemas.items():
        # A model's input and output forms share a title, from which some generators name classes.
        if name.endswith(("-Input", "-Output")):
            schema["title"] = name.replace("-", "")
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    components["responses"] = {
        name: {"description": text, "content": content} for name, text in _ERRORS.values()
    }
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document = _with_published_names(document)
    add_answer_examples(document)
    return document


def _with_published_names(document: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(document)
    for name, published in _SCHEMA_NAMES.items():
        text = re.sub(rf'(?<=["/_\[]){name}(?=["_\]])', published, text)
    renamed: dict[str, Any] = json.loads(text)
    renamed["components"]["schemas"] = dict(sorted(renamed["components"]["schemas"].items()))
    return renamed


def _complete(described: dict[str, Any], route: Route) -> None:
    """Add what `Route` does for the operation, which FastAPI cannot see."""
    described["summary"] = described["summary"].capitalize()
    described["security"], described["x-role"] = [{"token": []}], route.access.role
    parameters, responses = described.setdefault("parameters", []), described["responses"]
    for parameter in parameters:
        if parameter["in"] == "path":
            name = parameter["name"]
            noun = path_tables().get(name, ("", name.removesuffix("_id").replace("_", " ")))[1]
            parameter["description"] = _PATH_PARAMETERS.get(name, f"Names the {noun}.")
    success = responses[str(route.status_code or 200)]
    if route.takes_key:
        text = "Sent again with the same request, it replays the first answer. It never expires."
        parameters.append(_header("Idempotency-Key", text, required=route.key.required))
        success["headers"] = {"Idempotent-Replayed": _header_out("`true` in a replay.")}
    is_stream = progress_streams.MEDIA_TYPE in success.get("content", ())
    if route.is_get and not is_stream:
        parameters.append(_header("If-None-Match", "An earlier answer's `ETag`.", required=False))
        success["headers"] = {"ETag": _header_out("Changes whenever the answer does.")}
        responses["304"] = {"description": "The answer has not changed."}

    statuses = {401, 403, 404, 409, 422, 503}
    statuses |= {400} if route.takes_key or route.form else set()
    statuses |= {408, 413, 429} if route.json or route.form else set()
    statuses |= {429} if is_stream else set()
    statuses |= {415} if route.json else set()
    responses |= {str(status): _error(status) for status in sorted(statuses)}


def _error(status: int) -> dict[str, str]:
    return {"$ref": f"#/components/responses/{_ERRORS[status][0]}"}


def _header_out(description: str) -> dict[str, Any]:
    return {"description": description, "schema": {"type": "string"}}


def _header(name: str, description: str, *, required: bool) -> dict[str, Any]:
    return {"name": name, "in": "header", "required": required} | _header_out(description)


if __name__ == "__main__":
    if not FIELDS_ARE_DESCRIBED:
        raise SystemExit("Run `make contract`, which has the fields' docstrings read.")
    print(json.dumps(contract(), indent=1, ensure_ascii=False))
