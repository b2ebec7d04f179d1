"""Check a queue under kills: `python -m benchmarks.queues [--postgres] [--items N]`."""

import argparse
import os
import random
import signal
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.locks import own_cluster

TARGET = 2000


def kill_workers(folder: Path, done: threading.Event, killed: list[int]) -> None:
    """Workers leave their ids in the folder. One of them is killed about every second."""
    rng = random.Random(1)
    while not done.wait(rng.uniform(0.5, 1.5)):
        if marks := list(folder.iterdir()):
            mark = rng.choice(marks)
            with suppress(ProcessLookupError):
                os.kill(int(mark.name), signal.SIGKILL)
                killed.append(int(mark.name))
            mark.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--items", type=int, default=100_000)
    options = parser.parse_args()
    with ExitStack() as stack:
        cluster = own_cluster(stack, options.postgres)
        (folder := cluster.home / "workers").mkdir()
        queue = stack.enter_context(cluster.connect()).queue("numbers")

        def square(number: int) -> int:
            if number % 100 == 0:
                (folder / str(os.getpid())).touch()
            return number * number

        began = time.monotonic()
        queue.put_many(range(options.items), key=str)
        put, done, killed = time.monotonic(), threading.Event(), []
        killer = threading.Thread(target=kill_workers, args=(folder, done, killed), daemon=True)
        killer.start()
        counts = queue.process(square, batch=100)
        done.set()
        rate = options.items / (time.monotonic() - put)
        killer.join()
        items = list(queue.items())
    right = [(i.value, i.result) for i in items] == [(n, n * n) for n in range(options.items)]
    print(f"put {options.items / (put - began):,.0f} a second; processed {rate:,.0f} a second")
    print(f"{len(killed)} workers killed, {sum(i.attempts > 1 for i in items):,} items taken over")
    print(counts, "each with its one result" if right else "WITH WRONG RESULTS")
    raise SystemExit(0 if right and killed and rate >= TARGET else 1)


if __name__ == "__main__":
    main()
