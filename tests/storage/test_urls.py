"""Database URLs as hosts hand them out, against a server with TLS and passwords."""

import asyncio
import socket

import pytest
import sqlalchemy as sa

from app.storage.database import Database
from app.storage.migrate import MigrationError, migrate
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.faults

ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


def ask(url, query):
    async def run():
        database = Database(url, 1)
        try:
            async with database.transaction() as db:
                return await db.scalar(sa.text(query))
        finally:
            await database.close()

    return asyncio.run(run())


def refusal(url):
    with pytest.raises(MigrationError) as raised:
        asyncio.run(migrate(url))
    assert PASSWORD not in str(raised.value)
    return str(raised.value)


@pytest.fixture
def trusted(hosted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.certificate))


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+asyncpg"])
def test_the_command_takes_each_scheme(hosted, start, scheme):
    url = hosted.url(hosted.new_database()).replace("postgresql", scheme) + "?ssl=require"
    process = start("migrate", database_url=url)
    assert process.popen.wait() == 0, process.log.read_text()


@pytest.mark.parametrize(
    ("query", "encrypted"),
    [
        ("ssl=require", True),
        ("ssl=true", True),
        ("ssl=false", False),
        ("sslmode=disable&channel_binding=prefer", False),
        ("sslmode=require&connect_timeout=5&pgbouncer=true", True),
        ("sslmode=require&channel_binding=require", True),
        ("sslrootcert=system", True),
        ("sslmode=verify-full&sslrootcert=system&connect_timeout=0", True),
        ("gssencmode=disable&keepalives=1&keepalives_idle=30", True),
    ],
)
def test_parameters_that_connect(hosted, trusted, query, encrypted):
    assert ask(f"{hosted.url()}?{query}", ENCRYPTED) is encrypted


def test_settings_reach_the_server(hosted):
    url = f"{hosted.url()}?application_name=my%20app&options=-c%20work_mem%3D7MB"
    assert ask(url, "SHOW application_name") == "my app"
    assert ask(url, "SHOW work_mem") == "7MB"


VERIFYING = ["sslrootcert=system", "sslmode=require&channel_binding=require"]


@pytest.mark.parametrize("query", VERIFYING)
def test_a_certificate_of_an_unknown_authority_is_refused(hosted, query):
    assert "certificate was refused" in refusal(f"{hosted.url()}?{query}")


@pytest.mark.parametrize("query", VERIFYING)
def test_a_certificate_for_another_host_is_refused(hosted, trusted, query):
    assert "mismatch" in refusal(f"{hosted.url(host='127.0.0.1')}?{query}")


def test_channel_binding_trusts_a_named_authority(hosted):
    url = f"{hosted.url()}?channel_binding=require&sslrootcert={hosted.certificate}"
    assert ask(url, ENCRYPTED)


def test_libpq_s_variables_count_too(hosted, monkeypatch):
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    assert "certificate was refused" in refusal(hosted.url())


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("sslmode=require&sslrootcert=system", "verify-full"),
        ("sslmode=disable&channel_binding=require", "needs TLS"),
        ("channel_binding=yes", "channel_binding"),
        ("ssl=require&sslmode=disable", "disagree"),
        ("ssl=maybe", "sslmode"),
        ("sslmode=verify-full&sslrootcert=/no/such.crt", "/no/such.crt"),
        ("gssencmode=require", "gssencmode"),
        ("require_auth=scram-sha-256", "require_auth"),
        ("connect_timeout=soon", "connect_timeout"),
        ("sslmod=require", "sslmod"),
        ("sslmode", "name=value"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(hosted, query, named):
    assert named in refusal(f"{hosted.url()}?{query}")


@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_was_not_escaped_is_not_quoted(hosted, mark):
    assert "percent-encode" in refusal(f"postgresql://localhost:{PASSWORD}{mark}1@localhost/db")


def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://owner@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=1"
        assert "connect_timeout" in refusal(url)
