import pytest

from cluster import leases, locks
from cluster.problems import RefusalError
from jobs import streams
from jobs.models import Stream
from shoal.errors import ReplacedError
from shoal.protocol.streams import PartOf, Progress, Save, lock_of

pytestmark = pytest.mark.django_db


@pytest.fixture
def token():
    Stream.objects.create(name="s", point=b"second", progress={"batches": 2})
    return leases.acquire(locks.lease_name(lock_of("s")), "driver", 600)


def test_a_batch_whose_state_has_gone_is_not_saved(token):
    with pytest.raises(RefusalError, match="lost part of a batch"):
        streams.save(Save("s", token, b"", Progress(batches=3), ["gone"], [], [], 0, 1.0), "job")
    assert bytes(Stream.objects.get().point) == b"second"


def test_neither_a_delayed_save_nor_a_replaced_driver_takes_a_stream_back(token):
    streams.put_part(state := PartOf("s", "digest", b"state"))
    streams.save(Save("s", token, b"first", Progress(batches=1), [], [], [], 0, 1.0), "job")
    with pytest.raises(ReplacedError):
        streams.save(Save("s", token - 1, b"old", Progress(batches=3), [], [], [], 0, 1.0), "job")
    assert bytes(Stream.objects.get().point) == b"second"
    assert streams.get_part(state) == b"state"
