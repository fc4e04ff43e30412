"""How a kind of job is run, and the finding of every such kind."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from app.domain.jobs import Task
from app.services.work import Work
from app.workers import handlers

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Handler(Generic[T]):
    """Each of its functions must end the job, by calling `Work.finish`."""

    task: type[T]
    run: Callable[[Work, T], Awaitable[None]]
    give_up: Callable[[Work, str], Awaitable[None]]
    """Called with the last error once `run` has failed too often."""


def all_handlers() -> dict[str, Handler[Any]]:
    names = [module.name for module in pkgutil.iter_modules(handlers.__path__)]
    modules = [importlib.import_module(f"{handlers.__name__}.{name}") for name in names]
    return {handler.task.kind: handler for module in modules for handler in module.HANDLERS}
