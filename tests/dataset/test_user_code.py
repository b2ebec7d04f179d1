"""What users' functions really do."""

import ctypes
import importlib
import logging
import random
import socket
import statistics
import sys
import threading
from operator import add

import numpy as np
import pytest
from msgspec import msgpack

import shoal
from shoal.protocol.calls import Open, Versions
from shoal.protocol.options import parse_options
from shoal.protocol.plans import digest_of
from shoal.runtime.failures import users_traceback
from tests.support.clusters import temporary_cluster
from tests.support.spilling import held, spilled
from tests.support.waiting import until


def first_time(path):
    new = not path.exists()
    path.touch()
    return new


def test_held_records_spill_only_in_a_cramped_job(cluster, budget):
    with cluster.connect(**budget) as sc:
        assert held(sc.range(2, partitions=2)).glom().collect() == [[0], [1]]
    spills = [each["bytes_spilled"] > 0 for each in cluster.attempts(sc.job_id)]
    assert spills == [bool(budget)] * 2


def test_a_function_is_captured_when_it_is_passed(either):
    data = held(either.range(5, partitions=2))
    for n in (1, 2, 3):
        data = data.filter(lambda x: x != n)  # noqa: B023
    assert data.collect() == [0, 4]


def stop(*_):
    raise StopIteration


METHODS = ["map", "filter", "flat_map", "map_values", "flat_map_values", "map_partitions"]
METHODS += ["sort_by", "reduce_by_key", "reduce", "max", "foreach", "foreach_partition"]
METHODS += ["map_batches"]


def test_stop_iteration_fails_the_task(cluster, budget):
    with cluster.connect(retries=0, **budget) as sc:
        data = held(sc.parallelize([(1, 1)] * 6, 2))
        for method in METHODS:
            with pytest.raises(shoal.TaskError, match="raised StopIteration"):
                getattr(data, method)(stop).count()


def test_random_numbers_differ_everywhere_but_on_a_retry(either, cluster, budget, tmp_path):
    def draw(drawn):
        return (*drawn, random.random(), np.random.random())  # noqa: NPY002

    def fail_once(drawn):
        if first_time(tmp_path / repr(drawn)):
            raise OSError("once")
        return drawn

    data = held(either.parallelize([()] * 4, 4).map(draw)).map(draw)
    numbers = [n for _ in range(2) for drawn in data.map(draw).collect() for n in drawn[-2:]]
    numbers += [n for drawn in data.collect() for n in drawn]
    rounds = either.parallelize([()] * 2, 2).iterate(lambda d: held(d.map(draw)), max_rounds=3)
    numbers += [n for drawn in rounds.collect() for n in drawn]
    assert len(set(numbers)) == len(numbers) == 32 + 12
    with cluster.connect(retries=1, **budget) as sc:
        assert held(sc.parallelize([()] * 2, 2).map(draw)).map(draw).map(fail_once).count() == 2


def test_each_attempt_sees_values_as_they_were_passed(cluster, budget, tmp_path):
    def change(record):
        for each in (closure, shared.value, record):
            each.append(0)
        if first_time(tmp_path / f"{record}.1") or first_time(tmp_path / f"{record}.2"):
            raise OSError("again")
        return closure, shared.value, record

    with cluster.connect(**budget) as sc:
        closure, shared, items = [], sc.broadcast([]), [[1], [2]]
        data = held(sc.parallelize(items, 2)).map(change)
        items[0].append(2)
        closure.append(2)
        assert data.collect() == [([0], [0], [1, 0]), ([0], [0], [2, 0])]


def test_a_cached_function_of_the_main_module(cluster, budget):
    source = """
        import functools

        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def main(sc):
            numbers = sc.parallelize([60, 10], 2).map(fibonacci)
            return numbers.sort_by(lambda n: (n, "k" * 999)).collect()
    """
    assert cluster.run(source, budget)["result"] == [55, 1548008755920]


@pytest.mark.refused
def test_a_closure_that_cannot_be_sent_names_its_variable(either):
    guard, data = threading.Lock(), held(either.range(3))
    with pytest.raises(shoal.UsageError, match="'guard'"):
        data.map(lambda x: guard and x)
    with socket.socket() as link, pytest.raises(shoal.UsageError, match="'link'"):
        data.reduce(lambda a, b: link and a)


def test_an_exception_that_cannot_be_pickled_still_arrives(either):
    class AwkwardError(Exception):
        def __init__(self, one, other):
            super().__init__(f"{one} and {other}")
            self.lock = threading.Lock()

    def fail(x):
        raise AwkwardError("this", "that")

    with pytest.raises(shoal.TaskError, match=r"(?s)AwkwardError: this and that.*raise Awkward"):
        held(either.range(4, partitions=2)).foreach(fail)


def dying_in_one_partition(sc, die):
    """It spills in an earlier stage too, because a task that is killed reports nothing."""
    numbers = held(sc.range(2, partitions=2)).repartition(2)
    return held(numbers).map(lambda n: n and die(n))


@pytest.mark.parametrize(
    ("die", "cause"),
    [
        (lambda _: sys.exit(3), "SystemExit: 3"),
        (lambda _: ctypes.string_at(0), "Segmentation fault"),
        (lambda _: bytes(1 << 60), "MemoryError"),
    ],
)
def test_a_task_that_dies_is_retried_and_then_explained(cluster, budget, die, cause):
    nodes = [node["incarnation"] for node in cluster.items("/nodes")]
    with cluster.connect(retries=1, **budget) as sc:
        with pytest.raises(shoal.TaskError, match=cause):
            dying_in_one_partition(sc, die).count()
        assert sum(each["state"] == "failed" for each in cluster.attempts(sc.job_id)) == 2
        assert sc.range(4, partitions=4).sum() == 6
    assert [node["incarnation"] for node in cluster.items("/nodes")] == nodes


class TestOnSmallNodes:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        with temporary_cluster("--nodes", 2, "--slots", 1, "--memory", "32MB") as small:
            yield small

    def test_a_task_past_its_memory_is_stopped(self, cluster, budget):
        def hoard(_):
            kept = b"x" * (500 << 20)
            threading.Event().wait(60)
            return len(kept)

        nodes = [node["incarnation"] for node in cluster.items("/nodes")]
        with cluster.connect(retries=1, **budget) as sc:
            with pytest.raises(shoal.TaskError, match="more than its 32 MB of memory"):
                dying_in_one_partition(sc, hoard).count()
            assert sum(each["state"] == "failed" for each in cluster.attempts(sc.job_id)) == 2
            assert sc.range(4, partitions=4).sum() == 6
        assert [node["incarnation"] for node in cluster.items("/nodes")] == nodes


def test_each_job_runs_its_own_version_of_a_module(cluster, budget, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    for rate in (1, 20):
        (tmp_path / "edited.py").write_text(f"def scale(n):\n    return n * {rate}")
        importlib.invalidate_caches()
        try:
            scale = importlib.import_module("edited").scale
            with cluster.connect(**budget) as sc:
                assert held(sc.range(4, partitions=4)).map(scale).sum() == 6 * rate
        finally:
            del sys.modules["edited"]


@pytest.mark.refused
def test_another_python_version_is_refused(cluster, budget):
    opening = Open(Versions(python="3.7"), "key", "old", parse_options(budget), 10)
    refused = cluster.api.post(f"{cluster.url}/internal/jobs", content=msgpack.encode(opening))
    assert refused.is_client_error
    assert "3.7" in refused.text
    assert Versions().python in refused.text


def test_each_attempt_has_its_own_log(either, cluster):
    sc = either

    def speak(n):
        print("printed", n)
        logging.getLogger("mine").info("logged %d", n)

    def log_of(attempt):
        chunks = cluster.get(f"/jobs/{sc.job_id}/logs", source=attempt["id"])["items"]
        return "".join(chunk["text"] for chunk in chunks)

    held(sc.range(4, partitions=4)).foreach(speak)
    for attempt in (each for each in cluster.attempts(sc.job_id) if each["accepted"]):
        n = attempt["partition"]
        until(lambda: log_of(attempt) == f"printed {n}\nlogged {n}\n")  # noqa: B023
    assert cluster.shoal("logs", attempt["id"]).stdout.count("printed") == 1


def test_pipe(either):
    lines = [f"{n:0299}" for n in range(2000)]
    data = held(either.parallelize(lines, 2))
    assert data.pipe("cat").collect() == lines
    assert data.pipe("head -n 1").collect() == [lines[0], lines[1000]]
    noisy = "sh -c 'tee /dev/stderr >/dev/null; echo $WHY >&2; echo said; exit 4'"
    with pytest.raises(shoal.TaskError, match=r"(?s)exited with code 4.*no room"):
        data.pipe(noisy, {"WHY": "no room"}).count()
    assert data.pipe(noisy, check_code=False).collect() == ["said", "said"]


def test_a_long_chain(either):
    data = held(either.range(4, partitions=2))
    for _ in range(5000):
        data = data.map(lambda x: x + 1)
    assert data.collect() == [5000, 5001, 5002, 5003]


def test_each_iteration_of_a_long_loop_costs_the_same(either, cluster, budget):
    totals = either.parallelize([(0, 0), (1, 0)], 2)
    for _ in range(200):
        swapped = held(totals).map(lambda pair: (1 - pair[0], pair[1] + 1))
        totals = swapped.reduce_by_key(add, 2)
        last = totals.collect()
    assert sorted(last) == [(0, 200), (1, 200)]
    attempts = [each for each in cluster.attempts(either.job_id) if each["accepted"]]
    assert len(attempts) == 200 * 4
    assert bool(spilled(attempts[-4:])) == bool(budget)


def test_variance_is_accurate_far_from_zero(either):
    small = [n % 7 / 8 for n in range(10_000)]
    variance = either.parallelize(small, 3).map(lambda x: 1e9 + x).sort_by(abs).variance()
    assert variance == pytest.approx(statistics.pvariance(small), rel=1e-7)


def test_a_mean_survives_a_gap_that_overflows(sc):
    assert sc.parallelize([1e308, 1e308, -1e308], 3).mean() == pytest.approx(1e308 / 3)


def test_a_traceback_names_a_sibling_module_as_the_user_knows_it(tmp_path):
    path = tmp_path / f"code-{digest_of(b'')}" / "steps" / "parse.py"
    with pytest.raises(ZeroDivisionError) as caught:
        exec(compile("1 / 0", str(path), "exec"))
    assert 'File "steps/parse.py", line 1' in users_traceback(caught.value)


def test_a_reducer_that_cannot_be_sent_names_its_variable(sc):
    guard = threading.Lock()
    with pytest.raises(shoal.Error, match="its variable 'guard'"):
        sc.range(3).map_reduce(lambda n: [(n, 1)], lambda key, values: [guard])
