import pytest

from tests.support.api import new_key
from tests.support.checkouts import Checkout
from tests.support.cli import Cli


@pytest.fixture
def cli(api, tmp_path):
    return Cli(tmp_path, api.url, api.token)


@pytest.fixture
def checkout(project, tmp_path):
    return lambda *how, **more: Checkout(project, tmp_path / new_key(), *how, **more)


@pytest.fixture
def ours(checkout):
    (first := checkout()).apply()
    return first
