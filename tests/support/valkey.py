"""A Valkey or Redis of a test's own, on loopback."""

import socket
import subprocess
from contextlib import suppress

from app.adapters.embedded.programs import find_redis
from tests.support.cluster import free_port
from tests.support.processes import eventually


class Valkey:
    def __init__(self, folder, *options, tls=False):
        self.port, self._folder = free_port(), folder
        ports = ("--port", 0, "--tls-port", self.port) if tls else ("--port", self.port)
        self._options = ["--bind", "127.0.0.1", "--save", "", *ports, *options]
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        command = [find_redis(), *map(str, self._options)]
        self.popen = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        eventually(self._listens)
        return self

    def _listens(self):
        assert self.popen.poll() is None, "it did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def kill(self, *_):
        self.popen.kill()
        self.popen.wait()

    __enter__, __exit__ = start, kill
