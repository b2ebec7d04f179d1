"""Sort, group and join far more than the nodes' memory: are they right, bounded and linear?

Each size is run three times, and the quickest counts. In a virtual machine, the first write to
memory that the host has not yet given costs many times what later ones do, and only the larger
input needs new memory for its files. The first runs' growth is printed too.
"""

import argparse
import sys
import threading
import time
from contextlib import contextmanager, suppress
from operator import itemgetter

import numpy as np
import psutil

from shoal.protocol.options import parse_size
from tests.support.clusters import temporary_cluster

RECORD = 500
STEP = 1_000_003
RUNS = 3
MOST_MEMORY, MOST_GROWTH = 1.5, 12


def records(sc, count):
    """Each number below `count` once, scrambled, in a key and in a value."""
    numbers = sc.range(count, partitions=8).map(lambda n: n * STEP % count)
    return numbers.map(lambda n: (f"{n:010}", f"{n:010}".ljust(RECORD - 10)))


def sort(sc, count):
    def in_order(pairs):
        yield sum(int(key) == n for n, (key, _) in enumerate(pairs))

    return records(sc, count).sort_by_key(True, 1).map_partitions(in_order).sum()


def group(sc, count):
    groups = records(sc, count).values().group_by(lambda value: value[:9], 1)
    return groups.map(lambda pair: sum(value[:9] == pair[0] for value in pair[1])).sum()


def one_key(sc, count):
    groups = records(sc, count).values().group_by(len, 1).values()
    total = groups.map(lambda values: sum(int(value[:10]) for value in values)).sum()
    return count * (total == count * (count - 1) // 2)


def join(sc, count):
    half = records(sc, count // 2)
    return 2 * half.join(half, 1).filter(lambda pair: pair[1][0] == pair[1][1]).count()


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
    parser.add_argument("workloads", nargs="*", default=["sort", "group", "one_key", "join"])
    parser.add_argument("--memory", default="64MB")
    parser.add_argument("--times", type=int, default=20, help="the larger input, over the memory")
    arguments = parser.parse_args()
    memory, passed = parse_size(arguments.memory), True
    large = arguments.times * memory // RECORD // 20 * 20
    with temporary_cluster("--nodes", 1, "--slots", 1, "--memory", arguments.memory) as cluster:
        node = psutil.Process(cluster.described["pids"]["node-1"])
        idle = resident(node)
        for name in arguments.workloads:
            smalls, bigs = (
                [run(cluster, node, name, count) for _ in range(RUNS)]
                for count in (large // 10, large)
            )
            small, big = (min(runs, key=itemgetter("seconds")) for runs in (smalls, bigs))
            growth = big["seconds"] / small["seconds"]
            user, system = big["cpu"] / small["cpu"]
            above = (max(result["peak"] for result in smalls + bigs) - idle) / memory
            right = all(result["right"] and result["spilled"] for result in smalls + bigs)
            passed &= right and above <= MOST_MEMORY and growth <= MOST_GROWTH
            print(
                f"{name}: {'right' if right else 'WRONG, or no spill'}; "
                f"{small['seconds']:.2f} s, and {big['seconds']:.2f} s for ten times as much "
                f"({growth:.1f}×; user {user:.1f}×, system {system:.1f}×; "
                f"first runs {bigs[0]['seconds'] / smalls[0]['seconds']:.1f}×); "
                f"memory above idle {above:.2f}× the budget",
                flush=True,
            )
    sys.exit(0 if passed else 1)


def run(cluster, node, name, count):
    with cluster.connect(retries=0) as sc, peak_of(node) as peak:
        sc.range(1).count()
        started, before = time.perf_counter(), worked(node)
        right = globals()[name](sc, count) == count
        seconds, cpu = time.perf_counter() - started, worked(node) - before
    spilled = sum(stage["bytes_spilled"] for stage in cluster.get(f"/jobs/{sc.job_id}")["stages"])
    return {"right": right, "seconds": seconds, "cpu": cpu, "peak": peak[0], "spilled": spilled}


if __name__ == "__main__":
    main()
