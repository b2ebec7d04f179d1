import pytest
from django.db import connections
from hypothesis import HealthCheck, settings

from tests.support import browsing
from tests.support.clusters import Cluster
from tests.support.needs import need
from tests.support.postgres import Postgres
from tests.support.spilling import CRAMPED, attempts_made, spilled
from tests.support.waiting import Gate

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two nodes with one slot each, shared by all the tests that do it no harm."""
    shared = Cluster(tmp_path_factory.mktemp("home"), "--nodes", 2, "--slots", 1)
    yield shared
    shared.stop()


@pytest.fixture
def sc(cluster, request):
    with cluster.connect(name=request.node.name) as context:
        yield context


@pytest.fixture
def cramped(cluster, request):
    """A job with so little memory that even a few records spill."""
    with cluster.connect(name=request.node.name, retries=0, **CRAMPED) as context:
        yield context


@pytest.fixture(params=[{}, CRAMPED], ids=["roomy", "cramped"])
def budget(cluster, request):
    """Job options: none, and then so little memory that the test fails unless its jobs spill.

    A test marked `refused` must instead run no task at all.
    """
    refused = request.node.get_closest_marker("refused")
    if not (request.param or refused):
        yield {}
        return
    with attempts_made(cluster) as attempts:
        yield request.param
    if refused:
        assert attempts == [], "a task ran before the refusal"
    else:
        assert spilled(attempts), "nothing spilled"
        assert any(each["partition"] for each in attempts), "no stage had several partitions"


@pytest.fixture
def either(cluster, budget, request):
    """A job with each `budget`."""
    options = budget and budget | {"retries": 0}
    with cluster.connect(name=request.node.name, **options) as context:
        yield context


@pytest.fixture
def start_cluster(tmp_path):
    """Starts a cluster of the test's own: `start_cluster("--nodes", 3, DATABASE_URL=…)`."""
    started = []

    def start(*flags, home=tmp_path / "home", **environment):
        started.append(Cluster(home, *flags, **environment))
        return started[-1]

    yield start
    for own in started:
        own.stop()


@pytest.fixture(scope="session")
def postgres():
    """A private server; `postgres.new_database()` gives the URL of an empty database."""
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """With --postgres, the tests that use Django's database get a PostgreSQL one."""
    if request.config.getoption("postgres"):
        server = request.getfixturevalue("postgres")
        place = {"HOST": server.host, "PORT": server.port, "USER": "shoal", "NAME": "postgres"}
        connections.settings["default"].update(
            place, ENGINE="django.db.backends.postgresql", OPTIONS={}
        )
        del connections["default"]


def pytest_configure(config):
    config.addinivalue_line("markers", "refused: with `budget`, no task may run")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="use PostgreSQL for django_db tests")


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright keeps an event loop running in this thread."""
    need(browsing.CHROMIUM, "Chromium")
    with browsing.chromium() as running:
        yield running


@pytest.fixture
def gate(tmp_path):
    held = Gate(tmp_path / "gate")
    yield held
    held.open()
