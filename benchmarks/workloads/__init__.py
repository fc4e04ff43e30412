"""The workloads. Each module here is one, found by its file name and run in name order.

A module says its method in its docstring, and yields its figures from `measure`:

    async def measure(bench: Bench) -> AsyncIterator[Figure]:
        version = await bench.trialbook.load(make_cases(bench.size(1_000)))
        run = await bench.trialbook.scored_run(version)
        yield Figure("Export a Run", await bench.trialbook.export(run), at_most=0.1)
"""

import importlib
import pkgutil
from collections.abc import AsyncIterator, Callable, Sequence

from benchmarks.bench import Bench
from benchmarks.figures import Figure

Workload = Callable[[Bench], AsyncIterator[Figure]]


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def matching(words: Sequence[str]) -> list[str]:
    """The workloads that any of `words` names, wholly or in part; all of them for no words."""
    wanted = {word.lower() for word in words}
    return [name for name in names() if not wanted or wanted & {name, *name.split("_")}]


def load(name: str) -> Workload:
    workload: Workload = importlib.import_module(f"{__name__}.{name}").measure
    return workload
