"""What uploaded code can and cannot do.

Each probe aims at a file or a listener that its test made, and each hog stops by itself.
"""

import asyncio
import base64
import hashlib
import json
import os
import socket
import sqlite3

import pytest

from app.adapters.sandbox import command
from app.cli.harness_file import HarnessFile
from tests.support.api import case, cases
from tests.support.harnesses import (
    activate,
    code,
    draft,
    ended,
    execute,
    launch,
    needs_sandbox,
    results_of,
)

pytestmark = [pytest.mark.sandbox, needs_sandbox]


def given(*inputs, **fields):
    return [case(f"c{n:02}", content={"input": v}, **fields) for n, v in enumerate(inputs)]


def outcomes(results):
    return [r["failure"]["message"] if r.get("failure") else r["response"] for r in results]


def test_code_sees_nothing_of_the_host_and_no_reference(project, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(address := f"\0trialbook-test-{project.key}")
        unix.listen()
        targets = {"file": str(secret), "port": tcp.getsockname()[1], "unix": address}
        source = """
            import importlib.util, os, socket

            def works(action):
                try:
                    action()
                except OSError:
                    return False
                return True

            def run(case, harness):
                at = case["input"]
                return {
                    "works": [works(action) for action in (
                        lambda: open(at["file"]).read(),
                        lambda: socket.create_connection(("127.0.0.1", at["port"]), 1),
                        lambda: socket.socket(socket.AF_UNIX).connect(at["unix"]),
                        lambda: open("main.py", "a"),
                        lambda: open("/new", "w"),
                    )],
                    "settings": [name for name in os.environ if "TRIALBOOK" in name],
                    "packages": [n for n in ("app", "pip", "httpx") if importlib.util.find_spec(n)],
                    "root": os.getuid() == 0,
                    "case": sorted(case),
                }
        """
        version = project.version(given(targets, reference="gold", metadata={"a": 1}))
        (seen,) = outcomes(execute(project, version, code(source)))
        for listener in (tcp, unix):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()
    nothing = {"works": [False] * 5, "settings": [], "packages": [], "root": False}
    assert seen == nothing | {"case": ["input", "key"]}


def test_each_overrun_fails_its_own_case_and_the_worker_goes_on(project):
    source = """
        import os, time

        def run(case, harness):
            match case["input"]:
                case "loop":
                    until = time.monotonic() + 20
                    while time.monotonic() < until:
                        pass
                case "memory":
                    held = [bytearray(10**7) for _ in range(30)]
                case "processes":
                    for _ in range(12):
                        if not os.fork():
                            time.sleep(1)
                            os._exit(0)
                case "disk":
                    with open("/tmp/big", "wb") as file:
                        file.write(bytes(3 * 2**20))
                case "print":
                    for _ in range(100):
                        print("x" * 1000)
                case "response":
                    return "x" * 100_000
                case "calls":
                    for _ in range(5):
                        try:
                            harness.call_tool("absent")
                        except harness.ToolError:
                            pass
                case "raise":
                    raise KeyError("lost")
                case "exit":
                    os._exit(0)
                case "crash":
                    os.abort()
                case "nan":
                    return float("nan")
                case "surrogate":
                    return "\\ud83e"
                case "garbage":
                    os.write(harness._channel._descriptor, b"[1]\\n")
                case "model":
                    harness.ask("Hello")
            return "went unpunished"
    """
    expected = {
        "loop": "did not finish in 2 s",
        "memory": "100 MB of memory",
        "processes": "BlockingIOError",
        "disk": "No space left",
        "print": "50 KB of output",
        "response": "50 KB of output",
        "calls": "its 3 calls",
        "raise": "KeyError: 'lost'",
        "exit": "without an answer",
        "crash": "signal",
        "nan": "not JSON compliant",
        "surrogate": "cannot be stored",
        "garbage": "worker's channel",
        "model": "declares none",
        "nothing": "went unpunished",
    }
    limits = {"seconds": 2, "memory_mb": 100, "processes": 4, "disk_mb": 1, "output_kb": 50}
    version = project.version(given(*expected))
    found = outcomes(execute(project, version, code(source, calls=3, **limits)))
    for words, outcome in zip(expected.values(), found, strict=True):
        assert words in outcome


def test_a_case_leaves_nothing_for_the_next(project):
    source = """
        import json, os, time

        def run(case, harness):
            others = []
            for pid in range(2, os.getpid()):
                try:
                    os.kill(pid, 0)
                    others.append(pid)
                except ProcessLookupError:
                    pass
            found = [hasattr(json, "mark"), "MARK" in os.environ, os.path.exists("/tmp/mark")]
            json.mark = os.environ["MARK"] = "left"
            if case["input"] % 10 == 3:
                open("/tmp/mark", "w").close()
            if not os.fork():
                os.setsid()
                time.sleep(3)
                os._exit(0)
            return {"found": any(found) or bool(others), "reused": os.getpid() > 2}
    """
    count = min(99, 8 * os.cpu_count() + 8)
    found = outcomes(execute(project, project.version(given(*range(count))), code(source)))
    assert [each["found"] for each in found] == [False] * count
    assert any(each["reused"] for each in found) or count == 99


def test_a_case_sees_no_module_state_thread_or_file_of_another(project):
    source = """
        import json, os, random, sys, threading, time
        sys.path.insert(0, "/harness/src")
        import notes

        seen = []

        def run(case, harness):
            import later
            found = [seen, notes.kept, later.kept, harness.parameters, os.listdir("/tmp")]
            found += [hasattr(json, "mark"), threading.active_count() > 1]
            left = any(found) or not os.access("/tmp", os.W_OK)
            json.mark = 1
            seen.append(1), notes.kept.append(1), later.kept.append(1)
            harness.parameters.update(a=1)
            os.makedirs("/tmp/a/b")
            os.symlink("/harness", "/tmp/a/b/link")
            if case["input"] % 30 == 9:
                os.chmod("/tmp/a", 0)
            if case["input"] % 30 == 19:
                os.chmod("/tmp", 0o500)
            threading.Thread(target=time.sleep, args=[3], daemon=True).start()
            return [left, random.random()]
    """
    parts = code(source)
    parts["code"]["files"] |= {"src/notes.py": "kept = []", "src/later.py": "kept = []"}
    found = outcomes(execute(project, project.version(given(*range(99))), parts))
    assert [left for left, _ in found] == [False] * 99
    assert len({drawn for _, drawn in found}) == 99


def test_a_version_and_a_draft_that_hold_fresh_process_open_and_run(server, api, project):
    version = project.version(given("a"))
    parts = code("def run(case, harness): return case['input']")
    path = draft(project, parts)
    held = parts | {"configuration": {"fresh_process": True}}
    stored = json.dumps({"key": "old"} | held).encode()
    harness, digest = f"harness_{project.key}", hashlib.sha256(stored).hexdigest()
    server.sql(
        """INSERT INTO assets (id, project, kind, key, number, status, digest, content, author)
           VALUES ($1, $2, 'harnesses', 'old', 1, 'active', $3, $4, 'admin')""",
        *(harness, project.key, digest, stored),
    )
    query = "UPDATE harness_drafts SET definition = $2 WHERE project = $1"
    server.sql(query, project.key, json.dumps(held))

    opened = api.get(f"{project.path}/harnesses/old")
    assert (opened["id"], opened["number"], opened["digest"]) == (harness, 1, digest)
    assert "fresh_process" not in opened["configuration"]
    group = ended(api, launch(version, "old@1"))
    assert outcomes(results_of(version, group["trials"][0])) == ["a"]
    assert api.post(f"{path}/debug")["items"][0]["result"]["response"] == "a"


def test_a_harness_file_with_fresh_process_is_told_to_remove_it(tmp_path, capsys):
    lines = ["project: p", "key: k", "model: {provider: local, model: m}", "configuration:"]
    (tmp_path / "harness.yaml").write_text("\n".join([*lines, "  fresh_process: true"]))
    assert HarnessFile(tmp_path).key == "k"
    assert "line 5: Remove `fresh_process`" in capsys.readouterr().err


@pytest.mark.parametrize("rule", ["1", "0", None])
def test_a_refusal_names_apparmor_only_where_its_rule_is_on(rule, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_APPARMOR_RULE", setting := tmp_path / "rule")
    if rule:
        setting.write_text(f"{rule}\n")
    message = str(command.cannot_start("bwrap: setting up uid map: Permission denied"))
    assert "uid map" in message
    assert ("AppArmor profile that grants `userns`" in message) == (rule == "1")


def test_code_asks_its_model_through_the_worker_and_the_wait_is_not_its_time(project, provider):
    model = provider.model(lambda call: asyncio.sleep(1.5, f"Heard {call.prompt}"))
    source = """
        async def run(case, harness):
            return [harness.ask(case["input"], system=harness.prompts["tone"]), 10**30, "a\\0b"]
    """
    parts = code(source, seconds=1) | {"model": model.settings(), "prompts": {"tone": "Kindly: "}}
    (result,) = execute(project, project.version(given("hello")), parts)
    assert result["response"] == ["Heard Kindly: hello", 10**30, "a\0b"]
    assert result["latency_ms"] >= 1500
    assert [step["role"] for step in result["trajectory"]] == ["system", "user", "assistant"]


def test_validating_and_debugging_show_what_is_wrong(api, project):
    project.publish("cases", cases(5))
    for source, words in (("def run(:", "SyntaxError"), ("x = 1", "no function 'run'")):
        (fault,) = api.post(f"{draft(project, code(source))}/validate")["faults"]
        assert words in fault["message"]
    path = draft(project, code("def run(case, harness):\n print('at', case['key'])\n 1 / 0"))
    assert api.post(f"{path}/validate")["valid"]
    items = api.post(f"{path}/debug")["items"]
    assert [item["log"].splitlines()[0] for item in items] == ["at c000", "at c001", "at c002"]
    assert 'main.py", line 3' in items[0]["log"]


def test_each_execution_has_a_fresh_world_that_only_tools_reach(api, project, tmp_path):
    with sqlite3.connect(file := tmp_path / "till.db") as db:
        db.executescript("PRAGMA journal_mode=wal; CREATE TABLE till AS SELECT 10 AS coins")
    db.close()
    world = {"sqlite": base64.b64encode(file.read_bytes()).decode(), "files": {"a/note": "n"}}
    project.publish("worlds", [{"key": "shop", **world}])
    append = """
def run(world):
    note = world.folder / "a/note"
    note.write_text(note.read_text() + "!")
    return note.read_text()
"""
    pay = {"sql": "UPDATE till SET coins = coins - :n RETURNING coins", "parameters": {"n": "Sum."}}
    tools = [{"key": "pay", **pay}, {"key": "append", "code": append}]
    published = project.publish("tools", [{"description": "A tool.", **tool} for tool in tools])
    source = """
        import os

        def run(case, harness):
            harness.call_tool("pay", n=1)
            try:
                harness.call_tool("pay", sum=1)
            except harness.ToolError as error:
                refusal = str(error)
            coins, note = harness.call_tool("pay", n=2), harness.call_tool("append")
            return [coins, note, os.path.exists("/tmp/world"), refusal]
    """
    parts = code(source) | {"tools": ["pay", "append"]}
    version = project.version(given(*range(6), world_instance_ref="shop"))
    expected = [[{"coins": 7}], "n!", False, "pay takes exactly these arguments: ['n']."]
    assert outcomes(execute(project, version, parts)) == [expected] * 6

    harness = activate(project, parts)
    project.publish("worlds", [{"key": "shop", "sql": "CREATE TABEL till"}])
    group = ended(api, launch(version, harness))
    assert (group["cause"]["code"], group["progress"]["finished"]) == ("world_broken", 0)
    assert group["members"][0]["tools"] == {t["key"]: t["id"] for t in published["items"]}
    api.post(f"{project.path}/worlds/shop/retire")
    refusal = api.refused(422, "POST", f"{version.path}/run-groups", {"harnesses": [harness]})
    assert refusal["code"] == "unknown_world"
