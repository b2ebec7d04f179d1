"""What Shoal itself costs: starting, idling, and each task, by process."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.engines import peers_python
from tests.support.clusters import SHOAL, Cluster, environment_for
from tests.support.postgres import Postgres

FIRST_RESULT = {
    "Shoal": "import shoal\nwith shoal.connect() as sc: sc.range(8).map(str).collect()",
    "PySpark": "import pyspark\nwith pyspark.SparkContext('local[2]') as sc: "
    "sc.range(8).map(str).collect()",
}


def best_of(runs, command, environment=os.environ):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return f"{min(times):.2f} s"


def starting(folder):
    print("shoal --help:", best_of(5, [SHOAL, "--help"]))
    print("import shoal:", best_of(5, [sys.executable, "-c", "import shoal"]))
    ours = [sys.executable, "-c", FIRST_RESULT["Shoal"]]
    print("first result, new home:", best_of(1, ours, environment_for(folder / "new")))
    print("first result, used home:", best_of(2, ours, environment_for(folder / "new")))
    python = str(peers_python())
    spark = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python}
    print("first result, PySpark:", best_of(2, [python, "-c", FIRST_RESULT["PySpark"]], spark))


def cpu_seconds(pids, work):
    """For each process, with its children, while `work` runs; and the time that it took."""

    def used():
        totals = {}
        for name, pid in pids.items():
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
            totals[name] = sum(sum(process.cpu_times()[:4]) for process in family)
        return totals

    before, started = used(), time.perf_counter()
    work()
    seconds = time.perf_counter() - started
    return {name: total - before[name] for name, total in used().items()}, seconds


def running(cluster, pids):
    time.sleep(2)
    used, seconds = cpu_seconds({"all": cluster.process.pid}, lambda: time.sleep(30))
    print(f"idle: {used['all'] / seconds:.1%} of a core")
    with cluster.connect() as sc:
        # Tiny tasks share messages and saves. One that runs alone pays for each by itself.
        jobs = {
            "tiny tasks": (20_000, lambda: sc.range(20_000, partitions=20_000).sum()),
            "lone tasks": (200, lambda: [sc.range(1).sum() for _ in range(200)]),
        }
        for name, (tasks, work) in jobs.items():
            used, seconds = cpu_seconds(pids, work)
            costs = ", ".join(f"{part} {1e6 * spent / tasks:.0f}" for part, spent in used.items())
            print(f"{name}: {tasks / seconds:,.0f} a second; µs of CPU for each: {costs}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    with tempfile.TemporaryDirectory() as temporary:
        server = Postgres() if parser.parse_args().postgres else None
        if not server:
            starting(Path(temporary))
        settings = {"DATABASE_URL": server.url()} if server else {}
        own = Cluster(Path(temporary, "home"), "--slots", 2, **settings)
        try:
            running(
                own, own.described["pids"] | ({"postgres": server.process.pid} if server else {})
            )
        finally:
            own.stop()
            if server:
                server.stop()
