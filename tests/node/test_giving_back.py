"""Work that was sent ahead waits on its node only for as long as that is of use."""

import threading
from unittest.mock import Mock

import pytest
from msgspec import msgpack

from shoal.node.slots import Slots
from shoal.protocol.messages import Assignment, Launch, Outcome, attempt_id
from shoal.protocol.plans import Payload
from tests.support.waiting import until


@pytest.fixture
def busy_node(tmp_path):
    """Its one slot is held by partition 0, and attempts with the given patience queue behind."""
    over, uplink = threading.Event(), Mock()

    def call(order, log, watch):
        while not over.wait(0.01):
            watch()
        return msgpack.encode(Outcome(order.assignment.attempt))

    runner = Mock(call=call, memory=lambda **_: 0)
    runner.setup.briefing.options.task_timeout = None
    runners = Mock(take=lambda *_: runner, is_released=lambda job: False)
    slots = Slots(Mock(slots=1, memory=1, scratch=tmp_path), runners, uplink)

    def launch(*patience):
        work = [Assignment(name(p), p, 1, each, {}) for p, each in enumerate((None, *patience))]
        slots.launch(Launch("job", 1, Payload("", 0, b""), None, {}, work))
        return slots, uplink.report

    yield launch
    over.set()


def name(partition):
    return attempt_id("job", 1, partition, 1)


def test_it_goes_back_when_its_patience_ends(busy_node):
    slots, report = busy_node(0.01, 1000, None)
    until(lambda: report.called)
    assert report.call_args.args[0].failure.kind == "returned"
    assert slots.listed() == [name(0), name(2), name(3)]


def test_a_recall_takes_only_what_was_sent_ahead(busy_node):
    slots, _ = busy_node(1000, None)
    slots.recall()
    assert slots.listed() == [name(0), name(2)]
