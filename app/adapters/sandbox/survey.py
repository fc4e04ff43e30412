"""Inside a sandbox: finding the libraries that a Harness imports, by loading it once with no Case.

It runs in a child like any Case's, so the code that it loads reaches no other process. An import
inside a function is left to the Case, since the function may prepare for it or never run.
"""

import builtins
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from inspect import iscoroutinefunction
from types import ModuleType
from typing import Any

_OWN_FOLDER = "/harness/"


def survey(load: Callable[[], list[object]]) -> dict[str, Any]:
    """The imports of libraries by the code's own files, in order, and the names of its modules."""
    imports: dict[tuple[str, ...], dict[str, Any]] = {}
    original, environment = builtins.__import__, dict(os.environ)

    def noting(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level or not str((globals or {}).get("__file__")).startswith(_OWN_FOLDER):
            return original(name, globals, locals, fromlist, level)
        # A library may read, as it is imported, a variable that the code has set for it.
        changed = dict(os.environ.items() - environment.items())
        module, names = original(name, globals, locals, fromlist, level), [*(fromlist or ())]
        if name not in _own_modules():
            found = {"module": name, "names": names, "environment": changed}
            imports.setdefault((name, *names), found)
        return module

    builtins.__import__ = noting
    if any(map(iscoroutinefunction, load())):
        imports["asyncio",] = {"module": "asyncio", "names": [], "environment": {}}
    return {"imports": [*imports.values()], "own": _own_modules()}


def _own_modules() -> list[str]:
    found = []
    for name, module in [*sys.modules.items()]:
        with suppress(AttributeError, TypeError):
            # The namespace is read directly, since `getattr` would load a lazy module.
            scope = object.__getattribute__(module, "__dict__")
            place = scope.get("__file__") or next(iter(scope.get("__path__", ())), "")
            if place.startswith(_OWN_FOLDER):
                found.append(name)
    return found
