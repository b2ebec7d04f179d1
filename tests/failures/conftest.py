import pytest

from tests.support.clusters import Cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """A cluster to do harm to. Each test leaves it whole again."""
    harmed = Cluster(tmp_path_factory.mktemp("home"), "--nodes", 3, "--slots", 1)
    yield harmed
    harmed.stop()
