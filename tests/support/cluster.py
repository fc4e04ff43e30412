"""Two API processes, two workers, PostgreSQL and Redis, any of which can be killed."""

import socket
from contextlib import ExitStack, suppress

import psutil

from app.adapters.embedded import embedded_servers
from tests.support.api import Api
from tests.support.processes import ADMIN_TOKEN, Process


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Store:
    """One of the private servers of a data folder. The other runs beside it, unused."""

    def __init__(self, folder, names):
        self._folder, self._names, self._stack = folder, names, ExitStack()
        self.start()

    def start(self):
        before = set(psutil.Process().children(recursive=True))
        self.servers = self._stack.enter_context(embedded_servers(self._folder))
        started = set(psutil.Process().children(recursive=True)) - before
        self._roots = []
        for process in started:
            with suppress(psutil.NoSuchProcess):
                self._roots += [process] if process.name().startswith(self._names) else []
        assert self._roots

    def kill(self):
        doomed = set(self._roots)
        for root in self._roots:
            with suppress(psutil.NoSuchProcess):
                doomed.update(root.children(recursive=True))
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.stop()

    def stop(self):
        self._stack.close()


class Part:
    def __init__(self, home, command, settings):
        self._start = lambda: Process(home, *command, **settings)
        self.start()

    def start(self):
        self.process = self._start()

    def kill(self):
        self.process.require_running()
        self.process.kill()

    def stop(self):
        self.process.require_running()
        assert self.process.stop() == 0, f"it did not stop cleanly: {self.process.ending()}"


class Cluster:
    def __init__(self, home, stack, **settings):
        def keep(member):
            stack.callback(member.stop)
            return member

        self.home = home
        self.postgres = keep(Store(home / "postgres", "postgres"))
        self.redis = keep(Store(home / "redis", ("redis", "valkey")))
        self.database_url = self.postgres.servers.database_url
        settings |= {"database_url": self.database_url, "redis_url": self.redis.servers.redis_url}
        ports = [free_port(), free_port()]
        commands = [*(("api", "--port", port) for port in ports), ("worker",), ("worker",)]
        self.parts = [keep(Part(home, command, settings)) for command in commands]
        self.apis = [Api(f"http://127.0.0.1:{port}", ADMIN_TOKEN) for port in ports]
        self.ready()

    def ready(self):
        for part in self.parts:
            part.process.ready()

    def require_running(self):
        for part in self.parts:
            part.process.require_running()
