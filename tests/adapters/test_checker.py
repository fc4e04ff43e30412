import asyncio
import functools
import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
import uvloop
from pydantic import TypeAdapter

from app.adapters.checker import Checker
from app.domain.checks.findings import Subject
from app.domain.checks.models import Check
from tests.support.processes import eventually

CHECKS = TypeAdapter(list[Check]).validate_python
RUNAWAY = {"type": "regex", "pattern": "^(a+)+$"}
HAS_B = {"type": "contains", "value": "b"}
STALLS = "a" * 60 + "b"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process controls")


def on_uvloop(test):
    @functools.wraps(test)
    def run(**fixtures):
        uvloop.run(asyncio.wait_for(test(**fixtures), 60))

    return run


def subject(checks, response):
    return Subject(checks, None, json.dumps(response).encode())


def verdicts(findings):
    return [met for met, _ in findings]


def children(pid=None):
    return [c for c in psutil.Process(pid).children() if "checker_process" in " ".join(c.cmdline())]


async def busy(child):
    start = child.cpu_times().user
    while child.cpu_times().user < start + 0.05:  # noqa: ASYNC110
        await asyncio.sleep(0.01)


@on_uvloop
async def test_findings_keep_their_order_across_requests():
    checks = CHECKS([{"type": "equals", "value": n} for n in range(7)])
    subjects = [subject(range(n % 8), n % 5) for n in range(4000)]
    async with Checker(2, 5) as checker:
        assert await checker.run(checks, []) == []
        assert not children()
        for findings in await asyncio.gather(*(checker.run(checks, subjects) for _ in range(3))):
            assert verdicts(findings) == [c == n % 5 for n in range(4000) for c in range(n % 8)]
        assert len(children()) == 2
    assert not children()


@on_uvloop
async def test_a_timeout_is_one_pairs_error():
    subjects = [subject([1, 0, 1], text) for text in ("aa", STALLS, "b")]
    async with Checker(1, 0.1) as checker:
        findings = await checker.run(CHECKS([RUNAWAY, HAS_B]), subjects)
    assert verdicts(findings) == [False, True, False, True, None, True, True, False, True]
    assert "timed out after 0.1 s" in findings[4][1]


@on_uvloop
async def test_a_check_that_keeps_timing_out_is_given_up_for_one_call():
    checks = CHECKS([RUNAWAY, HAS_B])
    async with Checker(1, 0.1) as checker:
        findings = await checker.run(checks, [subject([0, 1], STALLS)] * 3000)
        assert verdicts(findings) == [None, True] * 3000
        assert sum("not run" in rationale for _, rationale in findings) == 2997
        assert verdicts(await checker.run(checks, [subject([0], "a")])) == [True]


@linux_only
@on_uvloop
async def test_exhausted_memory_is_one_pairs_error():
    doubling = {"type": "length", "min": 1, "select": " | ".join(["join('', [@, @, @, @])"] * 20)}
    async with Checker(1, 20) as checker:
        findings = await checker.run(CHECKS([doubling, HAS_B]), [subject([1, 0, 1], "b")])
    assert verdicts(findings) == [True, None, True]
    assert "memory" in findings[1][1]


@on_uvloop
async def test_a_killed_process_is_replaced():
    checks = CHECKS([RUNAWAY, HAS_B])
    async with Checker(1, 30) as checker:
        await checker.warm()
        call = asyncio.create_task(checker.run(checks, [subject([1, 0, 1], STALLS)]))
        await busy(children()[0])
        children()[0].kill()
        assert verdicts(await call) == [True, None, True]
        children()[0].kill()
        assert verdicts(await checker.run(checks, [subject([1], "b")])) == [True]


@on_uvloop
async def test_cancelling_leaves_the_pool_sound():
    checks = CHECKS([RUNAWAY, HAS_B])
    async with Checker(1, 30) as checker:
        for delay in (0, 0.001, 0.02, 0.3):
            calls = [asyncio.create_task(checker.run(checks, [subject([0], STALLS)])) for _ in "ab"]
            await asyncio.sleep(delay)
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
        assert verdicts(await checker.run(checks, [subject([1], "b")])) == [True]
        assert len(children()) == 1


@on_uvloop
async def test_callers_are_served_in_order_and_long_calls_take_turns():
    checks, served = CHECKS([HAS_B]), []

    async def call(name, size):
        await checker.run(checks, [subject([0], "b")] * size)
        served.append(name)

    async with Checker(1, 5) as checker:
        await asyncio.gather(call("long", 20_000), *(call(n, 1) for n in range(4)))
    assert served == [0, 1, 2, 3, "long"]


@on_uvloop
async def test_unusable_values():
    checks = CHECKS([HAS_B, {"type": "number", "value_from": "reference"}])
    cases = [(b'{"reference": "1,234"}', [0, 1]), (b"{}", [0]), (b"{}", [0, 1])]
    async with Checker(1, 5) as checker:
        found = await checker.unusable_values(checks, [*cases, (b'{"reference": "x"}', [1])])
    assert [(case, check) for case, check, _ in found] == [(2, 1), (3, 1)]
    assert "finds nothing" in found[0][2]
    assert "not a number" in found[1][2]


@on_uvloop
async def test_schema_faults():
    schema = {"properties": {"input": {"items": {"type": "string"}}}, "required": ["input"]}
    async with Checker(1, 5) as checker:
        found = await checker.schema_faults(
            schema, [b'{"input": []}', b'{"input": ["", 1]}', b"{}"]
        )
    assert found == [
        (1, "input[1]", '1 is not of type "string"'),
        (2, "", '"input" is a required property'),
    ]


@on_uvloop
async def test_a_runaway_schema_decides_nothing():
    defs = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    schemas = [
        {"$defs": defs | {"60": {"type": "array"}}, "$ref": "#/$defs/0"},
        {"pattern": r"^(a|a?)+\1(?=c)$"},
        {"not": {"pattern": r"^(a|a?)+\1(?=c)$"}, "type": "string"},
    ]
    checks = CHECKS([{"type": "json_schema", "schema": schema} for schema in schemas])
    async with Checker(1, 0.3) as checker:
        assert verdicts(await checker.run(checks, [subject([0, 1, 2], STALLS)])) == [None] * 3
        assert len(await checker.schema_faults(schemas[0], [b"1", b"[]"])) == 1


@on_uvloop
async def test_a_users_own_app_package_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    async with Checker(1, 5) as checker:
        assert verdicts(await checker.run(CHECKS([HAS_B]), [subject([0], "b")])) == [True]


def test_the_child_imports_little():
    code = "import sys, app.adapters.checker_process; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "fastapi", "sqlalchemy", "pydantic", "asyncio"} & set(loaded)


PARENT = f"""
import uvloop
from app.adapters.checker import Checker, Subject
from app.domain.checks.models import RegexCheck

async def main():
    async with Checker(1, 600) as checker:
        await checker.warm()
        print(flush=True)
        await checker.run([RegexCheck(**{RUNAWAY})], [Subject([0], None, b'"{STALLS}"')])

uvloop.run(main())
"""


@linux_only
def test_a_busy_child_dies_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = children(parent.pid)
        uvloop.run(busy(child))
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: child.status() == psutil.STATUS_ZOMBIE)
