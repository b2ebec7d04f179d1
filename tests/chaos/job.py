"""The job that chaos runs, as a job file and through `connect()`."""

import os
import random
import time
from operator import add


def slowly(records):
    time.sleep(0.15)
    return records


def main(sc, input: str, output: str):
    lines_seen = sc.counter("lines")

    def split(line):
        lines_seen.add()
        return line.split()

    words = sc.read_text(input, 6).map_partitions(slowly).flat_map(split).cache()
    counts = words.frequencies(4).map_partitions(slowly)
    counts.sort_by(lambda pair: pair[0], partitions=3).map_partitions(slowly).write_text(output)

    # These keys come out differently whenever a task is run again.
    scattered = words.key_by(lambda _: os.urandom(1)).group_by_key(5).map_partitions(slowly)
    letters = scattered.flat_map(lambda pair: pair[1]).map(len).sum()

    drawn = counts.map_values(lambda _: random.random()).cache()
    total = drawn.values().sum()
    joined = drawn.join(counts, 3).map_partitions(slowly)
    again = joined.map(lambda pair: (0, pair[1][0])).reduce_by_key(add).collect()[0][1]
    return {"letters": letters, "lines": lines_seen.value, "repeats": abs(total - again) < 1e-6}
