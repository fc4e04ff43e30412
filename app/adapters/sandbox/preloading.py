"""Inside a sandbox: importing a Harness's libraries once, in the process that Cases are forks of.

A fork copies memory. It shares open files and shared mappings, and it drops threads, processes
and timers. So a library that leaves any of those behind must be imported by each Case instead.
"""

import gc
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from random import Random
    from typing import Any

# NumPy draws a seed of 128 bits where it is given none. People choose shorter ones.
_LONGEST_CHOSEN_SEED = 2**64


def preload(imports: "list[dict[str, Any]]", own: list[str]) -> int | None:
    """Carry out the imports. Give the index of the first that this process cannot keep, if any."""
    packages = {wanted["module"].partition(".")[0] for wanted in imports} - sys.stdlib_module_names
    if not packages:
        return _import_each(imports, own)
    with _noting_unseeded() as unseeded:
        if (refused := _import_each(imports, own)) is not None:
            return refused
    # A library may have set handlers, which a Case's signal would otherwise run in this process.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    steps = _reseeders(unseeded)
    steps.append(partial(signal.pthread_sigmask, signal.SIG_SETMASK, mask))

    def prepare_child() -> None:
        # Each step is used up, so that it is not repeated in a process that the Case forks.
        while steps:
            steps.pop()()

    os.register_at_fork(after_in_child=prepare_child)
    return None


def _import_each(imports: "list[dict[str, Any]]", own: list[str]) -> int | None:
    own_names = {*own, *(name.removesuffix(".py") for name in os.listdir("/harness"))}  # noqa: PTH208
    own_names -= sys.modules.keys()
    before = _footprint()
    for index, wanted in enumerate(imports):
        loaded = len(sys.modules)
        try:
            with _environment(wanted["environment"]):
                __import__(wanted["module"], fromlist=wanted["names"])
            if len(sys.modules) != loaded and _footprint() != before:
                return index
        except BaseException:
            return index
        # The Harness's module of that name would never be found.
        if not own_names.isdisjoint(sys.modules):
            return index
    return None


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """As the Harness has it at that import. Each Case then sets it for itself."""
    before = dict(os.environ)
    os.environ.update(variables)
    yield
    for name in variables:
        if name in before:
            os.environ[name] = before[name]
        else:
            os.environ.pop(name, None)


def _footprint() -> tuple[object, ...]:
    """What this process holds that a fork would share or lose."""
    # Process ids rise one by one here, so every thread and process has one below a new child's.
    if not (newest := os.fork()):
        os._exit(0)
    # This raises if a library has had children reaped, which would hide how a Case ended.
    os.waitpid(newest, 0)
    scratch, mmap = os.statvfs("/tmp"), sys.modules.get("mmap")
    return (
        _existing(os.sched_getscheduler, range(2, newest)),
        _existing(os.fstat, range(resource.getrlimit(resource.RLIMIT_NOFILE)[0])),
        # This counts the files that are deleted and still mapped too, such as a semaphore's.
        scratch.f_files - scratch.f_ffree,
        mmap is not None and bool(_instances(mmap.mmap)),
        any(signal.getitimer(signal.ITIMER_REAL)),
    )


def _existing(look_up: Callable[[int], object], numbers: range) -> list[int]:
    found = []
    for number in numbers:
        with suppress(OSError):
            look_up(number)
            found.append(number)
    return found


def _instances(kind: type) -> "list[Any]":
    # Not `isinstance`, which a lazy proxy would answer by loading what it stands for.
    return [each for each in gc.get_objects() if issubclass(type(each), kind)]


@contextmanager
def _noting_unseeded() -> "Iterator[set[Random]]":
    """Collect the generators that were last seeded by the system, and not with a chosen value."""
    from random import Random

    seed, unseeded = Random.seed, set[Random]()

    def noting(generator: Random, a: "Any" = None, version: int = 2) -> None:
        (unseeded.add if a is None else unseeded.discard)(generator)
        seed(generator, a, version)

    Random.seed = noting  # type: ignore[assignment, method-assign]
    yield unseeded
    Random.seed = seed  # type: ignore[method-assign]


def _reseeders(unseeded: "set[Random]") -> list[Callable[[], object]]:
    """Without these every Case would draw the same numbers. `random` reseeds its own generator."""
    reseeders: list[Callable[[], object]] = [generator.seed for generator in unseeded]
    if numpy := sys.modules.get("numpy.random"):
        for bits in _instances(numpy.BitGenerator):
            entropy = getattr(getattr(bits, "seed_seq", None), "entropy", None)
            # Before NumPy 1.25 a generator does not tell its seed, so it is taken to have none.
            is_drawn = isinstance(entropy, int) and entropy > _LONGEST_CHOSEN_SEED
            if is_drawn or not hasattr(bits, "seed_seq"):
                reseeders.append(partial(_reseed, bits))
    if torch := sys.modules.get("torch"):
        reseeders.append(torch.seed)
    return reseeders


def _reseed(bits: "Any") -> None:
    bits.state = type(bits)().state
