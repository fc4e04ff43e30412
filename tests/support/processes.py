"""Real Trialbook processes, on real PostgreSQL and Redis."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg

from tests.support.api import Api

TRIALBOOK = str(Path(sys.executable).with_name("trialbook"))
ADMIN_TOKEN = "tb_admin-token-for-tests"


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.02)
    return value


def environment(home, **settings):
    """This process's environment, with only these TRIALBOOK_ settings and a private home."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TRIALBOOK_")}
    env |= {"XDG_CONFIG_HOME": str(home / "config"), "XDG_DATA_HOME": str(home / "data")}
    for name, value in settings.items():
        if value is not None:
            env[f"TRIALBOOK_{name.upper()}"] = (
                value if isinstance(value, str) else json.dumps(value)
            )
    return env


def sql(url, query, *args):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(query, *args)
        finally:
            await connection.close()

    return asyncio.run(run())


def new_database(url, template="template0"):
    name = f"test_{uuid.uuid4().hex}"
    sql(url, f"CREATE DATABASE {name} TEMPLATE {template}")
    return url.replace(urlsplit(url).path + "?", f"/{name}?")


class Process:
    """`trialbook serve`, `api` or `worker`, with settings named as in TRIALBOOK_*."""

    def __init__(self, home, *command, program=TRIALBOOK, **settings):
        self.settings = {"admin_token": ADMIN_TOKEN} | settings
        self.log = home / f"{command[0]}-{uuid.uuid4().hex[:6]}.log"
        self._is_worker = command[0] == "worker"
        port = ("--port", "0") if command[0] in ("serve", "api") and "--port" not in command else ()
        with self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                [program, *map(str, command), *port],
                # A crash in native code then leaves a stack in the log.
                env=environment(home, **self.settings) | {"PYTHONFAULTHANDLER": "1"},
                cwd=home,
                stdout=log,
                stderr=log,
            )

    def ready(self):
        pattern = "worker started" if self._is_worker else r"is serving (\S+)"

        def announced():
            self.require_running()
            return re.search(pattern, self.log.read_text())

        found = eventually(announced, 90)
        if not self._is_worker:
            self.url = found[1]
            self.admin = Api(self.url, self.settings["admin_token"])
        return self

    def require_running(self):
        assert self.popen.poll() is None, f"it died by itself: {self.ending()}"

    def ending(self):
        """Say how the process ended, with the last lines of its log."""
        code = self.popen.returncode
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"status {code}"
        last_lines = self.log.read_text(errors="replace").splitlines()[-60:]
        return "\n".join([f"{how}. {self.log} ends:", *last_lines])

    def sql(self, query, *args):
        return sql(self.settings["database_url"], query, *args)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        try:
            return self.popen.wait(20)
        finally:
            self.popen.kill()
