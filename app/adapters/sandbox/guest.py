"""The program inside a sandbox. It imports nothing of Trialbook's, which is not there.

As process 1 it only forks children. It never runs uploaded code and never reads a Case, so every
child starts from the same state. The worker sends each child a socket of its own, on which the two
exchange lines of JSON until the worker closes it.

A Run starts a hundred of these, so it does without `pathlib`, `socket` and `typing`, which would
double the time of a start.
"""

from __future__ import annotations

import _socket
import _thread
import gc
import io
import json
import marshal
import os
import resource
import signal
import sys
from contextlib import suppress
from types import CodeType, CoroutineType, ModuleType, SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
# Importing these does more than define names.
_NOT_PRELOADED = {"antigravity", "this", "site", "idlelib", "tkinter", "turtle"}


class ModelError(Exception):
    """The model gave no usable reply to this call."""


class ToolError(Exception):
    """The tool refused this call, or raised."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        # Importing `threading` would add its work after a fork to every Case.
        self._descriptor, self._turn = descriptor, _thread.RLock()

    def send(self, message: dict[str, Any]) -> None:
        line = memoryview((_encode(message) + "\n").encode())
        with self._turn:
            while line:
                line = line[os.write(self._descriptor, line) :]

    def receive(self) -> Any:
        line = bytearray()
        while not line.endswith(b"\n"):
            if not (part := os.read(self._descriptor, 65536)):
                os._exit(0)
            line += part
        return json.loads(line.decode())

    def request(self, message: dict[str, Any], error: type[Exception]) -> Any:
        with self._turn:
            self.send(message)
            answer = self.receive()
        if "error" in answer:
            raise error(answer["error"])
        return answer["result"]


class Log(io.TextIOBase):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def write(self, text: str) -> int:
        self._channel.send({"log": _storable(text)})
        return len(text)


class Harness:
    """The second argument of an entry point."""

    ModelError, ToolError = ModelError, ToolError

    def __init__(self, channel: Channel, plan: dict[str, Any]) -> None:
        self._channel = channel
        # Copies, so that a Case that changes one does not change it for the next.
        copy = marshal.loads(marshal.dumps([plan["prompts"], plan["parameters"], plan["tools"]]))
        self.prompts, self.parameters, self.tools = copy

    def ask(self, messages: str | list[dict[str, str]], *, system: str | None = None) -> str:
        """The text of the model's reply to a prompt, or to chat messages."""
        return str(self._ask(messages, system, "text"))

    def ask_json(self, messages: str | list[dict[str, str]], *, system: str | None = None) -> Any:
        """The JSON object that the reply ends on."""
        return self._ask(messages, system, "json")

    def _ask(self, messages: str | list[dict[str, str]], system: str | None, reply: str) -> Any:
        chat = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self._channel.request({"ask": chat, "system": system, "reply": reply}, ModelError)

    def call_tool(self, name: str, /, **arguments: Any) -> Any:
        return self._channel.request({"tool": name, "arguments": arguments}, ToolError)


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _described(error: BaseException) -> str:
    return _storable(f"{type(error).__name__}: {error}"[:2000].removesuffix(": "))


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _own_modules() -> set[str]:
    return {os.path.splitext(name)[0] for name in os.listdir("/harness")}


def _compiled(path: str) -> CodeType:
    return compile(_read(path), path, "exec")


def _load(path: str, code: CodeType | None, function: str) -> Any:
    name = path.rpartition("/")[2].removesuffix(".py")
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    exec(code or _compiled(path), vars(module))
    if not callable(found := getattr(module, function, None)):
        raise NameError(f"{name}.py defines no function {function!r}")
    return found


def _answer_cases(channel: Channel, plan: dict[str, Any], code: dict[str, CodeType]) -> None:
    untouched, own = _scratch_state(), _own_modules() - sys.modules.keys()
    while True:
        response = _answer(channel.receive(), channel, plan, code)
        channel.send({"result": response, "clean": _is_clean(untouched, plan["memory_mb"])})
        # The Harness's own modules start afresh with the next Case. Libraries stay imported.
        for name in own & sys.modules.keys():
            if hasattr(sys.modules.pop(name), "__path__"):
                for inner in [module for module in sys.modules if module.startswith(f"{name}.")]:
                    del sys.modules[inner]


def _is_clean(untouched: tuple[int, ...], memory_mb: int) -> bool:
    """Whether the Case left no process, thread, timer or file, and the memory mostly free."""
    with suppress(ProcessLookupError):
        os.kill(-1, 0)
        return False
    is_lean = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < memory_mb * 1024 / 2
    return is_lean and not (_thread._count() or signal.alarm(0)) and _scratch_state() == untouched


def _answer(case: Any, channel: Channel, plan: dict[str, Any], code: dict[str, CodeType]) -> Any:
    entry = _load(plan["module"], code.get(plan["module"]), plan["function"])
    # With no Case, the worker only wants to know that the code loads.
    response = None if case is None else entry(case, Harness(channel, plan))
    if isinstance(response, CoroutineType):
        import asyncio

        return asyncio.run(response)
    return response


def _open_world(world: dict[str, Any]) -> SimpleNamespace:
    import base64
    import sqlite3
    from pathlib import Path

    opened = SimpleNamespace(folder=None, db=None)
    for path, text in world.get("files", {}).items():
        opened.folder = Path("/tmp/world")
        (opened.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (opened.folder / path).write_bytes(text.encode())
    if world.get("sql") or world.get("sqlite"):
        opened.db = sqlite3.connect(":memory:", isolation_level=None)
        opened.db.row_factory = sqlite3.Row
        if world.get("sqlite"):
            image = bytearray(base64.b64decode(world["sqlite"]))
            # SQLite cannot open an image in memory while these bytes say write-ahead log.
            image[18:20] = b"\1\1"
            opened.db.deserialize(image)
        opened.db.executescript(world.get("sql") or "SELECT * FROM sqlite_master")
    return opened


def _serve_tools(channel: Channel, plan: dict[str, Any], code: dict[str, CodeType]) -> None:
    world = _open_world(channel.receive())
    channel.send({"result": None})
    while True:
        call = channel.receive()
        try:
            if (statement := plan["sql"].get(call["tool"])) is None:
                path = plan["modules"][call["tool"]]
                result = _load(path, code.get(path), "run")(world, **call["arguments"])
            elif world.db is None:
                raise ToolError("this Case has no world with a database")
            else:
                result = [dict(row) for row in world.db.execute(statement, call["arguments"])]
            channel.send({"result": result})
        except Exception as error:
            channel.send({"error": _described(error)})


def _execute(descriptor: int, plan: dict[str, Any], code: dict[str, CodeType]) -> NoReturn:
    channel, own = Channel(descriptor), os.getpid()
    try:
        # This closes the worker's line to process 1.
        os.dup2(1, 0)
        sys.path[:0] = ["/harness", "/packages"]
        sys.stdout = sys.stderr = Log(channel)
        (_answer_cases if "function" in plan else _serve_tools)(channel, plan, code)
    except MemoryError:
        channel.send({"error": f"It ran out of its {plan['memory_mb']:,} MB of memory."})
    except BaseException as error:
        # A process that the code forked must not answer for it.
        if os.getpid() == own:
            import traceback

            channel.send({"log": _storable(traceback.format_exc(limit=-10)[-4000:])})
            channel.send({"error": _described(error)})
    finally:
        os._exit(0)


def _prepare(plan: dict[str, Any]) -> dict[str, CodeType]:
    """Do once what runs no uploaded code: compile it, and import the standard modules it names."""
    code, names = {}, set(plan["preload"])
    for path in plan["compile"]:
        # A fault shows again in the child, which reports it.
        with suppress(Exception):
            code[path] = _compiled(path)
            names.update(code[path].co_names)
    for name in (names & sys.stdlib_module_names) - _own_modules() - _NOT_PRELOADED:
        with suppress(Exception):
            __import__(name)
    return code


def _scratch_state() -> tuple[int, ...]:
    state = os.stat("/tmp")
    return state.st_ctime_ns, state.st_atime_ns, state.st_size, state.st_mode


def _next_channel(control: _socket.socket) -> int | None:
    """The descriptor that the worker sends for a new child. None once the worker has gone."""
    ancillary = control.recvmsg(1, _socket.CMSG_LEN(4))[1]
    return int.from_bytes(ancillary[0][2], sys.byteorder) if ancillary else None


def main() -> None:
    control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, 0)
    plan = json.loads(_read("/guest/plan.json"))
    limits = {
        resource.RLIMIT_AS: plan["memory_mb"] * 2**20,
        resource.RLIMIT_NPROC: plan["processes"] + 1,
        resource.RLIMIT_NOFILE: 128,
        resource.RLIMIT_CORE: 0,
    }
    for limit, most in limits.items():
        resource.setrlimit(limit, (most, most))
    # Process 1 receives only the signals that it handles, so now no child can disturb it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    code, untouched = _prepare(plan), _scratch_state()
    os.dup2(1, 2)
    gc.freeze()
    control.send(b"\0\0")
    while (descriptor := _next_channel(control)) is not None:
        if not (child := os.fork()):
            _execute(descriptor, plan, code)
        os.close(descriptor)
        status = os.waitpid(child, 0)[1]
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        # A sandbox whose scratch folder was touched is not cleaned, but replaced.
        control.send(bytes([os.WTERMSIG(status), _scratch_state() != untouched]))


if __name__ == "__main__":
    main()
