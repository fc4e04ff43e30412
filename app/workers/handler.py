"""How a kind of job is run, and the finding of every such kind."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from app.discovery import modules_in
from app.domain.jobs import JobPayload
from app.services.work import JobContext

T = TypeVar("T", bound=JobPayload)


@dataclass(frozen=True)
class Handler(Generic[T]):
    """Each of its functions must end the job, by calling `JobContext.finish`."""

    task: type[T]
    run: Callable[[JobContext, T], Awaitable[None]]
    give_up: Callable[[JobContext, str], Awaitable[None]]
    """Called with the last error once `run` has failed too often."""


def all_handlers() -> dict[str, Handler[Any]]:
    modules = modules_in("app.workers.handlers")
    return {handler.task.kind: handler for module in modules for handler in module.HANDLERS}
