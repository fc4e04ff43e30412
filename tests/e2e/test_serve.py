"""`trialbook serve` and its parts, as an operator runs them."""

import json
import re
import signal
import stat
import subprocess

import psutil
import pytest

from tests.support.api import Api, Project, cases
from tests.support.processes import eventually

pytestmark = pytest.mark.faults


def descendants(process):
    return psutil.Process(process.popen.pid).children(recursive=True)


def none_left(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def test_the_private_store_lives_through_interrupts_and_kills(start, tmp_path):
    serve = ("serve", "--demo", "--data-dir", tmp_path / "store")
    first = start(*serve, admin_token=None).ready()
    output = first.log.read_text()
    assert re.search(r"replies-in-german\W+1\.000\W+0\.333", output)
    curl = re.search("^ *(curl .*)$", output, re.MULTILINE)[1]
    matrix = json.loads(subprocess.run(curl, shell=True, capture_output=True, check=True).stdout)
    older, newer = (column["summary"] for column in matrix["columns"])
    assert (older["counts"]["execution_failed"], newer["complete"]) == (1, True)
    assert older["score"] < newer["score"]
    token_file = tmp_path / "store" / "admin-token"
    assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
    assert token_file.read_text().strip() not in output

    second = start(*serve, admin_token=None)
    assert second.popen.wait() == 2
    assert "already" in second.log.read_text()

    def stop(process, number):
        children = descendants(process)
        process.popen.send_signal(number)
        return process.popen.wait(), children

    code, children = stop(first, signal.SIGINT)
    assert (code, none_left(children)) == (0, True)
    killed = start(*serve, admin_token=None).ready()
    run = Project(Api(killed.url, token_file.read_text().strip())).version(cases(1)).run(["yes"])
    _, orphans = stop(killed, signal.SIGKILL)

    bereft = start(*serve, admin_token=None).ready()
    children = descendants(bereft)
    direct = psutil.Process(bereft.popen.pid).children()
    next(child for child in direct if child.name() == "postgres").kill()
    assert bereft.popen.wait(30) == 2
    assert "trialbook: postgres has stopped." in bereft.log.read_text()
    orphans += children

    last = start(*serve, admin_token=None).ready()
    api = Api(last.url, token_file.read_text().strip())
    assert api.get(f"/v1/runs/{run['id']}") == run
    assert len(api.all(f"/v1/benchmark-versions/{matrix['version_id']}/runs")) == 2
    code, children = stop(last, signal.SIGTERM)
    assert (code, none_left(children)) == (0, True)
    eventually(lambda: none_left(orphans))


def test_serve_restarts_its_own_valkey(start, tmp_path):
    server = start("serve", "--data-dir", tmp_path / "store").ready()
    version = Project(server.admin).version(cases(1))
    for _ in range(2):
        children = psutil.Process(server.popen.pid).children()
        next(child for child in children if child.name().startswith(("valkey", "redis"))).kill()
        assert version.run(["yes"])["summary"]["score"] == 1
    assert server.log.read_text().count("redis restarted") == 2
    children = descendants(server)
    assert (server.stop(), none_left(children)) == (0, True)


def test_the_api_and_a_worker_run_apart(start, new_store):
    store = new_store()
    api = start("api", **store).ready().admin
    trial = Project(api).version(cases(1)).submit(["yes"], complete=True)["trial"]
    assert api.get(f"/v1/trials/{trial['id']}", wait=0.7)["evaluation"]["state"] == "queued"
    start("worker", **store)
    assert api.wait(trial["id"])["evaluation"]["state"] == "completed"


def test_a_bad_setting_is_named_without_its_value(start):
    process = start("serve", providers={"local": {"kind": "other", "api_key": "sk-private"}})
    assert process.popen.wait() == 2
    assert process.log.read_text().startswith("trialbook: TRIALBOOK_PROVIDERS local.kind:")
    assert "sk-private" not in process.log.read_text()
