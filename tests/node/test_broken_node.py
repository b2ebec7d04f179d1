"""A node that can start no process says so, and its work does not wait for ever."""

from unittest.mock import MagicMock, Mock

from shoal.errors import ClusterError
from shoal.node import drivers
from shoal.node.slots import Slots
from shoal.protocol.messages import Assignment, Launch, attempt_id
from shoal.protocol.plans import Payload
from tests.support.waiting import until


def runners_that_cannot_start():
    return Mock(take=Mock(side_effect=OSError("cannot fork")), is_released=lambda job: False)


def test_a_slot_reports_its_attempts_even_with_a_broken_disk(tmp_path):
    (tmp_path / "scratch").write_text("not a folder")
    config, uplink = Mock(slots=1, memory=1, scratch=tmp_path / "scratch"), Mock()
    slots = Slots(config, runners_that_cannot_start(), uplink)
    assignments = [Assignment(attempt_id("job", 1, p, 1), p, 1, None, {}) for p in range(2)]
    slots.launch(Launch("job", 1, Payload("", 0, b""), None, {}, assignments))
    until(lambda: uplink.report.call_count == 2)
    assert "cannot fork" in uplink.report.call_args.args[0].failure.message


def test_a_driver_that_cannot_start_counts_as_one_that_died(monkeypatch):
    client = MagicMock()
    monkeypatch.setattr(drivers, "JobClient", lambda *_: client)
    here = drivers.Drivers(runners_that_cannot_start())
    here.start("job", 1)
    until(lambda: client.end.called)
    here.stop("job", 1)
    assert client.end.call_args.args[0].state == "crashed"


def test_a_driver_that_cannot_reach_web_is_given_up_until_the_coordinator_has_heard():
    runners = Mock(briefing=Mock(side_effect=ClusterError("away")), is_released=lambda job: False)
    here = drivers.Drivers(runners)
    here.start("job", 1)
    assert until(here.stranded) == [("job", 1, "away")]
    assert here.listed() == [("job", 1)]
    here.stop("job", 1)
    until(lambda: not here.listed())
    assert here.stranded() == []
