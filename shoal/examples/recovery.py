import time


def slowly(records, seconds):
    time.sleep(seconds)
    return records


def main(sc, seconds: float = 1.0):
    """Count last digits, slowly enough that there is time to kill a node and watch the recovery."""
    squares = sc.range(1_000_000, partitions=30).map(lambda n: n * n)
    digits = squares.map_partitions(lambda part: slowly(part, seconds)).map(lambda n: (n % 10, 1))
    counts = digits.reduce_by_key(lambda a, b: a + b, 12)
    return dict(sorted(counts.map_partitions(lambda part: slowly(part, seconds)).collect()))
