import json
import os
from collections import Counter

import psutil
import pytest

import shoal
from shoal.client.keeper import keeper
from shoal.examples.expenses import transactions_of
from tests.support.waiting import until


@pytest.fixture
def queue(sc, request):
    return sc.queue(request.node.name[:100])


def test_keys_drop_duplicates_even_after_the_item_is_done(queue):
    assert [queue.put("a", key=1), queue.put("b", key=1), queue.put("a")] == [True, False, True]
    first, second = queue.claim(5)
    assert (first.value, first.key, first.state, second.key) == ("a", "1", "processing", None)
    assert first.claimed_at
    assert queue.claim() == []
    assert queue.finish(first, {"n": 1})
    assert queue.finish(first, {"n": 1})
    assert not queue.finish(first, {"n": 2})
    assert queue.put_many([1, 2, 2], key=str) == 1
    assert list(queue.results()) == [("a", {"n": 1})]
    assert queue.counts() == {"pending": 1, "processing": 1, "done": 1, "failed": 0}


def test_an_expired_claim_is_taken_over_and_cannot_finish(queue):
    queue.put_many("ab")
    stale = queue.claim(2, ttl=0.1)
    fresh = until(lambda: queue.claim(2, ttl=600))
    assert [(item.value, item.attempts) for item in fresh] == [("a", 2), ("b", 2)]
    assert not queue.extend(stale[0])
    assert not queue.fail(stale[1])
    assert queue.finish_many([(stale[0], "stale"), (fresh[0], "fresh")]) == [False, True]
    assert queue.extend(fresh[1])
    assert list(queue.results()) == [("a", "fresh")]


def test_process_retries_and_sets_aside(queue):
    queue.configure(max_attempts=2)
    queue.put_many(range(300))
    assert queue.process(lambda n: 600 // n) == {
        "pending": 0,
        "processing": 0,
        "done": 299,
        "failed": 1,
    }
    assert list(queue.results()) == [(n, 600 // n) for n in range(1, 300)]
    (failed,) = queue.items("failed")
    assert failed.attempts == 2
    assert "ZeroDivisionError" in failed.error
    assert queue.retry() == 1
    assert queue.process(str)["done"] == 300


def test_an_item_that_kills_its_worker_is_set_aside_alone(cluster):
    with cluster.connect(retries=0) as sc:
        queue = sc.queue("poison")
        queue.configure(max_attempts=2)
        queue.put_many(range(6))
        queue.process(lambda n: os._exit(1) if n == 2 else n, batch=6, workers=1)
        assert [item.value for item in queue.items("failed")] == [2]
        assert [value for value, _ in queue.results()] == [0, 1, 3, 4, 5]


def test_a_worker_that_dies_with_its_keeper_holds_nothing_up(queue, tmp_path):
    def die_once(n):
        if not (died := tmp_path / "died").exists():
            keeper()
            for process in psutil.process_iter(["cmdline"]):
                *_, code, holder = ["", "", *(process.info["cmdline"] or ())]
                if holder == str(os.getpid()) and "shoal.client.keeper" in code:
                    process.kill()
                    died.touch()
            os._exit(1)
        return n

    queue.put_many(range(4))
    assert queue.process(die_once, batch=2, ttl=3600, workers=1)["done"] == 4
    assert [item.attempts for item in queue.items()] == [2, 2, 1, 1]


def test_tasks_put_more_work(sc, queue):
    def visit(n):
        return sc.queue(queue.name).put_many([m for m in (2 * n, 2 * n + 1) if m < 32], key=str)

    queue.put(1)
    assert queue.process(visit)["done"] == 31


def test_a_restarted_driver_neither_puts_nor_deletes_again(cluster, tmp_path):
    source = """
        import os
        def main(sc, marker: str):
            queue = sc.queue("restarted")
            queue.delete()
            queue.put_many([1, 1])
            queue.put_many([1, 1])
            queue.process(lambda n: n + 1)
            if not os.path.exists(marker):
                open(marker, "w").close()
                os._exit(1)
            return list(queue.results())
    """
    assert cluster.run(source, marker=tmp_path / "died")["result"] == [[1, 2]] * 4


def test_rest_shares_the_same_queues(sc, cluster):
    api, path = cluster.api, "/queues/rest"
    items = [{"value": {"n": 1}, "key": "k"}, {"value": 2, "key": "k"}, {"value": None}]
    assert api.post(f"{path}/items", json={"items": items}).json() == {"added": 2}
    assert api.put(path, json={"max_attempts": 1}).json()["pending"] == 2
    claimed = api.post(f"{path}/claim", json={"n": 5}).json()
    claim, (one, two) = {"claim": claimed["claim"]}, claimed["items"]
    done = {"items": [{"id": one["id"], "result": [1]}]}
    assert api.post(f"{path}/finish", json={"claim": "0" * 32} | done).status_code == 409
    assert api.post(f"{path}/extend", json=claim).status_code == 204
    assert api.post(f"{path}/finish", json=claim | done).status_code == 204
    assert api.post(f"{path}/fail", json=claim | {"id": two["id"], "error": "no"}).is_success
    assert cluster.get(f"{path}/items", state="failed")["items"][0]["error"] == "no"
    assert list(sc.queue("rest").results()) == [({"n": 1}, [1])]
    api.delete(path)
    assert api.get(path).status_code == 404


def test_bad_input_is_refused(sc, queue):
    for call in (
        lambda: queue.put(object()),
        lambda: queue.put("x" * 2_000_000),
        lambda: queue.put(1, key="k" * 501),
        lambda: queue.claim(0),
        lambda: queue.claim(5000),
        lambda: queue.claim(1, ttl=-1),
        lambda: queue.process(3),
        lambda: queue.process(str, ttl=0),
        lambda: sc.queue("a b").put(1),
        lambda: sc.queue("../jobs"),
    ):
        with pytest.raises(shoal.UsageError):
            call()
    assert sum(queue.counts().values()) == 0


def test_the_expenses_example_counts_each_account_once(cluster, sc):
    ran = cluster.shoal("run", "expenses", "accounts=150", "failure_rate=0.1", "--json")
    assert ran.returncode == 0, ran.stderr
    result, expected = json.loads(ran.stdout), Counter()
    for account in range(150):
        for transaction in transactions_of(account):
            expected[transaction["category"]] += transaction["cents"]
    assert (result["accounts"], result["set_aside"], result["cents"]) == (150, [], expected)
    assert any(item.attempts > 1 for item in sc.queue(result["queue"]).items())
