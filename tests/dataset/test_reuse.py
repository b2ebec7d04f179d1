"""Records wait in batches, but the next function must see each as it was given."""

import json
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pytest

WORDS = [word for n in range(300) for word in [f"w{n}"] * (n % 4 + 1)]
RUNS = [(f"w{n}", n % 4 + 1) for n in range(300)]


def count(items):
    return sum(1 for _ in items)


@pytest.mark.parametrize("max_bad_records", [0, 1])
def test_the_groups_of_groupby_are_whole_in_later_functions(cluster, max_bad_records):
    def wrapped(words):
        for key, group in groupby(words):
            yield key, (word.upper() for word in group)

    with cluster.connect(max_bad_records=max_bad_records) as sc:
        words = sc.parallelize(WORDS, 1)
        for groups in (
            words.map_partitions(groupby),
            words.map_partitions(wrapped).filter(bool),
            words.map_partitions(lambda each: enumerate(groupby(each))).values(),
            sc.parallelize([[]] * 40 + [WORDS], 1).flat_map(groupby),
        ):
            assert groups.map_values(count).collect() == RUNS


def test_a_record_that_a_generator_changes_is_seen_as_it_was_yielded(sc):
    def tagged(row):
        for tag in range(50):
            row["tag"] = tag
            yield row

    rows, tags = sc.parallelize([{}, {}], 1), [{"tag": tag} for tag in range(50)] * 2
    assert rows.flat_map(tagged).collect() == tags
    assert rows.key_by(len).flat_map_values(tagged).values().collect() == tags


def test_buffers_that_a_generator_reuses_keep_what_they_held(sc):
    @dataclass
    class Latest:
        n: int

    def reusing(numbers):
        chunk, window, vector, latest = [], deque(maxlen=1), np.zeros(1, int), Latest(0)
        for n in numbers:
            chunk.append(n)
            window.append(n)
            vector[0] = latest.n = n
            yield chunk, (window, vector), latest
            chunk.clear()

    seen = sc.range(100, partitions=1).map_partitions(reusing)
    listed = seen.map(lambda r: [*r[0], *r[1][0], *r[1][1].tolist(), r[2].n])
    assert listed.collect() == [[n] * 4 for n in range(100)]


def test_a_function_that_changes_one_side_of_a_join_gives_a_record_for_each_match(sc):
    def enriched(both):
        n, row = both
        row["n"] = n
        return row

    joined = sc.parallelize([(1, n) for n in range(60)], 1).join(sc.parallelize([(1, {})]))
    texts = joined.map_values(enriched).values().map(json.dumps).collect()
    assert texts == [json.dumps({"n": n}) for n in range(60)]


def test_a_total_that_grows_in_place_is_seen_at_each_step(sc):
    def running(numbers):
        total = np.zeros(1, int)
        for n in numbers:
            total += n
            yield total

    totals = sc.range(40, partitions=1).map_partitions(running).map(np.ndarray.item)
    assert totals.collect() == [n * (n + 1) // 2 for n in range(40)]


def test_objects_of_classes_with_their_own_ways_are_not_copied(sc):
    class Attributes(dict):
        def __init__(self):
            self.__dict__ = self

    class Tree(defaultdict):
        def __init__(self):
            super().__init__(Tree)

    @dataclass
    class Proxy:
        inner: dict

        def __getattr__(self, name):
            return self.inner[name]

    def make(n):
        made = Attributes(), Tree(), Proxy({"n": n})
        made[0]["n"] = made[1]["n"] = n
        return made

    def use(made):
        made[0]["n"] += 10
        return made[0].n + made[1]["n"] + made[2].n

    assert sc.range(3, partitions=1).map(make).map(use).collect() == [10, 13, 16]
