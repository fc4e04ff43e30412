"""One POST, to a server of the test's own on loopback."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network

from app.adapters import receivers
from tests.support.receiver import LOOPBACK, Receiver


def post(url, networks=LOOPBACK):
    return asyncio.run(receivers.post(url, {}, b"{}", [ip_network(n) for n in networks]))


def test_the_address_behind_a_name_is_checked_before_connecting():
    receiver = Receiver()
    named = receiver.url.replace("127.0.0.1", "localhost")
    for url in (receiver.url, named):
        assert "TRIALBOOK_WEBHOOK_NETWORKS" in post(url, []).error
    assert not receiver.requests
    assert post(named) == (204, None, None)


def test_neither_a_redirect_nor_a_proxy_is_followed(monkeypatch):
    other = Receiver()
    receiver = Receiver(307, {"location": other.url})
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    assert "Redirects are not followed" in post(receiver.url + "?sig=a%2Fb%7E").error
    assert receiver.requests[0].path.endswith("/?sig=a%2Fb%7E")
    assert not other.requests


def test_the_answer_is_bounded_in_time_and_size(monkeypatch):
    assert post(Receiver(200, {"content-length": str(2**40)}).url).status == 200
    assert "not valid HTTP" in post(Receiver(200, {"x-long": "x" * 100_000}).url).error
    monkeypatch.setattr(receivers, "TIMEOUT_SECONDS", 0.2)
    (silent := Receiver()).may_answer.clear()
    assert post(silent.url) == (None, "The receiver gave no answer in 0.2 s.", None)
    silent.may_answer.set()


def test_a_name_that_is_slow_to_resolve_holds_up_no_other(monkeypatch):
    receiver, release, look_up = Receiver(), threading.Event(), socket.getaddrinfo

    def stall(host, *rest):
        if host != "stalled.localhost":
            return look_up(host, *rest)
        release.wait(10)
        raise socket.gaierror

    def send(host):
        url = receiver.url.replace("127.0.0.1", host)
        return asyncio.create_task(receivers.post(url, {}, b"{}", [*map(ip_network, LOOPBACK)]))

    async def scenario():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        stalled = [send("stalled.localhost") for _ in range(3)]
        assert (await send("localhost")).status == 204
        assert not any(task.done() for task in stalled)
        release.set()
        assert "could not be resolved" in (await asyncio.gather(*stalled))[0].error

    monkeypatch.setattr(socket, "getaddrinfo", stall)
    asyncio.run(scenario())
