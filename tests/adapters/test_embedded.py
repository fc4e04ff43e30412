import asyncio
import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import asyncpg
import psutil
import pytest
import redis

from app.adapters.embedded import EmbeddedError, backup, embedded_servers, programs, restore

pytestmark = pytest.mark.faults

HOLD_SERVERS = """
import pathlib, sys
from app.adapters.embedded import embedded_servers
with embedded_servers(pathlib.Path(sys.argv[1])) as servers:
    try:
        print(servers.database_url, flush=True)
        sys.stdin.readline()
    except KeyboardInterrupt:
        sys.stdin.readline()
"""
NOTE = "naïve 日本語 🦉"


def query(url, sql):
    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(sql)
        finally:
            await connection.close()

    return asyncio.run(fetch())


def read_note(data_dir):
    with embedded_servers(data_dir) as servers:
        return query(servers.database_url, "SELECT body FROM notes")


def survivors(processes, seconds=10):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


@contextmanager
def application(data_dir):
    """Another process that holds the servers, leading its own group as a shell's job does."""
    with psutil.Popen(
        [sys.executable, "-c", HOLD_SERVERS, data_dir],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
        cwd=Path(__file__).parents[2],
    ) as process:
        yield process, process.stdout.readline().strip()


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """A store with one row, at an awkward path below a folder that is closed to others."""
    home = tmp_path_factory.mktemp("home")
    folder = home / ("""Ana's "données" $HOME, 100% """ + "long" * 30)
    with embedded_servers(folder) as servers:
        query(servers.database_url, f"CREATE TABLE notes AS SELECT '{NOTE}' AS body")
    return folder


@pytest.fixture(scope="module")
def archive(data_dir, tmp_path_factory):
    path = tmp_path_factory.mktemp("backups") / "stopped.dump"
    backup(data_dir, path)
    return path


def test_a_restart_keeps_the_database_and_empties_redis(data_dir):
    with embedded_servers(data_dir) as servers, redis.from_url(servers.redis_url) as queue:
        assert queue.set("job", "1")
    with embedded_servers(data_dir) as servers, redis.from_url(servers.redis_url) as queue:
        assert queue.get("job") is None
        assert query(servers.database_url, "SELECT body FROM notes") == NOTE


def test_the_database_is_durable_private_and_tuned(data_dir, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    expected = {
        "fsync": "on",
        "synchronous_commit": "on",
        "listen_addresses": "",
        "server_encoding": "UTF8",
        "jit": "off",
        "max_connections": "200",
        "default_toast_compression": "lz4",
    }
    with embedded_servers(data_dir) as servers:
        assert {name: query(servers.database_url, f"SHOW {name}") for name in expected} == expected


def test_nothing_is_open_to_other_users(data_dir):
    with embedded_servers(data_dir):
        paths = [data_dir.parent, data_dir, *data_dir.rglob("*")]
        assert [path for path in paths if path.lstat().st_mode & 0o077] == []


def test_leaving_the_block_ends_every_process_even_with_a_client_connected(data_dir):
    before = set(psutil.Process().children(recursive=True))
    with asyncio.Runner() as runner:
        with embedded_servers(data_dir) as servers:
            connection = runner.run(asyncpg.connect(servers.database_url))
            ours = [child for child in psutil.Process().children() if child not in before]
            ours += [child for server in ours for child in server.children()]
        connection.terminate()
    assert len(ours) > 4
    assert survivors(ours, seconds=0) == []


def test_a_second_start_is_refused_and_harms_nothing(data_dir):
    with embedded_servers(data_dir) as servers:
        with pytest.raises(EmbeddedError, match="already using"), embedded_servers(data_dir):
            pass
        assert query(servers.database_url, "SELECT body FROM notes") == NOTE


def test_ctrl_c_reaches_the_application_but_not_the_servers(data_dir):
    with application(data_dir) as (process, url):
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.2)
        assert query(url, "SELECT body FROM notes") == NOTE
    assert process.returncode == 0


def test_the_servers_end_when_the_application_is_killed(data_dir):
    with application(data_dir) as (process, _):
        family = process.children(recursive=True)
        process.kill()
    assert survivors(family) == []
    assert read_note(data_dir) == NOTE


@pytest.mark.skipif(sys.platform != "linux", reason="needs SO_PEERCRED")
def test_a_start_ends_servers_that_lost_their_watchdogs(data_dir):
    with application(data_dir) as (process, _):
        family = process.children(recursive=True)
        for child in process.children():
            if child.cmdline()[0] == "/bin/sh":
                child.kill()
        process.kill()
    assert read_note(data_dir) == NOTE
    assert survivors(family) == []


def test_a_start_recovers_from_a_crash_and_spares_the_new_owner_of_the_pid(data_dir):
    with application(data_dir) as (process, url):
        query(url, "CREATE TABLE last_words AS SELECT 42 AS answer")
        family = [process, *process.children(recursive=True)]
        for halt in (psutil.Process.suspend, psutil.Process.kill):
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    halt(member)
    pid_file = data_dir / "postgres" / "postmaster.pid"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=pid_file.stat().st_uid) as stranger:
        _, rest = pid_file.read_text().split("\n", 1)
        pid_file.write_text(f"{stranger.pid}\n{rest}")
        with embedded_servers(data_dir) as servers:
            assert query(servers.database_url, "SELECT answer FROM last_words") == 42
        assert stranger.poll() is None


def test_a_server_that_cannot_start_is_quoted(data_dir):
    settings = data_dir / "postgres" / "postgresql.auto.conf"
    settings.write_text("work_mem = plenty\n")
    try:
        with pytest.raises(EmbeddedError, match="work_mem"), embedded_servers(data_dir):
            pass
    finally:
        settings.write_text("")


def test_a_file_is_not_a_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EmbeddedError, match="Check the path"), embedded_servers(tmp_path / "file"):
        pass


def test_a_backup_of_a_stopped_store_restores(archive, tmp_path):
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    restore(archive, tmp_path / "new")
    assert read_note(tmp_path / "new") == NOTE


def test_a_backup_of_a_running_store_restores(data_dir, tmp_path):
    with embedded_servers(data_dir) as servers:
        backup(data_dir, tmp_path / "live.dump")
        assert query(servers.database_url, "SELECT body FROM notes") == NOTE
    (tmp_path / "empty").mkdir()
    restore(tmp_path / "live.dump", tmp_path / "empty")
    assert read_note(tmp_path / "empty") == NOTE


def test_nothing_is_overwritten(data_dir, archive):
    with pytest.raises(EmbeddedError, match="not empty"):
        restore(archive, data_dir)
    with pytest.raises(EmbeddedError, match="already exists"):
        backup(data_dir, archive)


def test_a_backup_needs_a_database(tmp_path):
    with pytest.raises(EmbeddedError, match="no Trialbook database"):
        backup(tmp_path / "typo", tmp_path / "out.dump")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("kept", "message"), [(slice(0), "not a Trialbook backup"), (slice(-20), "complete copy")]
)
def test_a_damaged_archive_leaves_nothing(archive, tmp_path, kept, message):
    damaged = tmp_path / "damaged.dump"
    damaged.write_bytes(archive.read_bytes()[kept])
    with pytest.raises(EmbeddedError, match=message):
        restore(damaged, tmp_path / "new")
    assert list(tmp_path.iterdir()) == [damaged]


def test_starts_that_race_share_one_install_and_redo_an_interrupted_one(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(programs.shutil, "which", lambda name: None)
    (tmp_path / "valkey-server-9" / "half-written").mkdir(parents=True)
    with ThreadPoolExecutor() as pool:
        (server,) = set(pool.map(lambda _: programs.find_redis(), range(3)))
    assert b"v=9." in subprocess.check_output([server, "--version"])
    assert capsys.readouterr().err.count("Installing valkey-server") == 1
    assert not (tmp_path / "valkey-server-9" / "half-written").exists()
