"""The route class, which does what has to come before or after FastAPI's own handler."""

import inspect
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial, wraps
from typing import Any, get_args

from fastapi import Request, Response, UploadFile, params
from fastapi.routing import APIRoute
from pydantic.warnings import UnsupportedFieldAttributeWarning

from app.api.bodies import LARGE_BYTES, ReadRequest
from app.api.deps import Access, ReadTx, WriteTx
from app.api.forms import form_as, read_form
from app.api.idempotency import IdempotencyKey, digest_request
from app.api.json_bodies import parse_body
from app.api.responses import ModelResponse, apply_etag
from app.domain.errors import Invalid
from app.domain.model import Model
from app.services import idempotency
from app.services.idempotency import Keyed
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if

# FastAPI silences this about its own fields, but not once their building has been deferred.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Action = Callable[[Tx], Awaitable[Response]]


class Route(APIRoute):
    """Authorizes, reads the body, runs the endpoint in one transaction, commits, and answers.

    In that order, a refused caller's body is never read, a slow sender holds no connection, and
    no answer reports what a failed commit has lost.
    """

    def __init__(self, path: str, endpoint: Callable[..., Awaitable[Any]], **options: Any) -> None:
        @wraps(endpoint)
        async def respond(**arguments: Any) -> Response:
            # FastAPI would validate the whole answer again before it serialized it.
            result = await endpoint(**arguments)
            return result if isinstance(result, Response) else self.response_of(result)

        options["operation_id"] = options["name"] or endpoint.__name__
        super().__init__(path, respond, **options)
        declared = [depends.dependency for depends in self.dependencies]
        if len(accesses := [one for one in declared if isinstance(one, Access)]) != 1:
            raise TypeError(f"{path} must have exactly one `require(role)` in its dependencies.")
        self.access = accesses[0]
        self.key = next((d for d in declared if isinstance(d, IdempotencyKey)), IdempotencyKey())

        parameters = inspect.signature(endpoint).parameters.values()
        self.annotations = [parameter.annotation for parameter in parameters]
        self.is_get, self.writes = self.methods == {"GET"}, WriteTx in self.annotations
        self.in_transaction = self.writes or ReadTx in self.annotations
        self.takes_key = self.writes and self.methods == {"POST"}
        self.takes_query = any(_is_marked(p, params.Query) for p in parameters)
        self.form = next((p for p in parameters if _is_marked(p, params.Form)), None)
        self.json = next((p for p in parameters if _is_model(p)), None)
        if self.body_field and not (self.json or self.form or UploadFile in self.annotations):
            raise TypeError(f"{path} must take its body as one `Model`, or it would go unread.")

    def get_route_handler(self) -> Handler:
        return partial(self.answer, super().get_route_handler())

    async def answer(self, handler: Handler, request: Request) -> Response:
        response = await self.run(handler, request)
        return apply_etag(request, response) if self.is_get else response

    async def run(self, handler: Handler, unread: Request) -> Response:
        await self.access(unread)
        async with self.read(unread) as request:

            async def act(tx: Tx) -> Response:
                request.state.tx = tx
                return await handler(request)

            if not self.in_transaction:
                return await handler(request)
            if self.takes_key and (keyed := await self.keyed(request)):
                return await self.run_once(request, keyed, act)
            async with request.state.caller.transaction(read_only=not self.writes) as tx:
                return await act(tx)

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[ReadRequest]:
        """Read and validate the body, which keeps its share of the memory until the block ends."""
        if not self.takes_query and request.scope["query_string"]:
            name = next(iter(request.query_params), "query")
            raise Invalid.at(name, "extra_forbidden", "This route takes no query parameters.")
        if self.takes_key:
            await self.key(request)
        runtime, bodies = request.app.state.runtime, request.app.state.bodies
        if self.form:
            async with (
                bodies.read_form(request, upload=True) as body,
                read_form(request, body, runtime.settings.limits) as form,
            ):
                model = form_as(get_args(self.form.annotation)[0], form)
                yield ReadRequest(request, body, model, form)
        elif self.json:
            async with bodies.read_json(request) as body:
                # Checks hold patterns and schemas, which are slow to validate for their size.
                slow = len(body) > (LARGE_BYTES if self.key.required else 4096)
                media = request.headers.get("content-type", "")
                model = await parse_body(runtime, body, media, self.json, slow=slow)
                yield ReadRequest(request, body, model)
        else:
            yield ReadRequest(request)

    async def keyed(self, request: ReadRequest) -> Keyed | None:
        """Return the request's idempotency key with its digest, if it has a key."""
        if (key := await self.key(request)) is None:
            return None
        if self.access.role == "any":
            # Only the service can tell who may do this, and a replay never reaches it.
            key = f"{request.state.caller.actor.token_id}\n{key}"
        body = self.json or self.form
        asked = request.path_params | getattr(request.state, "names_asked", {})
        asked |= {body.name: request.model} if body else {}
        return Keyed(key, await run_in_thread_if(request.is_large, digest_request, request, asked))

    async def run_once(self, request: ReadRequest, keyed: Keyed, act: Action) -> Response:
        """Commit the action with its key and its answer, or else replay the first answer."""
        responses = []

        async def act_and_record(tx: Tx) -> bytes:
            responses.append(response := await act(tx))
            return self.record(response)

        state = request.state
        first = await idempotency.once(state.caller, state.project, keyed, act_and_record)
        return responses[0] if first is None else self.replay(first)

    def record(self, response: Response) -> bytes:
        """Return what is stored of an answer, for `replay`."""
        if self.key.secret:
            assert isinstance(response, ModelResponse)
            response = self.response_of(response.model.model_copy(update={self.key.secret: None}))
        return bytes(response.body)

    def replay(self, recorded: bytes) -> Response:
        headers = {"Idempotent-Replayed": "true"}
        return Response(recorded, self.status_code or 200, headers, ModelResponse.media_type)

    def response_of(self, model: Model | None) -> Response:
        status = self.status_code or 200
        return Response(status_code=status) if model is None else ModelResponse(model, status)


def _is_marked(parameter: inspect.Parameter, marker: type) -> bool:
    return any(isinstance(metadata, marker) for metadata in get_args(parameter.annotation))


def _is_model(parameter: inspect.Parameter) -> bool:
    return inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Model)
