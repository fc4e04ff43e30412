"""Libraries are imported once for many Cases, and no Case can tell but by its speed."""

import asyncio
import json
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest

from app.adapters.sandbox.sandboxes import Program, execution
from app.domain.harnesses.harnesses import CaseLimits
from app.domain.limits import Limits
from tests.support.api import new_key
from tests.support.harnesses import needs_sandbox

pytestmark = [pytest.mark.sandbox, needs_sandbox]

# Process 1 is the one that Cases are forks of.
HEAVY = "import os\nimporter = os.getpid()\nkept = []\n"
PLAN = {"module": "/harness/main.py", "function": "run", "compile": ["/harness/main.py"]}
PLAN |= {"preload": [], "prompts": {}, "parameters": {}, "tools": []}


@pytest.fixture(scope="module")
def runner():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def answers(runner, tmp_path):
    """The responses to three Cases in a row, with these libraries installed."""

    async def answer(program):
        async with execution(program, Limits()) as child:
            reply = await child.exchange(json.dumps({"input": 1}).encode())
        assert "result" in reply, child.log
        return reply["result"]

    def answers(source, files=(), **libraries):
        tmp_path.chmod(0o755)
        for name, text in libraries.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        own = {"main.py": textwrap.dedent(source), **dict(files)}
        program = Program(new_key(), own, PLAN, CaseLimits(), tmp_path)
        return [runner.run(answer(program)) for _ in range(3)]

    return answers


def test_libraries_are_imported_before_the_fork_and_keep_nothing_of_a_case(answers):
    source = """
        import helper, near

        def run(case, harness):
            near.kept.append(1), helper.heavy.kept.append(1)
            open("/tmp/note", "x").close()
            return [near.importer, helper.heavy.importer, near.kept + helper.heavy.kept, near.born]
    """
    near = HEAVY + "born = os.urandom(8).hex()"
    found = answers(source, {"helper.py": "import heavy"}, heavy=HEAVY, near=near)
    assert found == [[1, 1, [1, 1], found[0][3]]] * 3


def test_a_library_sees_the_environment_that_the_code_sets_for_it(answers):
    source = """
        import os
        os.environ["MODE"] = os.environ.get("MODE", "") + "early"
        import early

        def run(case, harness):
            os.environ["MODE"] += " late"
            import late
            return [early.importer, early.mode, late.mode]
    """
    library = HEAVY + "mode = os.environ.get('MODE')"
    assert answers(source, early=library, late=library) == [[1, "early", "early late"]] * 3


def test_a_function_may_prepare_for_its_own_imports(answers):
    source = """
        def run(case, harness):
            import builtins
            builtins.mode = "prepared"
            import late
            return late.mode
    """
    late = "import builtins\nmode = getattr(builtins, 'mode', None)"
    assert answers(source, late=late) == ["prepared"] * 3


def test_asyncio_is_loaded_ahead_for_an_async_entry_point(answers):
    source = "import sys\nahead = 'asyncio' in sys.modules\nasync def run(c, h): return ahead"
    assert answers(source) == [True] * 3


UNSHAREABLE = {
    "file": "held = open(__file__, 'rb', 0)\ndef use(): return held.read(4) == b'held'",
    "thread": """
        import threading
        (held := threading.Thread(target=threading.Event().wait, daemon=True)).start()
        def use(): return held.is_alive()
    """,
    "process": """
        import os, signal
        if not (held := os.fork()):
            signal.pause()
        def use(): return os.waitpid(held, os.WNOHANG) == (0, 0)
    """,
    "mapping": """
        import mmap
        held = mmap.mmap(-1, 1)
        def use():
            held[0] += 1
            return held[0] == 1
    """,
    "semaphore": """
        import multiprocessing
        held = multiprocessing.get_context("fork").Lock()
        def use(): return held.acquire(False)
    """,
    "scratch file": """
        import os
        open("/tmp/held", "w").close()
        def use(): return os.remove("/tmp/held") is None
    """,
    "timer": "import signal\nsignal.alarm(600)\ndef use(): return signal.alarm(0) > 0",
    "the Harness's module": "from own import use",
}


@pytest.mark.parametrize("held", UNSHAREABLE)
def test_a_library_that_holds_what_forks_share_or_lose_is_imported_by_each_case(answers, held):
    source = "import holder, heavy\ndef run(case, harness): return [holder.use(), heavy.importer]"
    own = {"own.py": "def use(): return True"}
    assert answers(source, own, holder=UNSHAREABLE[held], heavy=HEAVY) == [[True, 1]] * 3


def test_a_library_that_ends_the_parent_costs_only_speed(answers):
    fragile = HEAVY + "if importer == 1: os._exit(1)"
    assert answers("import fragile\ndef run(c, h): return 'yes'", fragile=fragile) == ["yes"] * 3


def test_a_cases_signal_runs_no_handler_in_the_parent(answers):
    library = HEAVY + "import signal\nsignal.signal(signal.SIGUSR1, lambda *_: kept.append(1))"
    source = """
        import os, signal, library

        def run(case, harness):
            os.kill(1, signal.SIGUSR1)
            signal.raise_signal(signal.SIGUSR1)
            return [library.importer, library.kept]
    """
    assert answers(source, library=library) == [[1, [1]]] * 3


def test_cases_draw_different_numbers_unless_a_seed_was_chosen(answers, tmp_path):
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("tests"))
    library = """
        import os, random, numpy as np
        importer = os.getpid()
        free = [random, random.Random(), np.random, np.random.default_rng()]
        seeded = [random.Random(1), np.random.default_rng(1)]
    """
    source = """
        import random, numpy as np, library
        free, seeded = [*library.free, random.Random()], [*library.seeded, random.Random(2)]

        def run(case, harness):
            drawn = [[each.random() for each in group] for group in (free, seeded)]
            np.random.seed(3)
            return [library.importer, drawn[0], [*drawn[1], np.random.random()]]
    """
    importers, free, seeded = zip(*answers(source, library=library), strict=True)
    assert importers == (1, 1, 1)
    assert [len(set(draws)) for draws in zip(*free, strict=True)] == [3] * 5
    assert seeded[0] == seeded[1] == seeded[2]
