"""Records wait in batches, but the next function must see each as it was given."""

import json
from collections import deque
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
            words.glom().flat_map(groupby),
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
