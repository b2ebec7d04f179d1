import pytest
from django.db import connections
from hypothesis import HealthCheck, settings

from tests.support import browsing
from tests.support.clusters import Cluster
from tests.support.needs import need
from tests.support.postgres import Postgres
from tests.support.spilling import CRAMPED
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


@pytest.fixture(params=["sc", "cramped"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[{}, CRAMPED], ids=["roomy", "cramped"])
def budget(request):
    """As `either`, for a test that starts its own jobs with these options."""
    return request.param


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
