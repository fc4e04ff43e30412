"""`trialbook doctor` on servers that are well, broken, stopped or silent."""

import json
import re
import signal
import socket
import time

import pytest
from redis import Redis

from app.adapters.embedded import programs
from tests.support.api import Project, cases
from tests.support.cli import Cli
from tests.support.cluster import free_port
from tests.support.data import ROOT
from tests.support.harnesses import needs_sandbox
from tests.support.identity_provider import CLIENT, identity_provider
from tests.support.processes import environment, new_database, sql
from tests.support.provider import API_KEY, FakeProvider, error, verdict
from tests.support.valkey import Valkey

PARTS = {"database", "queue", "worker", "sandbox", "providers", "sign-in"}
SECRET = "correct-horse-battery"
ACL = re.search(r"ACL SETUSER trialbook (.*)", (ROOT / "docs" / "jobs.md").read_text())[1].split()


@pytest.fixture
def doctor(tmp_path):
    """Tries only `parts`. It gives each subject's status and message, as one text."""

    def run(parts, *options, code, **settings):
        cli = Cli(tmp_path)
        cli.env = environment(tmp_path, **settings)
        skips = [f"--skip={part}" for part in PARTS.difference(parts.split())]
        run.done = done = cli.within("doctor", "--json", *skips, *options, code=code)
        assert not re.search(f"{API_KEY}|horse", done.stdout + done.stderr)
        found = json.loads(done.stdout)
        return {each["subject"]: f"{each['status']}: {each['message']}" for each in found}

    return run


@pytest.fixture(scope="module")
def valkey(tmp_path_factory):
    with Valkey(tmp_path_factory.mktemp("valkey")) as running:
        yield running


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_a_served_deployment_is_well_and_its_newest_judge_is_tried(doctor, server, provider):
    old, new = provider.model(), provider.model()
    for model in (old, new):
        judge = model.settings("narrow", max_tokens=77)
        Project(server.admin).version(cases(1), [{"key": "r"}], judge=judge)
    settings = server.settings | {"providers": {"narrow": provider.settings()}}
    found = doctor("database queue worker providers", code=0, **settings)
    assert all(
        found[s].startswith("ok") for s in ("database", "queue", "worker", "provider narrow")
    )
    assert (old.calls, [call.body["max_tokens"] for call in new.calls]) == ([], [77])
    assert f"one short call to narrow/{new.name}" in doctor.done.stderr

    found = doctor("providers database", code=0, **settings | {"providers": None})
    assert re.match("note: Versions name .*narrow", found["providers"])


def test_an_empty_database_is_left_empty(doctor, servers):
    url = new_database(servers.database_url)
    found = doctor("database", code=1, database_url=url, redis_url=servers.redis_url)
    assert "trialbook migrate" in found["database"]
    assert sql(url, "SELECT FROM pg_tables WHERE schemaname = 'public'") == []


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("ALTER DATABASE {name} SET default_transaction_read_only = on", "read-only"),
        ("UPDATE alembic_version SET version_num = '9999'", "Upgrade Trialbook"),
        ("UPDATE alembic_version SET version_num = '0001'", "trialbook migrate"),
        ("ALTER DATABASE {name} SET role = pg_read_all_data", "cannot be written"),
    ],
)
def test_a_database_that_cannot_serve_is_a_fault(doctor, new_store, statement, said):
    store = new_store()
    ((name,),) = sql(store["database_url"], "SELECT current_database()")
    sql(store["database_url"], statement.format(name=name))
    assert said in doctor("database", code=1, **store)["database"]


def test_servers_that_are_away_are_faults_and_no_worker_is_looked_for(doctor):
    place = f"user:{SECRET}@127.0.0.1:{free_port()}"
    urls = {"database_url": f"postgresql://{place}/db", "redis_url": f"redis://{place}"}
    found = doctor("database queue worker", code=1, **urls)
    assert "Check that PostgreSQL is running" in found["database"]
    assert found["queue"].startswith("fault: Redis cannot be reached")
    assert found["worker"].startswith("untried")


def test_a_password_that_breaks_its_url_is_not_shown(doctor):
    place = "user:horse/battery@127.0.0.1"
    urls = {"database_url": f"postgresql://{place}/db", "redis_url": f"redis://{place}"}
    found = doctor("database queue", code=1, **urls)
    assert all("percent-encode" in message for message in found.values())


def test_hosts_that_hang_take_no_longer_than_the_timeout(doctor, silent_port):
    place, began = f"127.0.0.1:{silent_port}", time.monotonic()
    found = doctor(
        *("database queue providers", "--timeout=1", "--model=slow/any"),
        code=1,
        database_url=f"postgresql://{place}/db?connect_timeout=0",
        redis_url=f"redis://{place}",
        providers={"slow": {"kind": "openai", "base_url": f"http://{place}", "timeout": 600}},
    )
    assert time.monotonic() - began < 30
    assert [" in 1 s" in message for message in found.values()] == [True] * 3


def test_each_command_that_the_acl_lacks_is_named(doctor, new_store, valkey):
    def queue_of(rules, code, password=SECRET):
        redis.execute_command("ACL", "SETUSER", "trialbook", "reset", *rules, f">{SECRET}")
        url = valkey.url.replace("//", f"//trialbook:{password}@") + "/1"
        return doctor("queue", code=code, **store | {"redis_url": url})["queue"]

    store = new_store()
    with Redis.from_url(valkey.url, db=1) as redis:
        assert queue_of(ACL, 0).startswith("ok")
        assert redis.keys() == []
        needed = {rule for rule in ACL if rule.startswith("+")} - {"+ping", "+select"}
        said = queue_of([rule for rule in ACL if rule not in needed - {"+get"}], 1)
        assert {f"+{name.lower()}" for name in re.findall("[A-Z]{3,}", said)} - {"+acl"} == (
            needed - {"+get"}
        )
        assert "PSETEX" in queue_of([rule for rule in ACL if rule != "~arq:*"], 1)
        assert "ACL" in queue_of([rule for rule in ACL if rule != "+select"], 1)
        assert "password" in queue_of(ACL, 1, password="wrong-horse")
        redis.config_set("maxmemory", 1)
        assert "out of memory" in queue_of(ACL, 1)
        redis.config_set("maxmemory", 0)


def test_private_servers_are_tried_while_they_run_and_never_started(doctor, start, tmp_path):
    folder = tmp_path / "a folder"
    examine = lambda code, *more: doctor(  # noqa: E731
        "database queue worker", "--data-dir", folder, *more, code=code
    )
    assert "not running" in examine(0)["database"]
    assert not folder.exists()

    serving = start("serve", "--data-dir", folder).ready()
    assert [message[:2] for message in examine(0).values()] == ["ok"] * 3
    # What a frozen or killed worker has left in Redis must not pass for a sign of life.
    serving.popen.send_signal(signal.SIGSTOP)
    try:
        assert "Start `trialbook worker`" in examine(1, "--timeout=4")["worker"]
    finally:
        serving.popen.send_signal(signal.SIGCONT)
    serving.stop()

    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    assert "not running" in examine(0)["database"]
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    (folder / "postgres" / "PG_VERSION").unlink()
    assert "restore a backup" in examine(1)["database"]


def test_missing_programs_are_named_and_not_downloaded(doctor, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_major_version", lambda program: 0)
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path / "cache")
    assert "download postgresql 17 and valkey-server 9" in doctor("database", code=0)["database"]
    assert not (tmp_path / "cache").exists()


def test_a_data_folder_that_is_a_file_is_a_fault(doctor):
    assert "--data-dir" in doctor("database", "--data-dir", __file__, code=1)["database"]


@pytest.mark.parametrize(
    ("answer", "code", "said"),
    [
        (lambda call: verdict(), 0, "ok: "),
        (lambda call: verdict(False), 0, "note: .* wrong verdict"),
        (lambda call: f"Yes. {API_KEY}", 1, "not with a verdict.*structured_output"),
        (lambda call: call.reply("{", reason="length"), 1, "max_tokens"),
        (lambda call: error(401, message=f"Bad key {API_KEY}"), 1, "Correct its `api_key`"),
        (lambda call: error(400, message="API key not valid."), 1, "Correct its `api_key`"),
        (lambda call: error(404, message="No such model."), 1, "base_url and that it serves"),
        (lambda call: error(400, message="response_format?"), 1, "structured_output"),
        (lambda call: error(429, code="insufficient_quota"), 1, "billing"),
        (lambda call: error(429, message="Slow down."), 1, "rate limited"),
        (lambda call: error(503, message=f"Loading {API_KEY}"), 1, "503: Loading"),
    ],
)
def test_a_provider_is_called_once_and_its_fault_explained(doctor, provider, answer, code, said):
    model = provider.model(answer)
    providers = {"p": provider.settings()}
    found = doctor("providers", f"--model=p/{model.name}", code=code, providers=providers)
    assert re.search(said, found["provider p"])
    assert len(model.calls) == 1


def test_a_providers_only_model_is_tried_and_none_is_guessed_among_several(doctor):
    provider, kinds = FakeProvider(), ("openai", "anthropic", "ollama")
    only, providers = provider.model(), {kind: provider.settings(kind=kind) for kind in kinds}
    found = doctor("providers", code=0, providers=providers)
    assert [message.split()[:2] for message in found.values()] == [["ok:", only.name]] * 3

    other = provider.model()
    found = doctor("providers", code=3, providers=providers)
    assert f"untried: It offers {only.name}, {other.name}. Name one" in found["provider ollama"]
    assert (len(only.calls), other.calls) == (3, [])

    providers = {
        "key": provider.settings(api_key=SECRET),
        "away": provider.settings(base_url=f"http://127.0.0.1:{free_port()}/?key={SECRET}"),
        "unlisted": provider.settings(base_url=f"{provider.url}/elsewhere"),
    }
    found = doctor("providers", code=1, providers=providers)
    assert "Correct its `api_key`" in found["provider key"]
    assert "cannot be reached" in found["provider away"]
    assert found["provider unlisted"].startswith("untried")


@pytest.mark.workflows
def test_the_sign_in_provider_is_tried_if_there_is_one(doctor, provider, silent_port, tmp_path):
    def tried(code, *options, **changes):
        oidc = CLIENT | {"issuer": company.issuer, "console_url": console} | changes
        return doctor("sign-in", *options, code=code, oidc=oidc)["sign-in"]

    assert doctor("sign-in", code=0) == {}
    console = f"http://127.0.0.1:{free_port()}"
    with identity_provider(tmp_path, [console]) as company:
        assert re.match(f"ok: .*{console}/console/sign-in/callback", tried(0))
        assert "CLIENT_SECRET" in tried(1, client_secret=SECRET)
        assert f"calls itself {company.issuer!r}" in tried(1, issuer=f"{company.issuer}/")
    assert "answered 404" in tried(1, issuer=provider.url)
    assert "cannot be reached" in tried(1, issuer=console)
    assert "in 1 s" in tried(1, "--timeout=1", issuer=f"http://127.0.0.1:{silent_port}")


def test_bad_settings_are_a_fault_and_a_bad_option_is_refused(doctor, tmp_path):
    providers = {"p": {"kind": "openai", "api_key": SECRET, "timeout": SECRET}}
    assert "p.timeout" in doctor("providers", code=1, providers=providers)["settings"]
    assert ".." not in doctor("providers", code=1, providers="{")["settings"]
    half = doctor("database", code=1, database_url=f"postgresql://u:{SECRET}@127.0.0.1/db")
    assert "Set TRIALBOOK_REDIS_URL" in half["settings"]
    assert "names no provider" in Cli(tmp_path).refused("doctor", "--model=absent/m")


@needs_sandbox
@pytest.mark.sandbox
def test_the_sandbox_is_started_or_its_lack_explained(tmp_path):
    cli, only = Cli(tmp_path), [f"--skip={part}" for part in PARTS - {"sandbox"}]
    assert cli("doctor", *only).stdout == "ok       sandbox  One starts on this machine.\n"
    cli.env["TRIALBOOK_SANDBOX_PROGRAM"] = "absent-program"
    done = cli("doctor", *only, code=1)
    assert re.match("fault +sandbox .*bubblewrap.*--skip sandbox", done.stdout)
    assert done.stderr == "Found 1 fault.\n"
