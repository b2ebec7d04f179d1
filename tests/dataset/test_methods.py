"""Each method gives what plain Python gives, in memory and with spilling forced."""

import itertools
import math
import statistics
from collections import Counter, namedtuple
from operator import add, itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import shoal
from tests.dataset.test_core import grouped, pairs, partitions

numbers = st.lists(st.integers(-20, 20))
numbered = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 99)))
few = settings(max_examples=5)
MANY = [(n * 7 % 10, n) for n in range(99)]


def same(dataset, expected):
    assert Counter(dataset.collect()) == Counter(expected)


def outer_join(left, right, keeps_left, keeps_right):
    lefts, rights = grouped(left), grouped(right)
    return [
        (key, (one, other))
        for key in {**lefts, **rights}
        for one in lefts.get(key) or [None] * keeps_right
        for other in rights.get(key) or [None] * keeps_left
    ]


JOINS = {
    "join": (False, False),
    "left_outer_join": (True, False),
    "right_outer_join": (False, True),
    "full_outer_join": (True, True),
}


@few
@given(numbers, numbers, partitions)
def test_combining_datasets(sc, items, others, count):
    data, other = sc.parallelize(items, count), sc.parallelize(others, 2)
    assert (data + other + data).collect() == items + others + items
    assert data.zip(data.map(str)).collect() == [(x, str(x)) for x in items]
    assert data.map(abs).zip_with_index().collect() == [(abs(x), i) for i, x in enumerate(items)]
    same(data.cartesian(other.map(str)), itertools.product(items, map(str, others)))
    assert (data.coalesce(2).partitions, list(data.coalesce(2))) == (min(2, count), items)
    dealt = data.repartition(3).glom().collect()
    assert sorted(itertools.chain(*dealt)) == sorted(items)
    assert max(map(len, dealt)) - min(map(len, dealt)) <= count


@few
@given(numbered, partitions)
def test_narrow_methods_on_pairs(sc, items, count):
    data = sc.parallelize(items, count)
    repeated = data.flat_map_values(lambda value: range(value % 3))
    assert repeated.collect() == [(k, n) for k, v in items for n in range(v % 3)]
    assert data.collect_as_map() == dict(items)
    assert data.lookup(3) == [value for key, value in items if key == 3]
    assert data.count_by_key() == Counter(key for key, _ in items)
    assert data.count_by_value() == Counter(items)
    assert data.map_partitions_with_index(lambda n, _: [n]).collect() == list(range(count))


@few
@given(st.lists(st.integers(-20, 20), min_size=2), st.integers(1, 9))
def test_actions(sc, items, count):
    data, text = sc.parallelize(items, count), "".join(map(str, items))
    assert (data.first(), data.is_empty()) == (items[0], False)
    assert (data.min(abs), data.max(abs)) == (min(items, key=abs), max(items, key=abs))
    assert data.take_ordered(3, abs) == sorted(items, key=abs)[:3]
    assert data.map(str).fold("", add) == data.map(str).tree_reduce(add, 3) == text
    collectors = [], lambda kept, x: kept.append(x) or kept, add
    assert data.aggregate(*collectors) == data.tree_aggregate(*collectors) == items
    stats = data.stats()
    assert (stats.count(), stats.min(), stats.max()) == (len(items), min(items), max(items))
    assert stats.mean() == pytest.approx(statistics.mean(items), abs=1e-12)
    assert stats.stdev() == pytest.approx(statistics.pstdev(items), abs=1e-12)
    assert stats.sample_variance() == pytest.approx(statistics.variance(items), abs=1e-12)
    counts = [sum(-5 <= x < 0 for x in items), sum(0 <= x <= 9 for x in items)]
    assert data.histogram([-5, 0, 9]) == ([-5, 0, 9], counts)


def test_statistics_of_vectors_are_by_place(sc):
    vectors = np.array([[n, 1e9 + n % 7, math.inf if n == 3 else 0] for n in range(50)])
    stats = sc.parallelize(list(vectors), 3).stats()
    assert stats.mean().tolist() == pytest.approx([24.5, vectors[:, 1].mean(), math.inf])
    assert stats.stdev()[:2] == pytest.approx(vectors[:, :2].std(0))
    assert (stats.count(), stats.max().tolist()) == (50, vectors.max(0).tolist())
    for count in (1, 2):
        with pytest.raises(shoal.Error, match=r"one shape, not \(2,\) and \(1,\)"):
            sc.parallelize([np.ones(2), np.ones(1)], count).mean()


def test_unique_ids_are_those_of_pyspark(sc):
    ids = sc.parallelize("abcde", 3).zip_with_unique_id().collect()
    assert ids == [("a", 0), ("b", 1), ("c", 4), ("d", 2), ("e", 5)]


def test_an_empty_dataset(sc):
    empty = sc.parallelize([], 2)
    assert (empty.is_empty(), list(empty), empty.take_sample(True, 3)) == (True, [], [])
    assert math.isnan(empty.mean())
    assert empty.to_arrow().num_rows == 0
    for action in (empty.first, empty.min, lambda: empty.histogram(2)):
        with pytest.raises(shoal.UsageError, match="empty"):
            action()


@few
@example(MANY, 2, 3)
@given(pairs, partitions, partitions)
def test_merging_and_grouping_by_key(either, items, before, after):
    items = [(key, str(value)) for key, value in items]
    data, groups = either.parallelize(items, before), grouped(items)
    joined = [(key, "".join(values)) for key, values in groups.items()]
    same(data.fold_by_key("", add, after), joined)
    same(data.reduce_by_key(add).reduce_by_key(add), joined)
    assert dict(data.combine_by_key(lambda v: [v], lambda a, v: [*a, v], add).collect()) == groups
    assert dict(data.group_by_key(after).collect()) == groups
    assert dict(data.aggregate_by_key([], lambda a, v: [*a, v], add, after).collect()) == groups
    same(data.map_reduce(lambda pair: [pair], lambda key, values: [(key, "".join(values))]), joined)
    assert dict(data.group_by(itemgetter(1)).collect()) == grouped((p[1], p) for p in items)
    same(data.distinct(after), set(items))


@few
@example(MANY, [*MANY[:20], (77, 1)], 2)
@example(MANY, [(1, 1), (2, 2), (77, 3)], None)
@given(pairs, pairs, st.none() | partitions)
def test_joins_and_cogroup(either, left, right, count):
    ours, theirs = either.parallelize(left, 3), either.parallelize(right, 2)
    for method, keeps in JOINS.items():
        same(getattr(ours, method)(theirs, count), outer_join(left, right, *keeps))
    lefts, rights = grouped(left), grouped(right)
    expected = {key: (lefts[key], rights[key]) for key in {**lefts, **rights}}
    assert dict(ours.cogroup(theirs, count).collect()) == expected


@few
@example(MANY + MANY, MANY[:4])
@given(numbered, numbered)
def test_set_operations(either, left, right):
    ours, theirs = either.parallelize(left, 3), either.parallelize(right, 2)
    same(ours.intersection(theirs), set(left) & set(right))
    same(ours.subtract(theirs), [pair for pair in left if pair not in right])
    same(ours.subtract_by_key(theirs, 2), [pair for pair in left if pair[0] not in dict(right)])


@few
@example(MANY, False, 1)
@example(MANY, True, 2)
@given(numbered, st.booleans(), partitions)
def test_sorts_are_stable(either, items, ascending, count):
    data = either.parallelize(items, 4)
    expected = sorted(items, key=itemgetter(0), reverse=not ascending)
    assert data.sort_by_key(ascending, count).collect() == expected
    assert data.sort_by_key(ascending, count, str).collect() == expected
    parts = data.repartition_and_sort_within_partitions(3, lambda key: key, ascending)
    assert parts.glom().collect() == [[p for p in expected if p[0] % 3 == n] for n in range(3)]


def test_a_custom_partitioner_is_not_mistaken_for_the_hash(sc):
    data = sc.parallelize(MANY, 2)
    placed = data.reduce_by_key(add, 2, lambda key: key // 5)
    assert placed.keys().glom().map(sorted).collect() == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    assert placed.join(data.reduce_by_key(add, 2)).count() == 10


@few
@given(st.integers(0, 50), partitions, st.integers(0, 60), st.integers(0, 9))
def test_samples_hold_only_records_of_the_dataset(sc, length, count, wanted, seed):
    items = list(range(length))
    data = sc.parallelize(items, count)
    half = data.sample(False, 0.5, seed).collect()
    assert half == [item for item in items if item in half]
    assert (data.sample(False, 1).collect(), data.sample(True, 0).collect()) == (items, [])
    taken = data.take_sample(False, wanted, seed)
    assert len(taken) == len(set(taken) & set(items)) == min(wanted, length)
    one, other = data.random_split([1, 2], seed)
    same(one + other, items)


def test_samples(sc):
    data = sc.range(10_000, partitions=3)
    tenth = data.sample(False, 0.1).collect()
    assert 800 < len(set(tenth)) == len(tenth) < 1200
    assert tenth != data.sample(False, 0.1).collect()
    assert data.sample(False, 0.1, 7).collect() == data.map(int).sample(False, 0.1, 7).collect()
    assert 19_000 < data.sample(True, 2).count() < 21_000
    small, large = (part.collect() for part in data.random_split([1, 3]))
    assert sorted(small + large) == list(range(10_000))
    assert 2200 < len(small) < 2800
    taken = data.take_sample(False, 500, 1)
    assert len(set(taken)) == 500
    assert 4400 < statistics.mean(taken) < 5600
    counts = Counter(sc.range(3).take_sample(True, 3000, 1))
    assert all(850 < counts[n] < 1150 for n in range(3))


def test_even_histogram_buckets_leave_out_missing_values(sc):
    data = sc.parallelize([*range(51), None, math.nan], 3)
    assert data.histogram(2) == ([0, 25, 50], [25, 26])


def test_zip_refuses_unequal_sides(sc):
    with pytest.raises(shoal.UsageError, match="2 and 3"):
        sc.range(6, partitions=2).zip(sc.range(6, partitions=3)).count()
    with pytest.raises(shoal.TaskError, match="more on the right"):
        sc.range(6, partitions=2).zip(sc.range(8, partitions=2)).count()


def test_arrow_in_and_out(sc):
    data = sc.parallelize([{"a": 1}, {"a": 2, "b": "x"}, {"a": 2.5}], 2)
    assert data.to_arrow().to_pydict() == {"a": [1, 2, 2.5], "b": [None, "x", None]}
    doubled = data.map_batches(lambda batch: pa.record_batch({"c": pc.multiply(batch["a"], 2)}))
    assert doubled.collect() == [{"c": 2}, {"c": 4}, {"c": 5}]
    point = namedtuple("point", "x y")
    assert sc.parallelize([point(1, 2)]).to_pandas().to_dict("records") == [{"x": 1, "y": 2}]


def test_foreach_visits_every_record(sc):
    seen, data = sc.counter("seen"), sc.range(10, partitions=3)
    data.foreach(seen.add)
    data.foreach_partition(lambda numbers: seen.add(sum(numbers)))
    assert seen.value == 90


def test_take_reads_only_what_it_needs(sc, cluster):
    data = sc.parallelize([1, 2, 3, 0, *range(96)], 10)
    inverses = data.filter(lambda x: 1 / x).flat_map(lambda x: (6 // x for _ in "a"))
    assert inverses.map_partitions(iter).take(3) == [6, 3, 2]
    assert sc.range(1).flat_map(itertools.count).take(2) == [0, 1]
    assert len(cluster.attempts(sc.job_id)) == 2


def test_iteration_computes_only_as_far_as_it_is_read(sc, cluster):
    assert list(itertools.islice(sc.range(1000, partitions=100), 15)) == list(range(15))
    assert len(cluster.attempts(sc.job_id)) == 3


def test_a_collect_past_the_limit_is_refused_with_advice(cluster):
    with cluster.connect(max_collect="1MB") as sc:
        data = sc.range(100_000, partitions=8)
        with pytest.raises(shoal.UsageError, match=r"max_collect allows 1 MB.*for record in"):
            data.collect()
        assert sum(data) == sum(range(100_000))
        uneven = sc.range(20_000, partitions=1) + sc.range(20, partitions=20)
        assert uneven.collect() == [*range(20_000), *range(20)]
