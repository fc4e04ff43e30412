import pytest

from tests.support.postgres import hosted_postgres


@pytest.fixture(scope="session")
def hosted():
    with hosted_postgres() as server:
        yield server
