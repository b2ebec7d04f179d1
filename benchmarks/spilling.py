"""Sort, group and join far more than the nodes' memory: are they right, bounded and linear?

Each size is run three times, and the quickest counts. The first runs' growth is printed too.
By default one task gets all the data, so that it must spill.
"""

import argparse
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import psutil

from shoal.protocol.options import parse_size
from tests.support.clusters import temporary_cluster

STEP = 1_000_003
RUNS = 3
MOST_MEMORY, MOST_GROWTH = 1.5, 12


@dataclass(frozen=True)
class Data:
    """Each number below `count` once, scrambled, in a key and in a value."""

    count: int
    record: int
    partitions: int | None

    def pairs(self, sc, share=1):
        count, width = self.count // share, self.record - 10
        numbers = sc.range(count, partitions=8).map(lambda n: n * STEP % count)
        return numbers.map(lambda n: (f"{n:010}", f"{n:010}".ljust(width)))


def sort(sc, data):
    def span(pairs):
        numbers = (int(key) for key, _ in pairs)
        for first in numbers:
            yield first, first + 1 + sum(n == at for at, n in enumerate(numbers, first + 1))

    spans = data.pairs(sc).sort_by_key(True, data.partitions).map_partitions(span).collect()
    return [0, *(end for _, end in spans)] == [*(start for start, _ in spans), data.count]


def group(sc, data):
    groups = data.pairs(sc).values().group_by(lambda value: value[:9], data.partitions)
    whole = groups.filter(lambda pair: [value[:9] for value in pair[1]] == [pair[0]] * 10)
    return whole.count() == data.count // 10


def one_key(sc, data):
    groups = data.pairs(sc).values().group_by(len, data.partitions).values()
    totals = groups.map(lambda values: sum(int(value[:10]) for value in values)).collect()
    return totals == [data.count * (data.count - 1) // 2]


def join(sc, data):
    half = data.pairs(sc, 2)
    joined = half.join(half, data.partitions)
    return joined.filter(lambda pair: pair[1][0] == pair[1][1]).count() == data.count // 2


def reduce(sc, data):
    twice = data.pairs(sc, 2) + data.pairs(sc, 2)
    merged = twice.reduce_by_key(lambda one, other: one + other[:10], data.partitions)
    return merged.filter(lambda pair: pair[1].endswith(pair[0])).count() == data.count // 2


def distinct(sc, data):
    twice = data.pairs(sc, 2) + data.pairs(sc, 2)
    return twice.distinct(data.partitions).count() == data.count // 2


WORKLOADS = {each.__name__: each for each in (sort, group, one_key, join, reduce, distinct)}


def resident(node):
    """Of the node and its runners, with shared pages counted once."""
    total = 0
    for process in (node, *node.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def worked(node):
    """The user and system seconds of the node and its runners, which depend less on other work."""
    total = np.zeros(2)
    for process in (node, *node.children(recursive=True)):
        with suppress(psutil.Error):
            times = process.cpu_times()
            total += times.user + times.children_user, times.system + times.children_system
    return total


@contextmanager
def peak_of(node):
    peak, done = [0], threading.Event()

    def sample():
        while not done.wait(0.2):
            peak[0] = max(peak[0], resident(node))

    threading.Thread(target=sample, daemon=True).start()
    yield peak
    done.set()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spilling", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--memory", default="64MB")
    parser.add_argument("--times", type=int, default=20, help="the larger input, over the memory")
    parser.add_argument("--record", type=int, default=500, help="the bytes of text in each")
    parser.add_argument("--partitions", type=int, default=1, help="with 0, Shoal chooses")
    arguments = parser.parse_args()
    memory, passed = parse_size(arguments.memory), True
    large = arguments.times * memory // arguments.record // 200 * 200
    sizes = [Data(n, arguments.record, arguments.partitions or None) for n in (large // 10, large)]
    with temporary_cluster("--nodes", 1, "--slots", 1, "--memory", arguments.memory) as cluster:
        node = psutil.Process(cluster.described["pids"]["node-1"])
        idle = resident(node)
        for name in arguments.workloads:
            smalls, bigs = ([run(cluster, node, name, data) for _ in range(RUNS)] for data in sizes)
            small, big = (min(runs, key=itemgetter("seconds")) for runs in (smalls, bigs))
            growth = big["seconds"] / small["seconds"]
            user, system = big["cpu"] / small["cpu"]
            above = (max(result["peak"] for result in smalls + bigs) - idle) / memory
            right = all(result["right"] for result in smalls + bigs)
            spilled = all(result["spilled"] for result in smalls + bigs)
            passed &= right and above <= MOST_MEMORY and growth <= MOST_GROWTH
            passed &= spilled or not arguments.partitions
            print(
                f"{name}: {'right' if right else 'WRONG'}{'' if spilled else ', no spill'}; "
                f"{small['seconds']:.2f} s, and {big['seconds']:.2f} s for ten times as much "
                f"({growth:.1f}×; user {user:.1f}×, system {system:.1f}×; "
                f"first runs {bigs[0]['seconds'] / smalls[0]['seconds']:.1f}×); "
                f"memory above idle {above:.2f}× the budget",
                flush=True,
            )
    sys.exit(0 if passed else 1)


def run(cluster, node, name, data):
    with cluster.connect(retries=0) as sc, peak_of(node) as peak:
        sc.range(1).count()
        started, before = time.perf_counter(), worked(node)
        right = WORKLOADS[name](sc, data)
        seconds, cpu = time.perf_counter() - started, worked(node) - before
    spilled = sum(stage["bytes_spilled"] for stage in cluster.get(f"/jobs/{sc.job_id}")["stages"])
    return {"right": right, "seconds": seconds, "cpu": cpu, "peak": peak[0], "spilled": spilled}


if __name__ == "__main__":
    main()
