"""Reservations and provider shares, between processes and while the clock is changed."""

import asyncio
import threading
import time
from contextlib import suppress

import pytest

from app.domain.models.providers import Blocked
from app.storage.models import budgets
from tests.support.goals import held_until
from tests.support.metering import chat, gateway, install_settable_clock, set_clock
from tests.support.processes import eventually, sql
from tests.support.provider import error

pytestmark = pytest.mark.faults


@pytest.fixture
def url(new_store):
    """Of a database with a Project `p`, and a clock that can be set."""
    url = new_store()["database_url"]
    sql(url, "INSERT INTO projects (key, name, author) VALUES ('p', 'P', 'admin')")
    install_settable_clock(url)
    return url


def limit(url, calls):
    sql(url, "DELETE FROM budgets")
    sql(url, "INSERT INTO budgets VALUES ('p', $1)", f'{{"calls": {calls}}}')


def calls_by_month(url):
    return [row[0] for row in sql(url, "SELECT calls FROM model_usage ORDER BY month")]


async def ask(opened, model, count=1, at_once=1):
    """How many of each caller's `count` calls were answered before the budget ran out."""

    async def one_by_one(meter):
        answered = 0
        with suppress(Blocked):
            while answered < count:
                await meter.ask(chat(model), str)
                answered += 1
        return answered

    async with opened.meter("p") as meter:
        return sum(await asyncio.gather(*(one_by_one(meter) for _ in range(at_once))))


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def test_a_block_that_one_process_holds_does_not_stop_another(url, provider):
    release = threading.Event()
    slow, quick = provider.model(held_until(release, lambda _: "a")), provider.model()
    limit(url, 40)

    async def run():
        settings = provider.settings(concurrency=32)
        async with gateway(url, settings) as idle, gateway(url, settings) as busy:
            held = asyncio.create_task(ask(idle, slow, at_once=8))
            await until(lambda: slow.in_flight == 8)
            assert await ask(busy, quick, 100, at_once=4) == 32
            release.set()
            assert await held == 8

    asyncio.run(run())
    assert (calls_by_month(url), sql(url, "SELECT FROM budget_reservations")) == ([40], [])


def test_calls_wait_for_few_queries(url, provider, monkeypatch):
    reserve, writes, model = budgets.reserve, [], provider.model()
    monkeypatch.setattr(budgets, "reserve", lambda *given: writes.append(1) or reserve(*given))
    limit(url, 100_000)

    async def run():
        async with gateway(url, provider.settings()) as opened:
            assert await ask(opened, model, 100, at_once=16) == 1600

    began = time.monotonic()
    asyncio.run(run())
    # Apart from the four renewals a second, which no call waits for.
    assert len(writes) - 4 * (time.monotonic() - began) < 1600 / 16
    assert calls_by_month(url) == [1600]


def test_a_budget_that_is_lowered_takes_back_the_block(url, provider):
    release = threading.Event()
    model = provider.model(held_until(release, lambda _: "a"))
    limit(url, 1000)
    reserved = "SELECT FROM budget_reservations WHERE reserved_calls = 0 AND calls = 4"

    async def run():
        async with gateway(url, provider.settings()) as opened:
            asking = asyncio.create_task(ask(opened, model, 100, at_once=4))
            await until(lambda: model.in_flight == 4)
            await asyncio.to_thread(limit, url, 2)
            await until(lambda: sql(url, reserved))
            release.set()
            assert await asking == 4

    asyncio.run(run())


def test_a_new_month_has_its_own_budget(url, provider):
    release = threading.Event()
    model = provider.model(held_until(release, lambda _: "a", from_call=7))
    limit(url, 10)

    async def run():
        async with gateway(url, provider.settings()) as opened:
            asking = asyncio.create_task(ask(opened, model, 100, at_once=2))
            await until(lambda: len(model.calls) == 8)
            await asyncio.to_thread(set_clock, url, "1 month")
            await until(lambda: calls_by_month(url))
            release.set()
            assert await asking == 18

    asyncio.run(run())
    assert calls_by_month(url) == [8, 10]


@pytest.mark.parametrize("shift", ["-1 hour", "1 hour"])
def test_a_dead_processs_share_and_pause_lapse_whatever_the_clock_says(url, provider, shift):
    sql(url, "INSERT INTO provider_shares VALUES ('local', 'dead', 16, 3600, 1)")
    set_clock(url, shift)

    async def run():
        async with gateway(url, provider.settings()) as opened, asyncio.timeout(60):
            return await ask(opened, provider.model())

    assert asyncio.run(run()) == 1
    assert sql(url, "SELECT FROM provider_shares") == []


@pytest.mark.parametrize("shift", ["-1 hour", "1 hour"])
def test_a_living_processs_share_holds_when_the_clock_is_set(url, provider, shift):
    release = threading.Event()
    model = provider.model(held_until(release, lambda _: "a"))
    waited = "SELECT FROM provider_shares WHERE slots = 0 AND renewals >= 3"

    async def run():
        settings = provider.settings(concurrency=4)
        async with gateway(url, settings) as first, gateway(url, settings) as second:
            held = asyncio.create_task(ask(first, model, at_once=4))
            await until(lambda: model.in_flight == 4)
            await asyncio.to_thread(set_clock, url, shift)
            waiting = asyncio.create_task(ask(second, model, at_once=4))
            await until(lambda: sql(url, waited))
            release.set()
            assert await held + await waiting == 8

    asyncio.run(run())
    assert model.peak == 4


@pytest.mark.parametrize("shift", ["-1 hour", "1 hour"])
def test_a_pause_keeps_its_length_in_other_processes_when_the_clock_is_set(url, provider, shift):
    model = provider.model(lambda call: error(429, {"Retry-After": "2"}) if call.number < 2 else "")

    async def run():
        settings = provider.settings()
        async with gateway(url, settings) as first, gateway(url, settings) as second:
            paused = asyncio.create_task(ask(first, model))
            pausing = "SELECT FROM provider_shares WHERE pause > 0"
            await until(lambda: sql(url, pausing) or paused.done())
            await asyncio.to_thread(set_clock, url, shift)
            async with asyncio.timeout(60):
                assert await ask(second, model) + await paused == 2

    asyncio.run(run())
    assert model.calls[1].at - model.calls[0].at >= 2
