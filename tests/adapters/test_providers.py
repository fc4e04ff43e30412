"""Addresses, headers, secrets and connections. Makers' hosts are only ever named, not called."""

import asyncio
import json
import socket
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from app.adapters.providers.client import ProviderClient
from app.domain.models.providers import (
    Blocked,
    CallFailed,
    Chat,
    Message,
    ProviderSettings,
    Receipt,
    Throttled,
    Unreachable,
)
from app.settings import Settings
from tests.support.provider import error

CHAT = Chat("p", "m", [Message("user", "Hello.")], max_tokens=5)
AZURE = "https://shop.openai.azure.com/openai"


async def complete(settings, chat=CHAT, receipt=None):
    client = ProviderClient(ProviderSettings(**settings))
    try:
        return await client.complete(chat, receipt or Receipt())
    finally:
        await client.close()


def call(settings, model):
    return asyncio.run(complete(settings, replace(CHAT, model=model.name)))


def built(**settings):
    return ProviderClient(ProviderSettings(**settings, api_key="k")).request(CHAT)


@pytest.mark.parametrize(
    ("base_url", "header", "limit_field"),
    [
        ("https://api.openai.com/v1", "authorization", "max_completion_tokens"),
        ("https://eu.api.openai.com/v1", "authorization", "max_completion_tokens"),
        ("https://notapi.openai.com/v1", "authorization", "max_tokens"),
        (f"{AZURE}/v1", "api-key", "max_completion_tokens"),
    ],
)
def test_the_host_decides_the_keys_header_and_the_limits_name(base_url, header, limit_field):
    request = built(kind="openai", base_url=base_url)
    assert request.url == f"{base_url}/chat/completions"
    assert request.headers.keys() & {"authorization", "api-key"} == {header}
    assert json.loads(request.content)[limit_field] == 5


@pytest.mark.parametrize(
    ("kind", "base_url", "url"),
    [
        ("openai", f"{AZURE}/deployments/d/?v=1", f"{AZURE}/deployments/d/chat/completions?v=1"),
        ("openai", f"{AZURE}/chat/completions?v=1", f"{AZURE}/chat/completions?v=1"),
        ("anthropic", "http://gate/a%2Fb/v1?team=a", "http://gate/a%2Fb/v1/messages?team=a"),
        ("anthropic", None, "https://api.anthropic.com/v1/messages"),
        ("ollama", None, "http://127.0.0.1:11434/api/chat"),
        ("ollama", "http://gpu:8000/v1", "http://gpu:8000/api/chat"),
        ("openai", "http://gpu:11434/v1", "http://gpu:11434/api/chat"),
    ],
)
def test_the_path_goes_before_any_query_string(kind, base_url, url):
    assert str(built(kind=kind, base_url=base_url).url) == url


def test_an_azure_deployment_gets_its_version_and_key(provider):
    model, root = provider.model(lambda _: "Hi."), provider.url.removesuffix("/v1")
    base_url = f"{root}/openai/deployments/judge?api-version=2024-10-21"
    assert call(provider.settings(base_url=base_url, api_key="k"), model) == "Hi."
    (sent,) = model.calls
    assert (sent.url.query["api-version"], sent.headers["api-key"]) == ("2024-10-21", "k")


@pytest.mark.parametrize("kind", ["openai", "anthropic", "ollama"])
def test_a_gateway_gets_its_headers_and_a_user_agent(provider, kind):
    model = provider.model()
    call(provider.settings(kind=kind, headers={"X-Team": "qa", "Authorization": "Own 1"}), model)
    headers = model.calls[0].headers
    assert (headers["x-team"], headers.getall("authorization")) == ("qa", ["Own 1"])
    assert headers["user-agent"].startswith("trialbook/")


@pytest.mark.parametrize("status", [200, 400, 500])
def test_no_secret_comes_back_in_an_error(provider, status):
    headers = {"X-Team": "blue", "Helicone-Auth": "Bearer gate/0123456789", "X-Note": 'say "so"'}
    settings = provider.settings(base_url=f"{provider.url}?code=s3cret", headers=headers)
    secrets = ["blue", "gate/0123456789", 'say "so"', "s3cret", settings["api_key"]]
    with pytest.raises(CallFailed) as failure:
        call(settings, provider.model(lambda _: error(status, message=", ".join(secrets))))
    assert str(failure.value).endswith(", ".join(["[key]"] * 5) + ".")


def test_a_reply_keeps_the_words_of_a_header_that_is_no_credential(provider):
    headers = {"X-Title": "Support assistant", "X-Api-Token": "gate-0123456789"}
    model = provider.model(lambda _: "Support assistant, gate-0123456789")
    assert call(provider.settings(headers=headers), model) == "Support assistant, [key]"


@pytest.mark.parametrize("headers", [{"X-Team": "s3cret\r\nX: y"}, {"X Team": "s3cret"}])
def test_a_bad_header_is_refused_without_its_value(headers):
    with pytest.raises(ValidationError) as refusal:
        Settings(providers={"p": {"kind": "openai", "headers": headers}})
    assert "headers" in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_a_date_to_retry_after_is_read_by_the_providers_clock(provider):
    dates = {
        "Date": "Mon, 01 Jan 2001 00:00:00 GMT",
        "Retry-After": "Mon, 01 Jan 2001 00:00:07 GMT",
    }
    with pytest.raises(Throttled) as fault:
        call(provider.settings(), provider.model(lambda _: error(429, dates)))
    assert fault.value.retry_after == 7


def self_signed(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "server.pem").write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context


@pytest.fixture
def unsent(monkeypatch):
    """The fault of a call through a listener on loopback that gives every request one status."""
    for name in ("no_proxy", "https_proxy", "http_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    async def run(status, tls, proxy):
        async def refuse(request):
            return web.Response(status=status)

        runner, receipt = web.ServerRunner(web.Server(refuse)), Receipt()
        await runner.setup()
        with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            await web.SockSite(runner, listener, ssl_context=tls).start()
            ports = {"open": listener.getsockname()[1], "closed": closed.getsockname()[1]}
            if proxy:
                monkeypatch.setenv("https_proxy", f"http://me:s3cret@127.0.0.1:{ports[proxy]}")
            settings = {"kind": "openai", "base_url": f"https://127.0.0.1:{ports['open']}/v1"}
            with pytest.raises((Blocked, Unreachable)) as fault:
                await complete(settings, receipt=receipt)
            await runner.cleanup()
        assert (receipt.spending.calls, receipt.is_final) == (0, True)
        assert "s3cret" not in str(fault.value)
        return fault.value

    return lambda status=500, tls=None, proxy=None: asyncio.run(run(status, tls, proxy))


def test_a_certificate_fault_says_so(unsent, tmp_path):
    assert unsent(tls=self_signed(tmp_path)).stop_reason.code == "provider_certificate"
    assert "TLS" in str(unsent())


def test_a_proxy_fault_says_so(unsent):
    assert unsent(407, proxy="open").stop_reason.code == "proxy_refused"
    assert "The proxy cannot reach" in str(unsent(502, proxy="open"))
    assert "The proxy for provider 'p' cannot be reached" in str(unsent(proxy="closed"))
