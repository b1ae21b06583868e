import pytest

from tests.support.postgres import Postgres


@pytest.fixture(scope="package")
def server():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def database(server):
    return server.new_database()
