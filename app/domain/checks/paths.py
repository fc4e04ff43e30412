"""JMESPath that tells a null from a missing value, which the language itself does not.

The library's documented `search` gives None for both, runs only whole expressions, and finds a bad
function call only if the data reaches it. So this reads its syntax tree and its table of functions.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from app.domain.checks.values import NOTHING, brief

Node = dict[str, Any]

_INTERPRETER = TreeInterpreter()


@lru_cache(maxsize=1024)
def selector(expression: str) -> Callable[[Any], Any]:
    """Compile an expression into a function that returns a value or NOTHING."""
    try:
        tree: Any = jmespath.compile(expression).parsed
        _verify(tree)
    except RecursionError:
        raise ValueError("is nested too deeply; simplify the expression") from None
    except ValueError as error:
        reason = brief(str(error).partition("\n")[0].removesuffix(", for expression:"), 160)
        raise ValueError(
            f"is not valid JMESPath ({reason}); write a path such as answer.items[0], "
            "with double quotes around a key that is not a plain word"
        ) from None
    steps = list(_steps(tree))

    def select(value: Any) -> Any:
        for step in steps:
            if type(step) is str:
                value = value.get(step, NOTHING) if type(value) is dict else NOTHING
            elif type(step) is int:
                present = type(value) is list and -len(value) <= step < len(value)
                value = value[step] if present else NOTHING
            else:
                value = _evaluate(step, value)
        return value

    return select


def _steps(node: Node) -> Iterator[Any]:
    """Flatten a chain into keys, indexes, and whatever else the interpreter must evaluate."""
    if node["type"] in ("subexpression", "index_expression", "pipe"):
        for child in node["children"]:
            yield from _steps(child)
    elif node["type"] in ("field", "index"):
        yield node["value"]
    elif node["type"] not in ("current", "identity"):
        yield node


def _evaluate(node: Any, value: Any) -> Any:
    try:
        result = _INTERPRETER.visit(node, None if value is NOTHING else value)
    except (TypeError, ValueError):
        # The value has the wrong shape for the expression, as with length() of a number.
        return NOTHING
    return NOTHING if result is None else result


def _verify(node: Node) -> None:
    """Raise now the errors that the library would raise only on evaluation."""
    if node["type"] == "slice":
        if node["children"][2] == 0:
            raise ValueError("a slice's step cannot be 0")
        return
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        table: Any = Functions.FUNCTION_TABLE
        if name not in table:
            raise ValueError(f"there is no function {name}()")
        signature = table[name]["signature"]
        if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
            raise ValueError(f"{name}() takes {len(signature)} argument(s), not {given}")
    for child in node["children"]:
        _verify(child)
