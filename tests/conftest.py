"""One real server for the whole suite. Tests keep apart by each having a Project of its own."""

import asyncio
from itertools import chain, cycle
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, settings

from app.adapters.embedded import embedded_servers
from app.storage.migrate import migrate

pytest.register_assert_rewrite("tests.support")

from tests.support.api import Project  # noqa: E402
from tests.support.frontend import frontend_origin  # noqa: E402
from tests.support.processes import Process, new_database  # noqa: E402
from tests.support.provider import FakeProvider  # noqa: E402
from tests.support.receiver import LOOPBACK  # noqa: E402

# By default, Hypothesis fails a test whose examples a slow machine takes long to make or to run.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")

# Of a million tokens.
PRICES = {"input": 2, "output": 10, "cache_read": 0.2}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A process of its own takes a test seconds to start."""
    for item in items:
        if "start" in item.fixturenames:
            item.add_marker(pytest.mark.faults)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with embedded_servers(tmp_path_factory.mktemp("servers")) as running:
        yield running


@pytest.fixture(scope="session")
def new_store(servers):
    """Makes the settings for a migrated, empty database."""
    template = new_database(servers.database_url)
    asyncio.run(migrate(template))
    name = urlsplit(template).path[1:]
    # They are apart in Redis too, so that a test which empties its own leaves the others' alone.
    numbers = chain([0], cycle(range(1, 16)))
    return lambda: {
        "database_url": new_database(servers.database_url, name),
        "redis_url": f"{servers.redis_url}?db={next(numbers)}",
    }


@pytest.fixture(scope="session")
def provider():
    return FakeProvider()


@pytest.fixture(scope="session")
def server(new_store, provider, tmp_path_factory):
    """Its providers are all `provider`. Models called `priced` and `priced-N` have prices."""
    prices = dict.fromkeys(["priced", *(f"priced-{n}" for n in range(10))], PRICES)
    providers = {
        "local": provider.settings(concurrency=32, prices=prices),
        "anthropic": provider.settings(kind="anthropic", prices=prices),
        "ollama": provider.settings(kind="ollama", prices=prices),
        "narrow": provider.settings(concurrency=2),
        "hasty": provider.settings(timeout=0.3, patience=1),
    }
    home = tmp_path_factory.mktemp("server")
    outside = {"webhook_networks": LOOPBACK, "cors_origins": [frontend_origin()]}
    process = Process(home, "serve", providers=providers, **outside, **new_store())
    try:
        yield process.ready()
    finally:
        process.stop()
    faults = [line for line in process.log.read_text().splitlines() if '"request failed"' in line]
    assert not faults, "\n".join(faults)


@pytest.fixture
def api(server):
    return server.admin


@pytest.fixture
def project(api):
    return Project(api)


@pytest.fixture
def start(tmp_path):
    """Starts a process of the test's own, as in `start("serve", **new_store()).ready()`."""
    started = []

    def start_process(*command, **settings):
        started.append(Process(tmp_path, *command, **settings))
        return started[-1]

    yield start_process
    for process in started:
        process.stop()
