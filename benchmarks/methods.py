"""Time every dataset method on small and on untuned large inputs, beside PySpark."""

import argparse
import json
import os
import statistics
import subprocess
import sys

from benchmarks.engines import ROOT, SLOTS, peers_python
from benchmarks.method_cases import CASES, SHAPES, applies
from tests.support.clusters import environment_for, temporary_cluster


def measure(engine, python, records, chosen, environment):
    command = [python, "-m", "benchmarks.method_cases", engine, SLOTS, records]
    output = subprocess.check_output(
        [*map(str, command), *map(json.dumps, chosen)], env={**environment, "PYTHONPATH": str(ROOT)}
    )
    return {(shape, case): rest for shape, case, *rest in map(json.loads, output.splitlines())}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.methods", description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(CASES))
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--records", type=int, default=300_000)
    parser.add_argument("--share", default="1/1", help="2/5 runs the second of every five cases")
    arguments = parser.parse_args()
    shapes, (nth, of) = arguments.shapes.split(","), map(int, arguments.share.split("/"))
    every = [(s, case) for case in arguments.methods for s in shapes if applies(s, case)]
    chosen = every[nth - 1 :: of]
    with temporary_cluster("--nodes", 1, "--slots", SLOTS) as cluster:
        ours = measure(
            "shoal", sys.executable, arguments.records, chosen, environment_for(cluster.home)
        )
    theirs = measure("spark", peers_python(), arguments.records, chosen, os.environ)
    ratios = {case: theirs[case][0] / ours[case][0] for case in chosen}
    print("| data | method | Shoal | Spark | × Spark |\n| --- | --- | --- | --- | --- |")
    for case in sorted(chosen, key=ratios.get):
        seconds = f"{ours[case][0]:.3f} | {theirs[case][0]:.3f}"
        print(f"| {' | '.join(case)} | {seconds} | {ratios[case]:.1f} |")
    mean = statistics.geometric_mean(ratios.values())
    print(f"{len(chosen)} cases; worst {min(ratios.values()):.1f}×, geometric mean {mean:.1f}×")
    for case in (differing := [case for case in chosen if ours[case][1] != theirs[case][1]]):
        print(f"the answers for {case} differ: {ours[case][1]}, {theirs[case][1]}", file=sys.stderr)
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
