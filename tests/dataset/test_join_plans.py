from collections import Counter
from operator import add

import pytest

from tests.dataset.test_methods import JOINS, outer_join
from tests.support.spilling import BULK

LARGE = [(n % 50, n) for n in range(30_000)]
SMALL = [(1, "a"), (1, "b"), (2, "c"), (99, "d")]


def test_a_side_that_turns_out_small_is_broadcast(sc, cluster):
    filtered = sc.parallelize(LARGE[:20_000], 2).filter(lambda pair: pair[1] < 3)
    joined = sc.parallelize(LARGE, 4).join(filtered)
    assert "join: broadcast the right side (3 records" in joined.explain()
    assert joined.count() == 1800
    stages = cluster.get(f"/jobs/{sc.job_id}")["stages"]
    assert [stage["records_out"] for stage in stages] == [3, 4]


@pytest.mark.parametrize("method", JOINS)
def test_an_outer_join_with_a_small_side_gives_each_unmatched_row_once(either, method):
    small = [(key, value + BULK) for key, value in SMALL]
    joined = getattr(either.parallelize(small, 2), method)(either.parallelize(LARGE[:600], 4))
    assert Counter(joined.collect()) == Counter(outer_join(small, LARGE[:600], *JOINS[method]))


def test_a_broadcast_side_leaves_each_unmatched_row_once(cluster, budget):
    """Its values are small when stored and large when loaded, so it is broadcast and may spill."""
    small = [(key, tuple(range(250))) for key, _ in SMALL]
    with cluster.connect(**(budget and {"memory": "64KB"})) as sc:
        left, right = sc.parallelize(LARGE[:600], 4), sc.parallelize(small, 2)
        for joined, expected in [
            (left.left_outer_join(right), outer_join(LARGE[:600], small, True, False)),
            (right.right_outer_join(left), outer_join(small, LARGE[:600], False, True)),
        ]:
            assert "broadcast" in joined.explain()
            assert Counter(joined.collect()) == Counter(expected)


def test_only_the_side_that_is_not_partitioned_is_shuffled(sc):
    placed = sc.parallelize(LARGE, 2).partition_by(3)
    assert "shuffle the right side only" in placed.join(sc.parallelize(SMALL)).explain()
    assert "no shuffle" in placed.join(placed.reduce_by_key(add)).explain()


def test_a_small_side_that_is_partitioned_and_cached_is_broadcast(sc):
    totals = sc.parallelize(SMALL, 2).reduce_by_key(add, 2).cache()
    joined = sc.parallelize(LARGE, 2).left_outer_join(totals)
    assert "broadcast the right side" in joined.explain()
    assert joined.values().values().count_by_value() == {"ab": 600, "c": 600, None: 28_800}


@pytest.mark.parametrize("writers", [1, 5])
@pytest.mark.parametrize("method", ["join", "left_outer_join", "full_outer_join"])
def test_a_hot_key_is_split(cluster, method, writers):
    left = [(n if n % 10 == 0 else -1, f"{n:040}") for n in range(20_000)]
    right = [(n, n) for n in range(-1, 9000)]
    with cluster.connect(memory="4MB") as sc:
        joined = getattr(sc.parallelize(left, writers), method)(sc.parallelize(right, 2))
        plan, parts = joined.explain(), joined.glom().collect()
    rows = [row for part in parts for row in part]
    assert Counter(rows) == Counter(outer_join(left, right, *JOINS[method]))
    if method != "full_outer_join":
        assert "split hot keys of the left side" in plan
        assert max(map(len, parts)) < 12_000


@pytest.mark.parametrize("writers", [1, 2, 5])
@pytest.mark.parametrize("hot_side", [0, 1])
def test_a_hot_keys_values_keep_their_order_in_every_plan(sc, hot_side, writers):
    hot = [(n if n % 10 == 0 else -1, f"{n:060}") for n in range(30_000)]
    other = [(n, f"{n:020}") for n in range(-1, 30_000)]
    sides = [sc.parallelize(hot, writers), sc.parallelize(other, 2)]
    left, right = reversed(sides) if hot_side else sides
    split, whole = left.join(right), left.join(right, 2)
    assert "split hot keys" in split.explain()
    for joined in (split, whole):
        values = joined.map_values(lambda both: both[hot_side])
        assert values.group_by_key().lookup(-1) == [[value for key, value in hot if key == -1]]
        assert values.reduce_by_key(lambda _, later: later).lookup(-1) == [hot[-1][1]]


def test_partitions_follow_the_data_round_after_round(sc):
    data = sc.range(1000).map(lambda x: (x, 1))
    for _ in range(30):
        data = (data + data).reduce_by_key(add)
    assert data.partitions == 2
    assert data.values().distinct().collect() == [2**30]


def grown(sc):
    """About 80 MB, from an input of 1,600 bytes."""
    return sc.range(200).flat_map(lambda n: ((n * 40 + m, f"{n}{m:010000}") for m in range(40)))


def test_a_sort_divides_data_that_has_grown_by_its_real_size(sc):
    ordered = grown(sc).sort_by_key(False)
    parts = ordered.keys().glom().collect()
    assert [key for part in parts for key in part] == list(range(7999, -1, -1))
    assert len(parts) == 6
    assert max(map(len, parts)) < 2000
    assert grown(sc).sort_by_key(partitions=2).partitions == 2


def test_a_shuffle_after_a_join_follows_the_sizes_that_the_join_measured(sc):
    joined = grown(sc).full_outer_join(sc.range(10).key_by(abs))
    regrouped = joined.map(lambda pair: (pair[0] // 2, pair[1])).group_by_key()
    assert (regrouped.partitions, regrouped.count()) == (6, 4000)


def test_explain_lists_stages_in_order(sc):
    counts = sc.parallelize("ab", 2).key_by(str).reduce_by_key(add, 3).cache().values()
    assert counts.explain().splitlines() == [
        "stage 1, 2 tasks: parallelize → key_by → reduce_by_key",
        "  is shuffled into 3 partitions",
        "stage 2, 3 tasks: reduce_by_key",
        "  reads stage 1",
        "  is kept on its nodes",
        "stage 3, 3 tasks: cached → values",
        "  reads stage 2",
    ]
