"""Inside a sandbox: finding the libraries that a Harness imports, by loading it once with no Case.

It runs in a child like any Case's, so the code that it loads reaches no other process.
"""

import ast
import builtins
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

_OWN_FOLDER = "/harness/"
# A function that does this may be preparing for an import, which must then wait for it.
_PREPARATION = re.compile(r"\b(environ|putenv|sys\.path|sys\.modules)\b")


def survey(load: Callable[[], object]) -> dict[str, Any]:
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
    load()
    _import_for_functions()
    return {"imports": [*imports.values()], "own": [*_own_modules()]}


def _own_modules() -> dict[str, dict[str, Any]]:
    """The namespace of each. They are read directly, since `getattr` would load a lazy module."""
    found = {}
    for name, module in [*sys.modules.items()]:
        with suppress(AttributeError, TypeError):
            scope = object.__getattribute__(module, "__dict__")
            place = scope.get("__file__") or next(iter(scope.get("__path__", ())), "")
            if place.startswith(_OWN_FOLDER):
                found[name] = scope
    return found


def _import_for_functions() -> None:
    """Carry out the imports that stand inside functions, which loading does not reach."""
    done: set[str] = set()
    while waiting := {name: scope for name, scope in _own_modules().items() if name not in done}:
        done.update(waiting)
        functions = [(f, scope) for scope in waiting.values() for f in _functions(scope)]
        if any(_PREPARATION.search(ast.unparse(function)) for function, _ in functions):
            return
        for function, scope in functions:
            wanted = [n for n in ast.walk(function) if isinstance(n, ast.Import | ast.ImportFrom)]
            if isinstance(function, ast.AsyncFunctionDef):
                wanted += ast.parse("import asyncio").body  # type: ignore[arg-type]
            for statement in wanted:
                with suppress(Exception):
                    exec(ast.unparse(statement), dict(scope))


def _functions(scope: dict[str, Any]) -> list[ast.AST]:
    if not (path := scope.get("__file__")):
        return []
    nodes = ast.walk(ast.parse(Path(path).read_bytes()))
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
