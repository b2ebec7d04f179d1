"""Time workloads on one engine, in that engine's own Python. Prints one JSON line for each."""

import importlib
import json
import sys
import tempfile
import time

from benchmarks.functions import order_of


def main(name, data, slots, runs, *workloads):
    engine = importlib.import_module(f"benchmarks.on_{name}").Engine(data, int(slots))
    engine.tiny(None)
    for workload in filter(lambda workload: hasattr(engine, workload), workloads):
        times = []
        while len(times) < int(runs) or (sum(times) < 1 and len(times) < 20):
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter()
                answer = getattr(engine, workload)(f"{folder}/out")
                times.append(time.perf_counter() - started)
                if workload == "sort":
                    answer = [answer, order_of(f"{folder}/out")]
        print(
            json.dumps({"workload": workload, "seconds": min(times), "answer": answer}), flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
