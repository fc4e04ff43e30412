import pytest

from tests.support.cli import Cli


@pytest.fixture
def cli(api, tmp_path):
    return Cli(tmp_path, api.url, api.token)
