"""Data many times the budget: the right answer, within the budget, and the same on each try."""

import random
import re
import tracemalloc
from collections import Counter
from operator import add

import pytest

import shoal

MB = 1 << 20
COUNT = 24_000


def record(n):
    return f"{n * 7919 % COUNT:08}", f"{n:0500}"


def checked(dataset, check):
    """What `check` makes of the one partition, and the most memory that its task held."""

    def run(records):
        tracemalloc.start()
        try:
            return [(check(records), tracemalloc.get_traced_memory()[1])]
        finally:
            tracemalloc.stop()

    return dataset.map_partitions(run).first()


def in_order(records):
    return all(key == f"{n:08}" for n, (key, _) in enumerate(records))


CASES = {
    "sort": (lambda d: d.sort_by_key(True, 1), in_order, True),
    "group": (lambda d: d.group_by_key(1), lambda groups: sum(len(g) for _, g in groups), COUNT),
    "reduce": (lambda d: d.reduce_by_key(max, 1), lambda pairs: sum(1 for _ in pairs), COUNT),
    "distinct": (lambda d: (d + d).distinct(1), lambda pairs: sum(1 for _ in pairs), COUNT),
    "join": (lambda d: d.join(d, 1), lambda pairs: sum(a == b for _, (a, b) in pairs), COUNT),
    "one key": (
        lambda d: d.values().group_by(len, 1),
        lambda groups: [sum(map(int, values)) for _, values in groups],
        [sum(range(COUNT))],
    ),
    "one key joined": (
        lambda d: d.values().key_by(len).cogroup(d.values().key_by(len), 1),
        lambda groups: [sum(a == b for a, b in zip(*two, strict=True)) for _, two in groups],
        [COUNT],
    ),
    "growing totals": (
        lambda d: d.map(lambda p: (p[0][-2:], [p[1]])).fold_by_key([], list.__iadd__, 1),
        lambda totals: sum(len(total) for _, total in totals),
        COUNT,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_past_the_budget(cluster, name):
    build, check, expected = CASES[name]
    with cluster.connect(memory="8MB") as sc:
        result, peak = checked(build(sc.range(COUNT, partitions=3).map(record)), check)
        assert result == expected
        assert peak < 10 * MB
        assert cluster.get(f"/jobs/{sc.job_id}")["stages"][-1]["bytes_spilled"] > 10 * MB


MOVES = {
    "cache": lambda groups: groups.cache(),
    "checkpoint": lambda groups: groups.checkpoint(),
    "repartition": lambda groups: groups.repartition(1),
    "sort": lambda groups: groups.sort_by_key(True, 2).coalesce(1),
    "join": lambda groups: groups.join(groups, 2).map_values(lambda two: two[1]).coalesce(1),
}


@pytest.mark.parametrize("move", MOVES)
def test_a_group_past_the_budget_is_stored_and_read_without_being_loaded(cluster, move):
    def traced(groups):
        tracemalloc.start()
        yield from groups
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10 * MB

    with cluster.connect(memory="8MB", retries=0) as sc:
        groups = sc.range(COUNT, partitions=3).map(record).values().group_by(len, 1)
        moved = MOVES[move](groups.map_partitions(traced))
        result, peak = checked(moved, lambda pairs: [list(map(int, g)) for _, g in pairs])
        assert result == [list(range(COUNT))]
        assert peak < 10 * MB


def test_groups_of_groups_on_disk_cross_shuffles(cramped):
    inner = cramped.range(600, partitions=3).group_by(lambda n: n % 6, 2).sort_by_key(True, 2)
    outer = inner.group_by(lambda pair: pair[0] % 2, 2).cache().sort_by_key(True, 2)
    expected = [(o, [(i, list(range(i, 600, 6))) for i in range(o, 6, 2)]) for o in range(2)]
    assert outer.collect() == expected


def test_a_group_on_disk_counts_towards_max_collect(cluster):
    with cluster.connect(memory="1MB", max_collect="1MB") as sc:
        groups = sc.range(6000, partitions=2).map(record).values().group_by(len, 1)
        with pytest.raises(shoal.Error, match="max_collect"):
            groups.collect()


@pytest.mark.parametrize("ascending", [True, False])
def test_a_sort_of_many_runs_is_stable(cramped, ascending):
    generator = random.Random(3)
    items = [(str(generator.randrange(30)), n) for n in range(30_000)]
    data = cramped.parallelize(items, 150).coalesce(1)
    ordered = data.sort_by_key(ascending, 1).collect()
    assert ordered == sorted(items, key=lambda pair: pair[0], reverse=not ascending)


def test_large_records_are_made_a_few_at_a_time(sc):
    blobs = sc.range(60, partitions=1).map(lambda _: bytes(2 * MB)).flat_map(lambda b: [b + b"x"])
    total, peak = checked(blobs, lambda records: sum(map(len, records)))
    assert total == 60 * (2 * MB + 1)
    assert peak < 16 * MB


GROWING = {
    "map": lambda numbers, make: numbers.map(make),
    "pairs": lambda numbers, make: numbers.map(lambda n: (n, make(n))).values(),
    "flat_map": lambda numbers, make: numbers.flat_map(lambda n: filter(None, [make(n)])),
    "map_partitions": lambda numbers, make: numbers.map_partitions(lambda each: map(make, each)),
}


@pytest.mark.parametrize("way", GROWING)
@pytest.mark.parametrize(("small", "large"), [(b"", 200_000), (b"x", 10_000)])
def test_large_records_after_small_ones_are_made_a_few_at_a_time(sc, way, small, large):
    blobs = GROWING[way](sc.range(4000, partitions=1), lambda n: small if n < 300 else bytes(large))
    total, peak = checked(blobs, lambda records: sum(map(len, records)))
    assert total == 300 * len(small) + 3700 * large
    assert peak < 16 * MB


def test_with_max_bad_records_one_records_many_results_wait_on_disk(cluster):
    def many(n):
        yield from (record(at) for at in range(COUNT))
        assert n == 1

    with cluster.connect(memory="8MB", max_bad_records=1) as sc:
        results = sc.range(2, partitions=1).flat_map(many)
        numbers, peak = checked(results, lambda pairs: sum(int(value) for _, value in pairs))
        assert numbers == sum(range(COUNT))
        assert peak < 10 * MB
        assert sc.bad_records().count() == 1


def test_results_that_cannot_wait_on_disk_make_no_bad_record(cluster):
    class Unloadable:
        def __reduce__(self):
            return int, ("x",)

    with cluster.connect(memory="1MB", max_bad_records=1, retries=0) as sc:
        matches = sc.parallelize(["a " * 50_000]).flat_map(lambda text: re.finditer("a", text))
        assert matches.count() == 50_000
        with pytest.raises(shoal.TaskError, match="invalid literal"):
            sc.range(1).flat_map(lambda _: (Unloadable() for _ in range(50_000))).count()


def test_many_texts_are_counted_beside_other_records(cluster):
    def words(n):
        return [f"wörd{k * k % 5003}" for k in range(n, n + 1000)] + odd.get(n, [])

    odd = {700: [None, b"w", 1], 800: ["\ud800"], 900: ["w"]}
    expected = Counter(word for n in range(1000) for word in words(n))
    with cluster.connect(memory="16MB") as sc:
        assert sc.range(1000, partitions=1).flat_map(words).count_by_value() == expected


@pytest.mark.parametrize("odd", [("w7", 2), (None, 1)])
def test_ones_by_text_are_added_up_beside_other_pairs(cluster, odd):
    def pair(n):
        return odd if n == 400_000 else (f"w{n * n % 50_021}", 1)

    expected = {}
    for key, value in map(pair, range(540_000)):
        expected[key] = expected.get(key, 0) + value
    with cluster.connect(memory="16MB") as sc:
        totals = sc.range(540_000, partitions=1).map(pair).reduce_by_key(lambda a, b: a + b)
        assert totals.collect_as_map() == expected


def test_output_is_the_same_on_a_retry_with_more_memory(start_cluster, tmp_path):
    """The retry takes both slots. Had that changed its frames, the job would fail."""

    def pair(n):
        if n == 0 and (tmp_path / "fail").exists():
            (tmp_path / "fail").unlink()
            raise MemoryError
        return f"{n:0200}", 1

    own = start_cluster("--nodes", 1, "--slots", 2, "--memory", "16MB")
    with own.connect() as sc:
        totals = sc.range(40_000, partitions=1).map(pair).reduce_by_key(add, 2)
        assert totals.count() == 40_000
        (tmp_path / "fail").touch()
        for output in (own.home / "nodes").glob(f"**/{sc.job_id}/1/0.*"):
            output.unlink()
        assert totals.count() == 40_000
        states = [a["state"] for a in own.attempts(sc.job_id) if a["stage"] == 1]
        assert states == ["succeeded", "failed", "succeeded"]


def test_counts_that_fit_max_collect_arrive_though_each_partition_has_them_all(cluster):
    with cluster.connect(max_collect="1MB") as sc:
        counts = sc.range(20_000, partitions=4).map(lambda n: n % 5000).count_by_value()
        assert counts == dict.fromkeys(range(5000), 4)
