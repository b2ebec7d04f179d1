"""Keys that other engines have split or merged, in memory and with spilling forced."""

import gc
import math
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from operator import add

import numpy as np
import pytest

import shoal
from shoal.runtime.keys import with_one_nan
from tests.support.spilling import BULK, held, spilled


@dataclass(frozen=True)
class Spot:
    x: object
    y: object = 0


@pytest.fixture
def sizes(either, cluster, budget):
    """How many records each group has, which every way of grouping must agree on."""

    def of(make_keys):
        # Beside bulky keys, so that even a table of counts spills.
        others = [(f"{n}{BULK}", 1) for n in range(24)]
        data = either.range(4, partitions=4).flat_map(lambda _: [(key, 1) for key in make_keys()])
        data += either.parallelize(others, 1)
        ways = [
            data.reduce_by_key(add, 3).values(),
            data.group_by_key(3).values().map(len),
            data.keys().frequencies(3).values(),
            data.join(data, 3).keys().frequencies().values().map(math.isqrt),
        ]
        found, written = [], [0]
        for way in ways:
            found.append(sorted(way.collect()))
            written.append(spilled(cluster.attempts(either.job_id)))
        assert [after > before for before, after in pairwise(written)] == [bool(budget)] * 4
        assert found == [found[0]] * 4
        assert found[0][: len(others)] == [1] * len(others)
        return found[0][len(others) :]

    return of


def test_equal_numbers_are_one_key(sizes):
    assert sizes(lambda: [1, 1.0, True, np.int64(1), Decimal(1), 2]) == [4, 20]


def test_equal_keys_that_pickle_differently_are_one(sizes):
    assert sizes(lambda: [(s := "ab" * 9, s), (s, "".join(list(s)))]) == [8]


def test_keys_with_none(sizes):
    assert sizes(lambda: [None, (None, 1), frozenset([None]), Spot(None)]) == [4] * 4


def test_a_dataclass_key_goes_to_one_partition_whatever_is_beside_it(sc):
    data = sc.parallelize([Spot(n) for n in range(20)]) + sc.parallelize([*map(Spot, range(20)), 0])
    assert data.distinct(5).count() == 21


def test_nan_keys_are_one(sizes):
    def keys():
        nans = [float("nan"), np.float32("nan")]
        return [key for nan in nans for key in (nan, (1, (nan,)), Spot(nan), frozenset([nan]))]

    assert sizes(keys) == [8] * 4


def test_different_keys_with_one_hash_stay_apart(sizes):
    assert sizes(lambda: [-1, -2, -2]) == [4, 8]


def test_classes_of_the_main_module_are_keys_on_every_node(cluster, budget):
    source = """
        import dataclasses, enum

        class Colour(enum.Enum):
            RED = 1
            BLUE = None

        @dataclasses.dataclass(frozen=True)
        class Cell:
            colour: Colour
            label: str | None

        def main(sc):
            cells = sc.range(8, partitions=8).flat_map(lambda _: [Cell(c, None) for c in Colour])
            counts = cells.group_by(lambda cell: cell, 3).map_values(len).collect_as_map()
            return [counts[Cell(colour, None)] for colour in Colour]
    """
    assert cluster.run(source, budget)["result"] == [8, 8]


@pytest.mark.parametrize(("make", "name"), [(list, "list"), (object, "object")])
def test_a_key_with_no_stable_hash_is_named(either, make, name):
    data = held(either.range(4, partitions=2)).map(lambda _: (make(), 1))
    for keyed in (data.group_by_key(), data.reduce_by_key(add), data.keys().distinct()):
        with pytest.raises(shoal.TaskError, match=f"type:? '?{name}"):
            keyed.count()


def test_a_dataclass_with_its_own_equality_is_refused_rather_than_divided(sc):
    @dataclass(frozen=True)
    class Name:
        text: str

        def __eq__(self, other):
            return self.text.lower() == other.text.lower()

        def __hash__(self):
            return hash(self.text.lower())

    with pytest.raises(shoal.TaskError, match=r"type Name .* __eq__"):
        sc.parallelize(["ann", "ANN", "Ann"], 3).map(Name).distinct(3).count()


@pytest.mark.parametrize("missing", [math.nan, None])
def test_the_largest_and_smallest_are_those_of_a_sort(sc, missing):
    data = sc.parallelize([missing, 2.0, 5.0, missing, 1.0, missing, 4.0, 3.0] * 5, 3)
    assert (data.min(), data.max()) == (1.0, 5.0)
    assert data.take_ordered(6) == [1.0] * 5 + [2.0]
    assert data.top(6, key=lambda x: x) == [5.0] * 5 + [4.0]
    assert list(map(repr, data.top(26)[24:])) == ["1.0", repr(missing)]


@pytest.mark.parametrize("ascending", [True, False])
def test_missing_parts_of_tuples_go_last(either, ascending):
    parts = [3.0, math.nan, 1.0, None, np.float64(2)]
    items = [((n % 3, parts[n % 5]), n) for n in range(900)]
    sign = 1 if ascending else -1

    def rank(item):
        first, second = item[0]
        return sign * first, math.inf if second is None or math.isnan(second) else sign * second

    expected = [n for _, n in sorted(items, key=rank)]
    data = either.parallelize(items, 4)
    assert data.sort_by_key(ascending, 7).values().collect() == expected
    best = (data.take_ordered if ascending else data.top)(200, key=lambda item: item[0])
    assert [n for _, n in best] == expected[:200]


def test_nan_can_be_looked_up(sc):
    assert sc.parallelize([(math.nan, 1), (0.5, 2), (math.nan, 3)], 2).lookup(math.nan) == [1, 3]


def test_a_group_reads_as_a_list_does(either):
    def read(group):
        picks = group[0], group[-1], group[300:20:-7], group[5:9], group[9:5], 7 in group
        as_list = str((0, group)), group == list(range(500)), group + group, list("a") + group
        return len(group), list(group), list(group), list(reversed(group)), picks, as_list

    data = either.range(500, partitions=3).key_by(lambda _: "all").group_by_key()
    assert data.map_values(read).collect() == [("all", read(list(range(500))))]


def test_each_key_folds_into_its_own_zero(either):
    def keep(kept, more):
        kept[0] += more[0]
        return kept

    data = either.range(30, partitions=3).map(lambda x: (x % 3, [[x]]))
    folded = data.fold_by_key([[]], keep).collect_as_map()
    assert folded == {key: [list(range(key, 30, 3))] for key in range(3)}
    listed = data.map_values(lambda v: v[0]).fold_by_key([], list.__iadd__)
    assert listed.collect_as_map() == {key: list(range(key, 30, 3)) for key in range(3)}


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("missing", [[None, math.nan], [math.nan]])
def test_missing_sort_keys_go_last(either, ascending, missing):
    data = either.parallelize([3.0, 1.0, *missing, 2.0] * 20, 3)
    ordered = data.sort_by(lambda x: x, ascending, 3).collect()
    assert ordered[:60] == sorted([1.0, 2.0, 3.0] * 20, reverse=not ascending)
    assert list(map(repr, ordered[60:])) == list(map(repr, missing * 20))


@pytest.mark.parametrize("count", [1, 3])
def test_sort_keys_that_do_not_compare_are_both_named(either, count):
    data = held(either.parallelize([(5, BULK), ("five", BULK)], 2))
    with pytest.raises(shoal.Error, match=r"keys (5 and 'five'|'five' and 5) do not compare"):
        data.sort_by_key(partitions=count).collect()


def test_a_function_that_is_not_commutative_sees_partition_order(either):
    letters = held(either.parallelize("abcdefg", 5))
    assert letters.reduce(add) == letters.fold("", add) == "abcdefg"
    keys = [f"{n}{BULK}" for n in range(6)]
    pairs = letters.flat_map(lambda letter: [(key, letter) for key in keys])
    assert pairs.reduce_by_key(add, 2).collect_as_map() == dict.fromkeys(keys, "abcdefg")


@pytest.mark.parametrize(
    "odd", [(5, 1.5), (5, 1), (True, 0.5), (-1, 0.5), (1 << 70, 0.5), [5, 2.0]]
)
def test_sums_of_floats_by_id_are_those_of_a_dict(either, odd):
    items = [(n * 7 % 300, n / 8) for n in range(2000)] + [(400, -0.0)]
    items.insert(1000, odd)
    expected = {}
    for key, value in items:
        expected[key] = expected[key] + value if key in expected else value
    sums = either.parallelize(items, 1).reduce_by_key(add, 2).collect()
    assert sorted(map(repr, sums)) == sorted(map(repr, expected.items()))


def test_missing_times_are_one_group(sc):
    times = sc.range(6, partitions=3).map(lambda _: np.datetime64("NaT", "ns"))
    assert times.frequencies().values().collect() == [6]


@pytest.mark.parametrize("slots", [False, True])
def test_dataclass_keys_with_nan_are_remembered_only_while_they_are_in_use(slots):
    @dataclass(frozen=True, slots=slots)
    class Reading:
        n: int
        value: float

    # What Python generates from 3.13.
    Reading.__eq__ = eval("lambda a, b: a is b or (a.n == b.n and a.value == b.value)")

    def keys(numbers):
        return with_one_nan([Reading(n, float("nan")) for n in numbers])

    table = dict.fromkeys(keys(range(1500)))
    for start in range(1500, 20_000, 100):
        keys(range(start, start + 100))
    assert sum(type(each) is Reading for each in gc.get_objects()) < 4000
    assert all(key in table for key in keys(range(1500)))
