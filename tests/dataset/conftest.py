import pytest


@pytest.fixture
def cramped(cluster, request):
    """A job with so little memory that even a few records spill."""
    with cluster.connect(name=request.node.name, memory="1KB", retries=0) as context:
        yield context


@pytest.fixture(params=["sc", "cramped"])
def either(request):
    return request.getfixturevalue(request.param)
