"""Start Shoal or a peer, and time workloads on it in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.clusters import environment_for, temporary_cluster

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
PEERS = ["pyspark", "dask[distributed,dataframe]"]
SLOTS = 2


def peers_python():
    """The peers get an environment of their own, apart from the product's."""
    python = TOOLS / "peers/bin/python"
    uv = TOOLS / "uv/bin/uv"
    if not python.exists():
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, TOOLS / "peers"], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", python, *PEERS], check=True)
    return python


@contextmanager
def shoal_cluster(nodes):
    with temporary_cluster("--nodes", nodes, "--slots", SLOTS // nodes) as cluster:
        yield environment_for(cluster.home)


@contextmanager
def peak_memory():
    """Of all the processes below this one, with shared pages counted once."""
    peak, done = [0], threading.Event()

    def sample():
        while not done.wait(1):
            total = 0
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    usage = process.memory_full_info()
                    total += getattr(usage, "pss", usage.uss)
            peak[0] = max(peak[0], total)

    threading.Thread(target=sample, daemon=True).start()
    yield peak
    done.set()


def measure(label, engine, python, arguments, workloads, environment=os.environ):
    print(f"running {label} …", file=sys.stderr, flush=True)
    command = [python, "-m", "benchmarks.timing", engine, arguments.data, SLOTS, arguments.runs]
    with peak_memory() as peak:
        output = subprocess.check_output(
            [*map(str, command), *workloads], env={**environment, "PYTHONPATH": str(ROOT)}
        )
    results = {line["workload"]: line for line in map(json.loads, output.splitlines())}
    return results | {"peak": peak[0]}


def measure_shapes(engine, arguments):
    """Shoal's results on each shape of cluster."""
    results = {}
    for nodes in map(int, arguments.nodes.split(",")):
        label = f"Shoal {nodes}×{SLOTS // nodes}"
        with shoal_cluster(nodes) as environment:
            results[label] = measure(
                label, engine, sys.executable, arguments, arguments.workloads, environment
            )
    return results


def parser_for(program, description, workloads):
    parser = argparse.ArgumentParser(prog=f"python -m {program}", description=description)
    parser.add_argument("workloads", nargs="*", default=list(workloads))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, help="a folder for the inputs, or that has them")
    parser.add_argument("--runs", type=int, default=2, help="the best of them counts")
    parser.add_argument("--nodes", default="1,2", help="the shapes of Shoal's cluster")
    return parser
