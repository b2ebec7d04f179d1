"""Run Shoal, PySpark and Dask in turn on the same data, check their answers, and print ratios."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import data
from tests.support.clusters import environment_for, temporary_cluster

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
PEERS = ["pyspark", "dask[distributed,dataframe]"]
SLOTS = 2

# Each of Shoal's workloads, with the peers' workload that it must agree with.
WORKLOADS = {
    "tiny": "tiny",
    "tasks": "tasks",
    "wordcount": "wordcount",
    "wordcount_frequencies": "wordcount",
    "sessionize": "sessionize",
    "sessionize_json": "sessionize",
    "sort": "sort",
    "join": "join",
    "pagerank": "pagerank",
    "pagerank_graph": "pagerank",
    "sql_join": "sql_join",
    "sql_wordcount": "sql_wordcount",
    "sql_sessionize": "sql_sessionize",
}
SAME_LAMBDAS = ["wordcount", "sessionize", "sort", "join", "pagerank"]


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


def report(workloads, ours, peers):
    """Print a Markdown table. Ratios are over the first of Shoal's shapes."""
    header = ["workload", *ours, *peers, *(f"× {peer}" for peer in peers)]
    rows, agreed = [header, ["---"] * len(header)], True
    for workload in workloads:
        own = [results[workload] for results in ours.values()]
        theirs = [results.get(WORKLOADS[workload]) for results in peers.values()]
        answers = [result["answer"] for result in own + theirs if result]
        if any(answer != answers[0] for answer in answers):
            print(f"the answers for {workload} differ: {answers}", file=sys.stderr)
            agreed = False
        seconds = [f"{result['seconds']:.3f}" if result else "" for result in own + theirs]
        ratios = [f"{r['seconds'] / own[0]['seconds']:.1f}" if r else "" for r in theirs]
        rows.append([workload, *seconds, *ratios])
    memory = [f"{results['peak'] / 2**20:,.0f}" for results in (ours | peers).values()]
    rows.append(["peak memory, MB", *memory, *[""] * len(peers)])
    for row in rows:
        print("| " + " | ".join(row) + " |")
    if "Spark" in peers and set(SAME_LAMBDAS) <= set(workloads):
        for label, own in ours.items():
            gains = (peers["Spark"][w]["seconds"] / own[w]["seconds"] for w in SAME_LAMBDAS)
            print(f"{label}, the same lambdas: {statistics.geometric_mean(gains):.1f}× Spark")
    return agreed


def main():
    parser = parser_for("benchmarks", __doc__, WORKLOADS)
    parser.add_argument("--peers", default="spark,dask")
    arguments = parser.parse_args()
    default = TOOLS / f"data-{arguments.scale:g}-{arguments.seed}"
    arguments.data = (arguments.data or default).absolute()
    data.make(arguments.data, arguments.scale, arguments.seed)
    ours, peers = measure_shapes("shoal", arguments), {}
    theirs = list(dict.fromkeys(WORKLOADS[workload] for workload in arguments.workloads))
    for peer in filter(None, arguments.peers.split(",")):
        peers[peer.title()] = measure(peer, peer, peers_python(), arguments, theirs)
    sys.exit(0 if report(arguments.workloads, ours, peers) else 1)


if __name__ == "__main__":
    main()
