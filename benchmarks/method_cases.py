"""Every dataset method on several shapes of data, written once for Shoal and PySpark.

Run in an engine's own Python by `benchmarks.methods`. Prints one JSON line for each case.
"""

import importlib
import json
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from operator import add  # noqa: F401

import numpy as np

# The best of these runs counts; a slow case is run fewer times.
RUNS, ENOUGH_SECONDS = 3, 0.2


@dataclass(frozen=True)
class Visit:
    user: int
    page: str


def scrambled(n):
    return n * 2_654_435_761 % (1 << 32)


# Each makes a pair from a number, and says how many of them, relative to the others, are large.
SHAPES = {
    "small": (lambda n: (n % 10, n), 0),
    "distinct": (lambda n: (scrambled(n), n), 1),
    "tuples": (lambda n: ((scrambled(n) % 997, f"k{n % 101}"), n), 1),
    "hot": (lambda n: (0 if n % 10 else n, n), 1),
    "strings": (lambda n: (f"{scrambled(n) % 5003:0200}", f"{n:02000}"), 0.1),
    "dataclasses": (lambda n: (n % 9973, Visit(n, "home")), 0.3),
    "class keys": (lambda n: (Visit(scrambled(n) % 9973, "home"), n), 0.3),
    "arrays": (lambda n: (n % 997, np.full(128, n, float)), 0.1),
}
UNORDERED_KEYS = {"class keys"}


def first(one, other):
    return one


def tally(count, _):
    return count + 1


def key(pair):
    return pair[0]


# The text of each case runs on both engines: method names are put in camel case for PySpark.
CASES = {
    "map": "d.map(key).count()",
    "filter": "d.filter(bool).count()",
    "flat_map": "d.flat_map(iter).count()",
    "map_partitions": "d.map_partitions(iter).count()",
    "map_partitions_with_index": "d.map_partitions_with_index(lambda n, each: each).count()",
    "map_values": "d.map_values(type).count()",
    "flat_map_values": "d.flat_map_values(lambda v: [v, v]).count()",
    "key_by": "d.key_by(len).count()",
    "keys": "d.keys().count()",
    "values": "d.values().count()",
    "glom": "d.glom().map(len).sum()",
    "union": "d.union(d).count()",
    "sample": "d.sample(False, 0.5).count() > 0",
    "random_split": "sum(part.count() for part in d.random_split([1, 2], 1))",
    "zip": "d.zip(d).count()",
    "zip_with_index": "d.zip_with_index().values().sum()",
    "coalesce": "d.coalesce(1).count()",
    "pipe": "d.keys().pipe('cat').count()",
    "reduce_by_key": "d.reduce_by_key(first).count()",
    "fold_by_key": "d.map_values(lambda _: 1).fold_by_key(0, add).count()",
    "aggregate_by_key": "d.aggregate_by_key(0, tally, add).count()",
    "combine_by_key": "d.combine_by_key(lambda _: 1, tally, add).count()",
    "group_by": "d.group_by(key).count()",
    "group_by_key": "d.group_by_key().map_values(len).values().max()",
    "distinct": "d.keys().distinct().count()",
    "sort_by": "d.sort_by(key).count()",
    "sort_by_key": "d.sort_by_key(False).count()",
    "partition_by": "d.partition_by(4).count()",
    "repartition": "d.repartition(4).count()",
    "repartition_and_sort": "d.repartition_and_sort_within_partitions(4).count()",
    "join": "d.join(one_each).count()",
    "left_outer_join": "d.left_outer_join(one_each).count()",
    "right_outer_join": "d.right_outer_join(one_each).count()",
    "full_outer_join": "d.full_outer_join(one_each).count()",
    "cogroup": "d.cogroup(one_each).count()",
    "intersection": "d.keys().intersection(one_each.keys()).count()",
    "subtract": "d.keys().subtract(one_each.keys()).count()",
    "subtract_by_key": "d.subtract_by_key(one_each).count()",
    "cartesian": "d.cartesian(few).count()",
    "cache": "(lambda c: [c.count(), c.count(), c.unpersist()][1])(d.map(tuple).cache())",
    "parallelize": "sc.parallelize(list(map(make, range(length))), 2).count()",
    "broadcast": "(lambda b: few.map(lambda n: len(b.value)).sum())(sc.broadcast(d.collect()))",
    "checkpoint": "(lambda c: [c.checkpoint(), c.count(), c.count()][2])(d.map(tuple))",
    "wide_shuffle": "sc.parallelize(range(length), 2000).map(make).partition_by(2000).count()",
    "collect": "len(d.collect())",
    "collect_as_map": "len(d.collect_as_map())",
    "iterate": "sum(1 for _ in iterate(d))",
    "count": "d.count()",
    "first": "repr(key(d.first()))",
    "take": "repr(key(d.take(50)[49]))",
    "is_empty": "d.is_empty()",
    "top": "repr(key(d.top(10, key)[9]))",
    "take_ordered": "repr(key(d.take_ordered(10, key)[9]))",
    "take_sample": "len(d.take_sample(False, 10))",
    "max": "repr(key(d.max(key)))",
    "min": "repr(key(d.min(key)))",
    "reduce": "repr(key(d.reduce(first)))",
    "tree_reduce": "len(d.tree_reduce(first))",
    "fold": "numbers.fold(0, add)",
    "aggregate": "d.aggregate(0, tally, add)",
    "tree_aggregate": "d.tree_aggregate(0, tally, add)",
    "sum": "numbers.sum()",
    "mean": "numbers.mean()",
    "stdev": "numbers.stdev()",
    "variance": "numbers.variance()",
    "sample_stdev": "numbers.sample_stdev()",
    "sample_variance": "numbers.sample_variance()",
    "stats": "numbers.stats().count()",
    "histogram": "numbers.histogram([0, 1, 2])[1]",
    "count_by_key": "len(d.count_by_key())",
    "count_by_value": "len(d.keys().count_by_value())",
    "lookup": "len(d.lookup(make(1)[0]))",
    "foreach": "d.foreach(len)",
    "foreach_partition": "d.foreach_partition(lambda each: sum(1 for _ in each))",
}
_NEED_ORDER = re.compile(r"sort|top|ordered|^max|^min")


def in_camel_case(code):
    return re.sub(r"\.\w+", lambda m: re.sub(r"_(.)", lambda c: c[1].upper(), m[0]), code)


def main(name, slots, count, *chosen):
    engine = importlib.import_module(f"benchmarks.on_{name}").Engine(None, int(slots))
    engine.tiny(None)
    with tempfile.TemporaryDirectory() as folder:
        if name == "spark":
            engine.sc.setCheckpointDir(folder)
        for shape, case in map(json.loads, chosen):
            times = []
            while len(times) < RUNS and sum(times) < ENOUGH_SECONDS:
                seconds, answer = run(name, engine.sc, int(slots), int(count), shape, case)
                times.append(seconds)
            print(json.dumps([shape, case, min(times), answer]), flush=True)


def run(name, sc, slots, count, shape, case):
    """From datasets that are made anew, so that no run reuses the shuffles of another."""
    spell, (make, share) = in_camel_case if name == "spark" else str, SHAPES[shape]
    length = max(100, int(share * count))
    d = sc.parallelize(range(length), slots).map(make)
    names = globals() | {"sc": sc, "d": d, "make": make, "length": length}
    names["few"] = sc.parallelize(range(5), 1)
    names["one_each"] = eval(spell("d.keys().distinct().map(lambda k: (k, 1))"), names)
    names["numbers"] = d.map(lambda pair: len(pair) / 2)
    names["iterate"] = (lambda d: d.toLocalIterator()) if name == "spark" else iter
    started = time.perf_counter()
    answer = eval(spell(CASES[case]), names)
    return time.perf_counter() - started, answer


def applies(shape, case):
    if case == "wide_shuffle":
        return shape == "distinct"
    return not (shape in UNORDERED_KEYS and _NEED_ORDER.search(case))


if __name__ == "__main__":
    # As a module with a name, so that workers find its classes and functions by import.
    importlib.import_module("benchmarks.method_cases").main(*sys.argv[1:])
