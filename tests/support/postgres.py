"""A PostgreSQL server as a host would run one, with TLS and passwords, and PgBouncer before it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from app.adapters.embedded.accounts import running_as, setup_account
from app.adapters.embedded.programs import find_postgres
from tests.support.api import new_key
from tests.support.cluster import free_port
from tests.support.processes import eventually, sql

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "correct-horse"


class HostedPostgres:
    """It listens on loopback, and its certificate is its own authority and names `localhost`."""

    def __init__(self, folder):
        self.folder, self.port, self.certificate = folder, free_port(), folder / "server.crt"
        self._programs, self._account = find_postgres(14, 99), running_as(setup_account())
        self._account["env"]["PATH"] = os.environ["PATH"]
        if "user" in self._account:
            os.chown(folder, self._account["user"], -1)
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        self._run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"),
            *("-addext", "subjectAltName=DNS:localhost", "-keyout", "server.key"),
            *("-out", self.certificate),
        )
        self._run(
            *(self._programs / "initdb", "-D", "data", "-U", "owner", "--pwfile", "password"),
            *("--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"),
        )
        with (folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\nfsync = off\n"
                f"unix_socket_directories = ''\nssl = on\nssl_key_file = '{folder}/server.key'\n"
                f"ssl_cert_file = '{self.certificate}'\n"
            )
        self.control("start")

    def _run(self, *command):
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._account)

    def control(self, action):
        self._run(self._programs / "pg_ctl", "-D", "data", "-l", "log", action)

    def restart_as_standby(self):
        self._run("touch", "data/standby.signal")
        self.control("restart")

    def url(self, database="postgres", host="localhost", port=None):
        return f"postgresql://owner:{PASSWORD}@{host}:{port or self.port}/{database}"

    def new_database(self):
        sql(self.url(), f"CREATE DATABASE {(name := f'test_{new_key()}')}")
        return name

    @contextmanager
    def pgbouncer(self, mode):
        """Yield its port. In transaction mode, all clients take turns on three connections."""
        port = free_port()
        files = {
            "users.txt": f'"owner" "{PASSWORD}"\n',
            "pgbouncer.ini": (
                f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
                f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
                f"auth_type = scram-sha-256\nauth_file = users.txt\npool_mode = {mode}\n"
                f"default_pool_size = {3 if mode == 'transaction' else 20}\n"
                "admin_users = owner\nserver_round_robin = 1\nlogfile = pgbouncer.log\n"
            ),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o644)
        command = [PGBOUNCER, "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self.folder, **self._account) as process:

            def answers():
                assert process.poll() is None
                with suppress(OSError):
                    return sql(self.url(port=port), "SELECT 1")

            try:
                eventually(answers)
                yield port
            finally:
                process.kill()


@contextmanager
def hosted_postgres():
    # Another account runs it when we are root, and could not enter pytest's own folders.
    with tempfile.TemporaryDirectory() as folder:
        server = HostedPostgres(Path(folder))
        try:
            yield server
        finally:
            server.control("stop")
