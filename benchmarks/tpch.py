"""TPC-H: `check` the answers when split and with a node killed, or `time` it against Spark."""

import argparse
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import tpch_inputs
from benchmarks.agreement import difference
from benchmarks.engines import ROOT, SLOTS, peers_python
from benchmarks.sql_generated import is_split, reference
from tests.support.clusters import temporary_cluster
from tests.support.waiting import until


def ask(sc, data, text):
    used = [table for table in tpch_inputs.TABLES if table in text]
    return sc.sql(text, **{table: sc.read_parquet(f"{data}/{table}.parquet") for table in used})


def rows_by_task(cluster, job):
    """The most rows that one task read. It counts those of every table and shuffle."""
    return max(attempt["records_in"] for attempt in cluster.attempts(job))


def kill_a_node(cluster, job):
    """Once it has finished one of the job's tasks. `shoal up` starts it again."""

    def finished():
        attempts = cluster.attempts(job)
        return [each["node"] for each in attempts if each["state"] == "succeeded"]

    cluster.signal(until(finished)[0], signal.SIGKILL)


def check(cluster, data, queries, kill):
    duck, good = reference(data, tpch_inputs.TABLES), True
    (lineitem,) = duck.sql("select count(*) from lineitem").fetchall()[0]
    for number, text in queries.items():
        until(lambda: all(node["state"] == "up" for node in cluster.items("/nodes")))
        with cluster.connect(sql_partitions=4) as sc, ThreadPoolExecutor() as pool:
            dataset = ask(sc, data, text)
            killing = kill and pool.submit(kill_a_node, cluster, sc.job_id)
            problem = difference(dataset.collect(), duck.sql(text).fetchall(), ordered=True)
            if killing:
                killing.result()
        attempts, most = cluster.attempts(sc.job_id), rows_by_task(cluster, sc.job_id)
        again = len(attempts) - len({(each["stage"], each["partition"]) for each in attempts})
        if not problem and not (is_split(dataset) and most < lineitem):
            problem = "it was not split"
        good &= problem is None
        print(
            f"Q{number}: {problem or 'equal'}; {again} tasks ran again; the largest task read "
            f"{most / lineitem:.0%} as many rows as lineitem has",
            flush=True,
        )
    return good


def compare(cluster, data, queries, runs, peer):
    ours = {}
    with cluster.connect() as sc:
        ask(sc, data, "select count(*) from lineitem where l_quantity > 0").collect()
        for number in list(queries) * runs:
            started = time.perf_counter()
            ask(sc, data, queries[number]).collect()
            ours[number] = min(ours.get(number, 1e9), time.perf_counter() - started)
    spark = dict.fromkeys(map(str, queries), float("nan"))
    if peer:
        command = [peers_python(), "-m", "benchmarks.tpch_spark", data, SLOTS, runs, *queries]
        spark = json.loads(subprocess.check_output(list(map(str, command)), cwd=ROOT))
    rows = [(f"Q{number}", ours[number], spark[str(number)]) for number in queries]
    rows.append(("total", sum(ours.values()), sum(spark.values())))
    print("| query | Shoal | Spark | × Spark |\n| --- | --- | --- | --- |")
    for name, own, theirs in rows:
        print(f"| {name} | {own:.2f} | {theirs:.2f} | {theirs / own:.1f} |")
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tpch", description=__doc__)
    parser.add_argument("mode", choices=["check", "time"])
    parser.add_argument("queries", nargs="*", type=int, default=range(1, 23))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--data", type=Path, help="a folder for the tables, or that has them")
    parser.add_argument("--runs", type=int, default=2, help="the best of them counts")
    parser.add_argument("--no-kill", action="store_true", help="check without killing a node")
    parser.add_argument("--no-spark", action="store_true", help="time Shoal alone")
    arguments = parser.parse_args()
    data = (arguments.data or tpch_inputs.TOOLS / f"tpch-{arguments.scale:g}").absolute()
    tpch_inputs.fetch_queries()
    tpch_inputs.make_data(data, arguments.scale)
    queries = {number: tpch_inputs.queries()[number] for number in arguments.queries}
    nodes = SLOTS if arguments.mode == "check" else 1
    with temporary_cluster("--nodes", nodes, "--slots", SLOTS // nodes) as cluster:
        if arguments.mode == "check":
            good = check(cluster, data, queries, not arguments.no_kill)
        else:
            good = compare(cluster, data, queries, arguments.runs, not arguments.no_spark)
    sys.exit(not good)


if __name__ == "__main__":
    main()
