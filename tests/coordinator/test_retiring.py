"""An upload with one replica that ends just as its node is retired."""

from unittest.mock import Mock

import pytest

from cluster import nodes
from cluster.models import Block, Node, Request
from cluster.problems import RefusalError
from coordinator.loop import Coordinator
from coordinator.store import DatabaseStore
from shoal.protocol.calls import Join, Versions
from shoal.protocol.messages import Probe, Wake
from tests.cluster.test_files import stage

pytestmark = pytest.mark.django_db


@pytest.fixture
def coordinator():
    transport = Mock(receive=lambda seconds: [Wake(), Probe()])
    running = Coordinator(DatabaseStore(), transport, lambda: 1.0)
    nodes.admit(Join(Versions(), "n", "r", 1, 1, "http://127.0.0.1:1"))
    running.tick()
    return running


def upload_during_next_step(coordinator):
    def read_and_upload():
        del coordinator.store.requests
        found = coordinator.store.requests()
        stage("writer", "file")
        return found

    coordinator.store.requests = read_and_upload


def outcome(coordinator):
    for _ in range(4):
        coordinator.tick()
    assert not Request.objects.exists()
    return Node.objects.get().mode, list(Block.objects.values_list("nodes", flat=True))


@pytest.mark.parametrize("in_the_step", [False, True])
def test_the_node_stays_for_a_file_that_was_acknowledged(coordinator, in_the_step):
    nodes.steer("n", "retired")
    upload_during_next_step(coordinator) if in_the_step else stage("writer", "file")
    assert outcome(coordinator) == ("retiring", [["n"]])


def test_force_does_not_wait_for_it(coordinator):
    nodes.steer("n", "retired", force=True)
    upload_during_next_step(coordinator)
    assert outcome(coordinator) == ("retired", [[]])


def test_an_upload_that_ends_later_is_refused(coordinator):
    nodes.steer("n", "retired")
    assert outcome(coordinator) == ("retired", [])
    with pytest.raises(RefusalError, match="lost part of the upload"):
        stage("writer", "file")
