"""How routes are declared.

An endpoint's first parameter says what it runs in: `tx: Tx` is one transaction, committed before
the answer is sent, and `caller: Caller` opens its own. Of the others, a `Params` model is the
query string, any other model is the JSON body, and the rest are as FastAPI takes them.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from starlette.routing import compile_path

from app.discovery import modules_in
from app.domain.access.actors import Role
from app.domain.model import Model, Params
from app.services.owners import names_owner

Needs = Role | Literal["admin"] | None
Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    tag: str
    endpoint: Callable[..., Awaitable[Any]]
    role: Needs
    """The least that a caller needs. With None, any token gets as far as the service."""
    status: int = 200
    name: str | None = None
    summary: str | None = None
    """These two default to the endpoint's name and its docstring."""
    writes: bool = True
    """False for a POST that only asks a question."""
    needs_key: bool = False
    """It submits results, so `Idempotency-Key` is required."""
    together: Callable[..., Awaitable[list[Any]]] | None = None
    """Does for a list of batches what the endpoint does for one, so that they share a commit."""
    secret: str | None = None
    """A field of the answer that must never be stored for replay."""
    upload: bool = False
    """The body is a multipart form with a file."""
    media: tuple[str, ...] = ()
    """What it can answer with, other than JSON."""

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.endpoint).parameters.values())

    @cached_property
    def in_transaction(self) -> bool:
        return self.parameters[0].name == "tx"

    @cached_property
    def read_only(self) -> bool:
        return self.method == "GET" or not self.writes

    @cached_property
    def takes_key(self) -> bool:
        return self.method == "POST" and self.in_transaction and self.writes

    @cached_property
    def owner(self) -> str | None:
        """The path parameter that tells which Project the request is for."""
        return next(filter(names_owner, compile_path(self.path)[2]), None)

    @cached_property
    def query(self) -> inspect.Parameter | None:
        return next((p for p in self.parameters if _is_a(p, Params)), None)

    @cached_property
    def body(self) -> inspect.Parameter | None:
        return next((p for p in self.parameters if _is_a(p, Model) and p != self.query), None)


def _is_a(parameter: inspect.Parameter, kind: type) -> bool:
    return inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, kind)


class Routes:
    """The operations under one heading of the contract."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.operations: list[Operation] = []

    def _add(
        self, method: str, path: str, role: Needs, **options: Any
    ) -> Callable[[Endpoint], Endpoint]:
        def register(endpoint: Endpoint) -> Endpoint:
            self.operations.append(Operation(method, path, self.tag, endpoint, role, **options))
            return endpoint

        return register

    def get(self, path: str, role: Needs, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._add("GET", path, role, **options)

    def post(self, path: str, role: Needs, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._add("POST", path, role, **options)

    def put(self, path: str, role: Needs, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._add("PUT", path, role, **options)

    def patch(self, path: str, role: Needs, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._add("PATCH", path, role, **options)

    def delete(self, path: str, role: Needs, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._add("DELETE", path, role, **options)


def all_operations() -> list[Operation]:
    """Those of every `Routes` in the modules of `app.api.routes`."""
    modules = modules_in("app.api.routes")
    groups = [v for module in modules for v in vars(module).values() if isinstance(v, Routes)]
    return [operation for group in groups for operation in group.operations]
