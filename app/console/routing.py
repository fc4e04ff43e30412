"""How pages are declared.

A page is given what its parameters name:

- `tx` is one transaction, which ends before the template is rendered. A POST's is carried out
  once, however often its form is sent, so answer it with `see_other`.
- `caller` opens its own. A POST that takes one also takes `once`, and writes through it.
- A `Params` model is a GET's query string, or a POST's form. Empty inputs are left out.
- `fields` is that query or form as it came, `file` the upload, and `request` the request.
- Any other name is a path parameter.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from fastapi import Response
from starlette.routing import compile_path

from app.console.rendering import Screen
from app.discovery import modules_in
from app.domain.access.actors import Role
from app.services.owners import names_owner
from app.services.runtime import Tx

Answer = Screen | Response
Once = Callable[[Callable[[Tx], Awaitable[Answer]]], Awaitable[Answer]]
Needs = Role | Literal["public"] | None
Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Answer]])


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    endpoint: Callable[..., Awaitable[Answer]]
    role: Needs
    """The least that a visitor needs. With None, any session gets as far as the service."""
    writes: bool = True
    """False for a POST that only asks a question."""

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Their annotations, by name."""
        return {n: p.annotation for n, p in inspect.signature(self.endpoint).parameters.items()}

    @cached_property
    def path_format(self) -> str:
        """What the log and the metrics call it."""
        return compile_path(self.path)[1]

    @cached_property
    def owner(self) -> str | None:
        """The path parameter that tells which Project the page is in."""
        return next(filter(names_owner, compile_path(self.path)[2]), None)


class Pages:
    def __init__(self) -> None:
        self.routes: list[Route] = []

    def get(self, path: str, role: Needs) -> Callable[[Endpoint], Endpoint]:
        return self._add("GET", path, role, writes=False)

    def post(self, path: str, role: Needs, writes: bool = True) -> Callable[[Endpoint], Endpoint]:
        return self._add("POST", path, role, writes)

    def _add(
        self, method: str, path: str, role: Needs, writes: bool
    ) -> Callable[[Endpoint], Endpoint]:
        def register(endpoint: Endpoint) -> Endpoint:
            self.routes.append(Route(method, path, endpoint, role, writes))
            return endpoint

        return register


def all_routes() -> list[Route]:
    modules = modules_in("app.console.pages")
    groups = [v for module in modules for v in vars(module).values() if isinstance(v, Pages)]
    return [route for group in groups for route in group.routes]
