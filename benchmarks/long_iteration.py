"""Show what early and late rounds of `iterate` cost, in time and on the nodes' disks."""

import os
import time
from contextlib import suppress
from operator import add
from pathlib import Path

import numpy as np

import shoal
from benchmarks.engines import shoal_cluster

KEYS, ROUNDS = 20_000, 200


def megabytes_in(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            total += path.stat().st_size
    return total / 2**20


def main():
    with shoal_cluster(nodes=2) as environment:
        os.environ.update(environment)
        nodes, times, sizes = Path(environment["SHOAL_HOME"], "nodes"), [], []

        def step(pairs):
            times.append(time.perf_counter())
            if len(times) in (19, ROUNDS - 1):
                sizes.append(megabytes_in(nodes))
            moved = pairs.map(lambda pair: ((pair[0] + 1) % KEYS, pair[1] + 1))
            return moved.reduce_by_key(add)

        with shoal.connect() as sc:
            last = sc.range(KEYS).map(lambda key: (key, 0)).iterate(step, max_rounds=ROUNDS + 1)
            assert last.values().sum() == KEYS * (ROUNDS + 1)
    seconds = np.diff(times)
    for first, size in zip((2, ROUNDS - 19), sizes, strict=True):
        usual = 1000 * np.median(seconds[first - 1 : first + 19])
        print(f"rounds {first} to {first + 19}: median {usual:.0f} ms, {size:.1f} MB on the nodes")


if __name__ == "__main__":
    main()
