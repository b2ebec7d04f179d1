"""Run Shoal, PySpark and Dask in turn on the same data, check their answers, and print ratios."""

import statistics
import sys

from benchmarks import data
from benchmarks.engines import TOOLS, measure, measure_shapes, parser_for, peers_python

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
