"""Check streams: `python -m benchmarks.streams faults|latency|long`.

Each runs a windowed count, joined to a table, from a Redis stream on a cluster of its own.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.clusters import Cluster
from tests.support.redis_source import SourceRedis
from tests.support.waiting import until

COUNT = """
    import os
    def main(sc, url: str, output: str, total: int, most: int, emit: str, pid: str):
        with open(pid, "w") as file:
            file.write(str(os.getpid()))
        regions = sc.range(50).map(lambda n: (n, f"region {n % 7}"))
        events = sc.read_stream(url, "events", max_records=most)
        located = events.map(lambda e: (int(e["shop"]), int(e["at"]))).join(regions).values()
        windows = located.map(lambda p: p[::-1]).window(10, time=int, lateness=5, emit=emit)
        ending = {"until": lambda progress: progress.records >= total, "flush": True}
        if output.startswith("sqlite"):
            return windows.count().write_database(output, "counts", **ending)
        return windows.count().write_json(output, **ending)
"""


class Bench:
    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shoal-")))
        self.source = SourceRedis(self.folder)
        stack.callback(self.source.stop)
        self.cluster = Cluster(self.folder / "home", "--nodes", 2, "--slots", 1)
        stack.callback(self.cluster.stop)
        self.output = self.folder / "out"

    def start(self, total: int, most: int, emit: str = "final", output: str = "") -> str:
        where = {
            "url": self.source.url,
            "output": output or self.output,
            "pid": self.folder / "pid",
        }
        return self.cluster.submit(COUNT, total=total, most=most, emit=emit, **where)

    def batches(self) -> int:
        with suppress(httpx.HTTPError):
            for stream in self.cluster.items("/streams"):
                return stream["progress"].get("batches", 0)
        return 0

    def feed(self, batches: range) -> float:
        """Add ten records for each of these batches. Returns the seconds that they took."""
        began, numbers = time.monotonic(), range(10 * batches.start, 10 * batches.stop)
        self.source.add("events", *({"shop": n % 50, "at": n // 4} for n in numbers))
        while self.batches() < batches.stop:
            time.sleep(0.25)
        self.source.client.xtrim("events", 1)
        return time.monotonic() - began

    def driver(self) -> psutil.Process:
        return psutil.Process(int((self.folder / "pid").read_text()))


def faults(bench: Bench, options: argparse.Namespace) -> bool:
    rng, cluster = random.Random(options.seed), bench.cluster
    total = 16_800 * options.repeats
    events = [{"shop": rng.randrange(55), "at": n // 50 + rng.randrange(5)} for n in range(total)]
    database = bench.folder / "out.db"
    job = bench.start(total, 200, output=f"sqlite:///{database}" if options.database else "")

    def kill_source() -> None:
        bench.source.stop()
        bench.source.start()

    kills = {
        name: lambda name=name: cluster.kill(name)
        for name in ("node-1", "node-2", "coordinator", "redis", "web")
    }
    kills |= {"driver": lambda: bench.driver().send_signal(signal.SIGKILL), "source": kill_source}
    victims = [*kills] * options.repeats
    rng.shuffle(victims)
    share = -(-total // len(victims))
    for number, victim in enumerate(victims):
        done = bench.batches()
        bench.source.add("events", *events[number * share : (number + 1) * share])
        until(lambda done=done: bench.batches() > done + 3, 120)
        time.sleep(rng.random() * 0.1)
        kills[victim]()
        print(f"killed {victim} after batch {bench.batches()}", flush=True)
        if number + 1 < len(victims):
            until(lambda number=number: bench.batches() * 200 >= (number + 1) * share, 120)
    ended = cluster.ended(job, 300)
    with cluster.connect() as sc:
        regions = sc.range(50).map(lambda n: (n, f"region {n % 7}"))
        located = sc.parallelize(events).map(lambda e: (e["shop"], e["at"])).join(regions).values()
        counts = located.map(lambda p: (p[1], p[0] // 10 * 10)).frequencies()
        expected = sorted((*window, count) for window, count in counts.collect())
        if options.database:
            with closing(sqlite3.connect(database)) as rows:
                found = rows.execute("SELECT key, start, value FROM counts").fetchall()
        else:
            found = [(r["key"], r["start"], r["value"]) for r in sc.read_json(bench.output)]
    same = sorted(found) == expected
    print(f"{ended['state']} {ended['error']} {ended['result']}")
    print(f"{len(found):,} windows, {'equal to' if same else 'DIFFERENT from'} the batch answer")
    return same and ended["state"] == "succeeded"


def latency(bench: Bench, options: argparse.Namespace) -> bool:
    """Each record has a window to itself, and is timed from XADD until its file can be read."""
    total, sent, seen = options.rate * options.seconds, {}, {}
    job = bench.start(total + 1, 50_000, "updates")
    bench.source.add("events", {"shop": 0, "at": -10})
    until(bench.batches)

    def send() -> None:
        began = time.monotonic()
        for number in range(total):
            time.sleep(max(0, began + number / options.rate - time.monotonic()))
            sent[10 * number] = time.monotonic()
            bench.source.client.xadd("events", {"shop": number % 50, "at": 10 * number})

    threading.Thread(target=send, daemon=True).start()
    batch = 2
    while len(seen) < total:
        folder = bench.output / f"batch-{batch:09d}"
        while not folder.exists():
            time.sleep(0.003)
        for part in folder.iterdir():
            for line in part.read_text().splitlines():
                seen[json.loads(line)["start"]] = time.monotonic()
        batch += 1
    bench.cluster.ended(job)
    delays = [1000 * (seen[key] - sent[key]) for key in sent]
    p95 = statistics.quantiles(delays, n=20)[-1]
    print(f"{total:,} records at {options.rate} a second, in {batch - 2} batches: ", end="")
    print(
        f"median {statistics.median(delays):.0f} ms, p95 {p95:.0f} ms, worst {max(delays):.0f} ms"
    )
    return p95 <= 500


def long(bench: Bench, options: argparse.Namespace) -> bool:
    """Memory, disk (less the output) and batch time, at each tenth of the run."""
    cluster, samples, step = bench.cluster, [], options.batches // 50
    job = bench.start(10 * options.batches + 1, 10)
    groups = {name: psutil.Process(pid) for name, pid in cluster.described["pids"].items()}

    def family(process: psutil.Process) -> list[psutil.Process]:
        return [process, *process.children(recursive=True)]

    def processor_time() -> float:
        return sum(sum(p.cpu_times()[:2]) for group in groups.values() for p in family(group))

    for start in range(0, 50 * step, 5 * step):
        batches, cpu = start + 5 * step, processor_time()
        wall = sum(bench.feed(range(n, n + step)) for n in range(start, batches, step))
        sample = {"ms": 200 * wall / step, "cpu ms": 200 * (processor_time() - cpu) / step}
        for name, group in groups.items():
            sample[f"{name} MB"] = sum(p.memory_info().rss for p in family(group)) / 1e6
        sample["driver MB"] = bench.driver().memory_info().rss / 1e6
        sample["disk MB"] = _size(cluster.home) / 1e6
        print(batches, ", ".join(f"{v:.1f} {name}" for name, v in sample.items()), flush=True)
        samples.append(sample)
    cluster.api.post(f"/jobs/{job}/cancel")
    # The first tenths fill the history that is kept.
    grown = [
        name
        for name in samples[0]
        if min(s[name] for s in samples[-2:]) > 1.2 * max(s[name] for s in samples[2:4])
    ]
    print(f"grew by more than a fifth: {', '.join(grown) or 'nothing'}")
    return not grown


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(parent, name))
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checks = {check.__name__: check for check in (faults, latency, long)}
    parser.add_argument("check", choices=checks)
    parser.add_argument("--database", action="store_true", help="faults: write to SQLite")
    for name, default in {
        "seed": 1,
        "repeats": 1,
        "rate": 200,
        "seconds": 15,
        "batches": 10_000,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with ExitStack() as stack:
        raise SystemExit(0 if checks[options.check](Bench(stack), options) else 1)


if __name__ == "__main__":
    main()
