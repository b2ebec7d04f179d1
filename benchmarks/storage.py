"""The block store's long checks: `python -m benchmarks.storage locality|faults|transfer`."""

import argparse
import compileall
import filecmp
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import shoal
from shoal.protocol.limits import KB, MB
from tests.support import blocks
from tests.support.clusters import SHOAL, Cluster, environment_for

FOUR = "--nodes", 4, "--racks", 2, "--slots", 1


def locality(cluster: Cluster, folder: Path) -> bool:
    """The share of map tasks over a 200-block file that run beside their block."""
    shares = []
    for size in (16 * KB, MB):
        line = b"the quick brown fox jumps over the lazy dog and runs far away..\n"
        blocks.put(cluster, str(size), line * (200 * size // 64), block_size=size, replicas=2)
        for _ in range(4):
            with cluster.connect() as sc:
                sc.read_text(f"shoal://{size}").flat_map(str.split).count()
            done = [a for a in cluster.attempts(sc.job_id) if a["state"] == "succeeded"]
            places = Counter(attempt["locality"] for attempt in done)
            shares.append(places["node"] / len(done))
            print(f"blocks of {size // KB} KB: {dict(places)}, {shares[-1]:.1%} node-local")
    return min(shares) >= 0.95


def faults(cluster: Cluster, folder: Path) -> bool:
    """Whole node folders go, under running nodes and with them; and then a byte is flipped."""
    data = blocks.numbered_lines(819_200)
    version = blocks.put(cluster, "lines", data, block_size="64KB", replicas=2)

    def unchanged(what: str) -> bool:
        started = time.monotonic()
        with cluster.connect() as sc:
            total = sc.read_text("shoal://lines").map(int).sum()
        same = total == sum(range(819_200)) and blocks.content(cluster, "lines") == data
        blocks.until_healthy(cluster)
        print(f"{what}: same {same}, healthy within {time.monotonic() - started:.1f} s")
        return same and cluster.get("/fsck", verify=True)["healthy"]

    results = []
    for numbers, kill in [
        ([1], False),
        ([2], True),
        ([3], False),
        ([4], True),
        ([1, 3], True),
        ([2, 4], False),
    ]:
        for name in (f"node-{number}" for number in numbers):
            shutil.rmtree(cluster.home / "nodes" / name, ignore_errors=True)
            if kill:
                cluster.signal(name, signal.SIGKILL)
        results.append(unchanged(f"disks {numbers}{', nodes killed' * kill}"))
    flipped = min(blocks.replicas(cluster, version)[f"{version}-7"].values())
    blocks.flip(flipped)
    cluster.get("/fsck", verify=True)
    return all([*results, unchanged("a flipped byte")])


def transfer(cluster: Cluster, folder: Path) -> bool:
    """2 GB in and out with one replica, against `cp` and `sync`; the best of three each."""
    # As an installation does, and a first run unless PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(shoal.__file__).parent, quiet=1)
    source, copy = folder / "source", folder / "copy"
    with source.open("wb") as file:
        file.writelines([os.urandom(64 * MB)] * 32)
    peaks: Counter[str] = Counter()

    def timed(name: str, command: str) -> float:
        # A virtual machine is slow to hand out memory that it has not used lately.
        shutil.copyfile(source, folder / "warming")
        (folder / "warming").unlink()
        os.sync()
        started = time.monotonic()
        running = subprocess.Popen(["sh", "-c", command], env=environment_for(cluster.home))
        watched = {part: psutil.Process(pid) for part, pid in cluster.described["pids"].items()}
        while running.poll() is None:
            with suppress(psutil.Error):
                if name not in watched and (children := psutil.Process(running.pid).children()):
                    watched[name] = children[0]
                for part, process in watched.items():
                    peaks[part] = max(peaks[part], process.memory_info().rss // MB)
            time.sleep(0.02)
        assert running.returncode == 0
        return time.monotonic() - started

    commands = {
        "cp": f"cp --reflink=never {source} {copy} && sync",
        "put": f"{SHOAL} fs put {source} shoal://big --replicas 1 && sync",
        "get": f"{SHOAL} fs get shoal://big {copy} && sync",
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(3):
        for name, command in commands.items():
            copy.unlink(missing_ok=True)
            times[name].append(timed(name, command))
        cluster.api.delete("/files/big")
        blocks.until(lambda: not blocks.replicas(cluster))
    ratios = {name: min(times[name]) / min(times["cp"]) for name in times}
    for name, seconds in times.items():
        print(f"{name}: {', '.join(f'{s:.2f}' for s in seconds)} s; {ratios[name]:.2f} times cp")
    print(f"peak memory in MB: {dict(peaks)}")
    return (
        filecmp.cmp(source, copy, False) and max(ratios.values()) <= 2 and max(peaks.values()) < 300
    )


def main() -> None:
    checks = {check.__name__: check for check in (locality, faults, transfer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    check = checks[parser.parse_args().check]
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder, "home"), *(() if check is transfer else FOUR))
        try:
            passed = check(cluster, Path(folder))
        finally:
            cluster.stop()
    raise SystemExit(0 if passed else "the check was missed")


if __name__ == "__main__":
    main()
