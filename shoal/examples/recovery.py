import time
from collections.abc import Iterable
from typing import Any

from shoal import Context


def main(sc: Context, seconds: float = 1.0) -> dict[int, int]:
    """Count last digits, slowly enough that there is time to kill a node and watch the recovery."""

    def slowly(records: Iterable[Any]) -> Iterable[Any]:
        time.sleep(seconds)
        return records

    digits = (
        sc.range(1_000_000, partitions=36).map_partitions(slowly).map(lambda n: (n * n % 10, 1))
    )
    counts = digits.reduce_by_key(lambda a, b: a + b, 12)
    return dict(sorted(counts.map_partitions(slowly).collect()))
