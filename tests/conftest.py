import os
import random

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from pg_anon.engine.series import state
from tests.support.databases import LIBPQ_VARIABLES, Database, OwnServer, shared_server

settings.register_profile(
    "pg-anon",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("pg-anon")


def pytest_configure(config):
    config.addinivalue_line("markers", "database: needs a PostgreSQL server; set on each test that uses one's fixture")
    for variable in LIBPQ_VARIABLES.values():  # no test may reach the developer's own database
        os.environ.pop(variable, None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"admin_dsn", "own_server"} & set(item.fixturenames):
            item.add_marker(pytest.mark.database)


@pytest.fixture(autouse=True)
def seeded_series(request, monkeypatch):
    """A series draws a secret seed. In a test it follows from the test's name, so that a failure can be repeated."""
    draws = random.Random(request.node.name)
    monkeypatch.setattr(state, "new_seed", lambda: draws.getrandbits(63))


@pytest.fixture(scope="session")
def admin_dsn():
    """For fixtures of a wider scope than `db`: `with Database(admin_dsn) as db`."""
    with shared_server() as dsn:
        yield dsn


@pytest.fixture
def db(admin_dsn):
    with Database(admin_dsn) as database:
        yield database


@pytest.fixture
def own_server():
    """A server that this test may stop or crash. `own_server.database()` makes a `db` on it."""
    with OwnServer({"fsync": "off"}) as server:
        yield server


@pytest.fixture
def cli(db):
    """Run a command in this process, as the owner of `db` or as `login`. An unhandled exception fails the test."""
    from pg_anon.cli import main

    def run(*args, login=db, input=None):
        environment = login.environment | {"PG_ANON_DEBUG": "1"}
        result = CliRunner().invoke(
            main, list(map(str, args)), input, environment, catch_exceptions=False, prog_name="pg-anon"
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run
