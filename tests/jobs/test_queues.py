import pytest
from django.db import connection

from jobs import queues
from shoal.protocol import limits
from shoal.protocol.coordination import Claim, NewItem, Put, Settlement

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def five_items():
    queues.put("q", Put("origin", [NewItem(str(n)) for n in range(5)]))


def test_abandoning_a_crews_claims_leaves_the_others():
    (dead,), (live,) = (queues.claim("q", Claim(id, 600), "") for id in ("ours-1", "theirs-1"))
    queues.abandon_all("q", "ours")
    results = [Settlement(row.id, row.claim, "1") for row in (dead, live)]
    assert queues.settle("q", results) == [False, True]


def test_a_page_is_bounded_by_its_values_and_results(monkeypatch):
    monkeypatch.setattr(limits, "ITEM_BATCH", 5)
    (first,) = queues.claim("q", Claim("claim", 600), "")
    queues.settle("q", [Settlement(first.id, first.claim, "123456")])
    assert [row.value for row in queues.page("q", None, 0)] == ["0"]
    assert [row.value for row in queues.page("q", None, first.id)] == ["1", "2", "3", "4"]


@pytest.mark.parametrize("state", [None, "pending"])
def test_a_page_does_not_sort_the_whole_queue(state):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL plans by the table's size")
    plan = queues.items_of("q", state).filter(id__gt=1).order_by("id")[:10].explain()
    assert "USING INDEX" in plan
    assert "TEMP B-TREE" not in plan
