"""`python -m tests.chaos 100`, as root. It ends at the first run that breaks a promise."""

import argparse
import heapq
import itertools
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import shoal
from shoal.cli.following import wait_for
from shoal.client.http import Connection
from tests.chaos import faults, job
from tests.chaos.machines import Deployment
from tests.support.namespaces import Network
from tests.support.waiting import until

_HANG = 200


def storm(deployment, chance):
    """Do a few overlapping harms, undo each a while later, and say what they were."""
    order, told = itertools.count(), []
    agenda = [(chance.uniform(0, 4), next(order), None) for _ in range(chance.randint(1, 4))]
    heapq.heapify(agenda)
    started = time.monotonic()
    while agenda:
        due, _, undo = heapq.heappop(agenda)
        time.sleep(max(0, started + due - time.monotonic()))
        if undo:
            undo()
            continue
        fault = chance.choice(faults.FAULTS)
        victim, undo = fault(deployment, chance)
        told.append(f"{fault.__name__} {victim}")
        heapq.heappush(agenda, (due + chance.choice([0.2, 1, 4, 7]), next(order), undo))
    return told


def run(deployment, api, chance, work):
    lines = [" ".join(str(chance.randrange(500)) for _ in range(8)) for _ in range(2000)]
    (work / "input").write_text("\n".join(lines))
    counts = Counter(" ".join(lines).split())

    def paths(name):
        return {"input": str(work / "input"), "output": str(work / name)}

    def connected():
        with shoal.connect(deployment.url, deployment.token) as sc:
            return job.main(sc, **paths("connected"))

    body = {"source": Path(job.__file__).read_text(), "params": paths("submitted")}
    job_id = api.rest("POST", "/jobs", json=body)["id"]
    client = ThreadPoolExecutor(1).submit(connected)
    print(", ".join(storm(deployment, chance)), end=": ", flush=True)
    submitted = ThreadPoolExecutor(1).submit(wait_for, api, job_id).result(_HANG)
    assert submitted["state"] == "succeeded", submitted["error"]
    letters = sum(len(word) * count for word, count in counts.items())
    expected = {"letters": letters, "lines": len(lines), "repeats": True}
    assert submitted["result"] == client.result(_HANG) == expected
    assert api.rest("GET", f"/jobs/{job_id}")["counters"] == {"lines": len(lines)}
    for name in ("submitted", "connected"):
        written = "".join(part.read_text() for part in sorted((work / name).glob("part-*")))
        assert written.splitlines() == list(map(str, sorted(counts.items())))
    left = sorted(path.name for path in work.iterdir())
    assert left == ["connected", "input", "submitted"], left
    until(lambda: is_whole(deployment, api))
    until(lambda: not leftovers(deployment))


def is_whole(deployment, api):
    """No process has ended by itself, and every node is up."""
    for service in deployment.services.values():
        assert service.process.poll() is None, f"{service.name} has died"
    return [node["state"] for node in api.pages("/nodes")] == ["up"] * len(deployment.nodes)


def leftovers(deployment):
    files = list(deployment.folder.glob("nodes/*/scratch/*"))
    return files + [r for n in deployment.nodes for r in faults.runners_of(deployment.services[n])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first run's seed")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="shoal-chaos-"))
    print(f"logs are in {folder} until every run has passed", flush=True)
    with ExitStack() as stack:
        deployment = Deployment(stack.enter_context(Network()), folder, stack)
        api = stack.enter_context(closing(Connection(deployment.url, deployment.token)))
        until(lambda: is_whole(deployment, api))
        for seed in range(arguments.first, arguments.first + arguments.runs):
            print(f"run {seed}", end=", ", flush=True)
            started = time.monotonic()
            with tempfile.TemporaryDirectory(dir=folder) as work:
                run(deployment, api, random.Random(seed), Path(work))
            print(f"right after {time.monotonic() - started:.0f} s", flush=True)
    shutil.rmtree(folder)
    print(f"{arguments.runs} runs had no wrong answer, wrong counter, hang or leftover")


if __name__ == "__main__":
    main()
