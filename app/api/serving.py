"""What happens around every endpoint: access, the body, the transaction and the answer."""

import hashlib
import inspect
import warnings
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.datastructures import FormData

from app.api.bodies import LARGE_BYTES, Bodies
from app.api.convoys import Convoys
from app.api.forms import read_form
from app.api.idempotency import digest_request, key_of
from app.api.json_bodies import parse_body
from app.api.operations import Operation
from app.domain.errors import Conflict, Invalid, NotFound
from app.domain.model import Model
from app.services import idempotency, owners
from app.services.access import tokens
from app.services.idempotency import Keyed
from app.services.runtime import Caller, Runtime, Tx
from app.services.threads import run_in_thread_if

# FastAPI silences this about its own fields, but not once their building has been deferred.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_convoys: Convoys[tuple[Keyed, Model], bytes] = Convoys()


class _ReadRequest(Request):
    """A request whose body has been read, and parsed as JSON or as a form."""

    def __init__(
        self,
        request: Request,
        body: bytes,
        parsed: Model | None = None,
        form: FormData | None = None,
    ) -> None:
        super().__init__(request.scope, request.receive)
        self._body, self._json, self._form = body, parsed, form


def add_operation(
    app: FastAPI, operation: Operation, response_model: Any = None, **options: Any
) -> None:
    class Route(APIRoute):
        def get_route_handler(self) -> Handler:
            return _guarded(operation, super().get_route_handler())

    app.router.add_api_route(
        operation.path,
        _endpoint(operation),
        methods=[operation.method],
        status_code=operation.status,
        route_class_override=Route,
        response_model=response_model,
        **options,
    )


def _guarded(operation: Operation, handler: Handler) -> Handler:
    """Refuse a caller before their body is read, and read it before a connection is held."""

    async def guarded(request: Request) -> Response:
        await _let_in(request, operation)
        if operation.query is None and request.scope["query_string"]:
            name = next(iter(request.query_params), "query")
            raise Invalid.at(name, "extra_forbidden", "This route takes no query parameters.")
        if operation.takes_key:
            request.state.key = key_of(request, required=operation.needs_key)
        bodies: Bodies = request.app.state.bodies
        if operation.upload:
            async with (
                bodies.read(request, upload=True) as body,
                read_form(request, body, _runtime(request).settings.limits) as form,
            ):
                request.state.large = len(body) > LARGE_BYTES
                return await handler(_ReadRequest(request, body, form=form))
        if operation.body is None:
            return await handler(request)
        async with bodies.read_json(request) as body:
            request.state.large, parsed = len(body) > LARGE_BYTES, None
            if body:
                kind, model = request.headers.get("content-type", ""), operation.body.annotation
                # Checks hold patterns and schemas, which are slow to validate for their size.
                slow = request.state.large or (len(body) > 4096 and not operation.needs_key)
                parsed = await parse_body(_runtime(request), body, kind, model, slow=slow)
            return await handler(_ReadRequest(request, body, parsed))

    return guarded


def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def _let_in(request: Request, operation: Operation) -> None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    project = ""
    async with _runtime(request).database.connect() as db:
        actor = await tokens.authenticate(db, secret, request.client and request.client.host)
        if "\0" in request.scope["path"]:
            raise NotFound("route", request.scope["path"])
        if operation.owner:
            role = "viewer" if operation.role == "admin" else operation.role
            value = request.path_params[operation.owner]
            project = await owners.enter(db, actor, role, operation.owner, value)
    if operation.role == "admin":
        actor.require_admin()
    request.state.caller, request.state.project = Caller(_runtime(request), actor), project
    request.state.key, request.state.large = None, False


def _endpoint(operation: Operation) -> Callable[..., Any]:
    takes_request = any(parameter.name == "request" for parameter in operation.parameters)

    async def endpoint(request: Request, **arguments: Any) -> Response:
        caller: Caller = request.state.caller
        arguments |= {"request": request} if takes_request else {}
        if not operation.in_transaction:
            result = await operation.endpoint(caller, **arguments)
        elif request.state.key is None:
            async with caller.transaction(read_only=operation.read_only) as tx:
                result = await operation.endpoint(tx, **arguments)
        else:
            return await _once(request, operation, arguments)
        response = result if isinstance(result, Response) else _json(_dump(result), operation)
        return _unless_known(request, response) if operation.method == "GET" else response

    def declared(parameter: inspect.Parameter) -> inspect.Parameter:
        is_query = parameter == operation.query
        annotation = Annotated[parameter.annotation, Query()] if is_query else parameter.annotation
        return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)

    parameters = [declared(p) for p in operation.parameters[1:] if p.name != "request"]
    parameters.append(
        inspect.Parameter("request", inspect.Parameter.KEYWORD_ONLY, annotation=Request)
    )
    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return endpoint


async def _once(request: Request, operation: Operation, arguments: dict[str, Any]) -> Response:
    caller: Caller = request.state.caller
    project, key = request.state.project, request.state.key
    if operation.role is None:
        # Only the service can tell who may do this, and a replay never reaches it.
        key = f"{caller.actor.token_id}\n{key}"
    keyed = Keyed(
        key, await run_in_thread_if(request.state.large, digest_request, request, arguments)
    )
    if _may_share_commit(request, operation, arguments):
        # If any in a convoy is refused or repeated, each goes alone to learn its own answer.
        with suppress(Conflict, Invalid):
            return _json(await _in_convoy(request, operation, keyed, arguments), operation)
    answer = b""

    async def act(tx: Tx) -> bytes:
        nonlocal answer
        answer = _dump(result := await operation.endpoint(tx, **arguments))
        return _dump(result.but(**{operation.secret: None})) if operation.secret else answer

    if (first := await idempotency.once(caller, project, keyed, act)) is not None:
        return _json(first, operation, {"Idempotent-Replayed": "true"})
    return _json(answer, operation)


def _may_share_commit(request: Request, operation: Operation, arguments: dict[str, Any]) -> bool:
    if operation.together is None or operation.body is None or request.state.large:
        return False
    # Completing ends the Trial for the companions too.
    return not arguments[operation.body.name].complete


async def _in_convoy(
    request: Request, operation: Operation, keyed: Keyed, arguments: dict[str, Any]
) -> bytes:
    caller, together, body = request.state.caller, operation.together, operation.body
    assert together is not None
    assert body is not None

    async def carry(riders: list[tuple[Keyed, Model]]) -> list[bytes]:
        async def act(tx: Tx) -> list[bytes]:
            results = await together(tx, *request.path_params.values(), [b for _, b in riders])
            return [_dump(result) for result in results]

        return await idempotency.all_once(
            caller, request.state.project, [k for k, _ in riders], act
        )

    road = request.scope["path"], caller.actor.token_id
    return await _convoys.join(road, (keyed, arguments[body.name]), carry)


def _dump(result: Model | None) -> bytes:
    return b"" if result is None else result.__pydantic_serializer__.to_json(result)


def _json(body: bytes, operation: Operation, headers: dict[str, str] | None = None) -> Response:
    return Response(body, operation.status, headers, "application/json" if body else None)


def _unless_known(request: Request, response: Response) -> Response:
    """Tag the answer, and spare a client that already holds it."""
    if "etag" not in response.headers and hasattr(response, "body"):
        response.headers["etag"] = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    response.headers["cache-control"] = "private, no-cache"
    known = [
        tag.strip().removeprefix("W/")
        for tag in request.headers.get("if-none-match", "").split(",")
    ]
    if (tag := response.headers.get("etag")) and (tag in known or "*" in known):
        return Response(
            status_code=304, headers={"etag": tag, "cache-control": "private, no-cache"}
        )
    return response
