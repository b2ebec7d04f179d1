"""Each operator gives what the same thing gives on a plain list."""

import random
from collections import Counter, defaultdict
from operator import add

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shoal
from tests.support.spilling import held

keys = st.one_of(st.integers(-2, 5), st.text("ab", max_size=2), st.none())
pairs = st.lists(st.tuples(st.one_of(keys, st.tuples(keys, keys)), st.text("xyz", max_size=2)))
partitions = st.integers(1, 4)
quick = settings(max_examples=15)


def grouped(items):
    groups = defaultdict(list)
    for key, value in items:
        groups[key].append(value)
    return groups


@quick
@given(st.lists(st.integers(-50, 50)), partitions)
def test_narrow_operators_and_actions(sc, items, count):
    data = sc.parallelize(items, count).map(lambda x: x + 1).filter(lambda x: x % 3)
    data = data.flat_map(lambda x: [x] * (x % 4)).map_partitions(lambda xs: (-x for x in xs))
    expected = [-x for x in (item + 1 for item in items) if x % 3 for _ in range(x % 4)]
    assert data.collect() == expected
    assert (data.count(), data.sum()) == (len(expected), sum(expected))
    assert data.take(5) == expected[:5]
    assert data.top(3) == sorted(expected, reverse=True)[:3]


@quick
@given(pairs, partitions, partitions)
def test_values_of_a_key_stay_in_order(sc, items, before, after):
    data, groups = sc.parallelize(items, before), grouped(items)
    joined = [(key, "".join(values)) for key, values in groups.items()]
    assert Counter(data.reduce_by_key(add, after).collect()) == Counter(joined)
    assert Counter(data.group_by_key(after).map_values("".join).collect()) == Counter(joined)
    assert dict(data.keys().frequencies().collect()) == {k: len(v) for k, v in groups.items()}


def test_sort_spreads_records_evenly(sc):
    items = random.Random(1).sample(range(10**6), 40_000)
    ordered = sc.parallelize(items, 3).sort_by(lambda x: x, partitions=4)
    sizes = ordered.map_partitions(lambda xs: [sum(1 for _ in xs)]).collect()
    assert all(7_000 < size < 13_000 for size in sizes)


def test_reduce_passes_over_empty_partitions(sc):
    assert sc.parallelize("abcdefg", 9).reduce(add) == "abcdefg"
    with pytest.raises(shoal.Error, match="empty"):
        sc.parallelize([], 2).reduce(add)


@pytest.mark.parametrize("combiner", [None, lambda word, counts: [(word, sum(counts))]])
def test_map_reduce(sc, combiner):
    def mapper(line):
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        yield f"{word}={sum(counts)}"

    lines = sc.parallelize(["a b a", "b a", "c"], 2)
    assert sorted(lines.map_reduce(mapper, reducer, combiner).collect()) == ["a=3", "b=2", "c=1"]


def test_nothing_runs_before_an_action(sc, cluster):
    sc.range(10).map(lambda x: 1 / 0).key_by(str).group_by_key().sort_by(len)
    assert cluster.get(f"/jobs/{sc.job_id}")["stages"] == []


def test_a_cached_dataset_is_computed_once(either, tmp_path):
    def note(x):
        with (tmp_path / str(x)).open("a") as file:
            file.write("x")
        return [x]

    def change(record):
        record.append(0)
        return record

    cached = held(either.range(4, partitions=2).map(note)).cache()
    assert cached.map(change).collect() == [[x, 0] for x in range(4)]
    assert cached.collect() == [[x] for x in range(4)]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["x"] * 4


def test_a_large_result_and_broadcast_arrive_whole(sc):
    table = sc.broadcast({n: str(n) for n in range(50_000)})
    numbers = sc.parallelize(list(range(50_000)), 3)
    assert numbers.map(lambda n: table.value[n]).collect() == list(table.value.values())


def test_a_record_adds_to_a_counter_once(either, cluster):
    sc = either
    seen = sc.counter("seen")
    data = sc.range(100, partitions=4).map(lambda x: seen.add() or x)
    data.take(1)
    data.count()
    data.sort_by(lambda x: -x, partitions=2).collect()
    assert seen.value == 100
    assert cluster.get(f"/jobs/{sc.job_id}")["counters"] == {"seen": 100}


def test_shuffle_bytes_cross_http_between_nodes(sc, cluster):
    data = sc.range(20_000, partitions=4).map(lambda x: (x % 1000, x))
    assert data.group_by_key(2).map_values(sum).values().sum() == sum(range(20_000))
    written, read = cluster.get(f"/jobs/{sc.job_id}")["stages"]
    assert read["bytes_remote"] > 0
    assert read["bytes_local"] > 0
    assert read["bytes_local"] + read["bytes_remote"] == written["bytes_out"]


def test_a_side_that_is_partitioned_is_not_shuffled_again(sc, cluster):
    links = sc.range(100).map(lambda x: (x % 10, x)).group_by_key(2).map_values(len)
    assert links.join(links.map_values(str)).count() == 10
    assert len(cluster.get(f"/jobs/{sc.job_id}")["stages"]) == 2


def test_a_sort_of_a_large_file_samples_only_excerpts_and_still_counts_each_line(
    cluster, sc, tmp_path
):
    lines = [f"{n:0349}" for n in range(100_000)]
    (tmp_path / "lines").write_text("\n".join(lines))
    seen = sc.counter("seen")
    keyed = sc.read_text(tmp_path / "lines", 2).key_by(lambda line: seen.add() or int(line))
    keyed.count()
    ordered = keyed.sort_by_key(False, 4).values()
    assert (ordered.partitions, seen.value) == (4, 100_000)
    lengths = ordered.glom().map(len).collect()
    assert all(20_000 < length < 30_000 for length in lengths)
    assert ordered.map(int).collect() == list(reversed(range(100_000)))
    assert seen.value == 100_000
    assert cluster.get(f"/jobs/{sc.job_id}")["stages"][1]["records_in"] < 5_000
