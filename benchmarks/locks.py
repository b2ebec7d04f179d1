"""Check fencing: `python -m benchmarks.locks [--postgres] [--seconds N]`.

Eight processes add to a counter under one lock, while they are killed and frozen at random. Each
reads, pauses and writes, so a stale holder whose write got through would lose an addition.
"""

import argparse
import multiprocessing
import os
import random
import signal
import tempfile
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from pathlib import Path

import shoal
from tests.support.clusters import Cluster
from tests.support.postgres import Postgres

TTL = 0.5
_processes = multiprocessing.get_context("forkserver")


def contend(url: str, token: str, resource: Connection) -> None:
    def ask(*message: object) -> int:
        resource.send(message)
        return resource.recv()

    sc = shoal.connect(url, token)
    while True:
        try:
            with sc.lock("counter", ttl=TTL) as lock:
                value = ask("read", lock.token, 0)
                time.sleep(0.02)
                ask("write", lock.token, value + 1)
        except shoal.LockLostError:
            ask("told", 0, 0)


class Resource:
    """Refuses whatever comes with a lower token than one that it has seen."""

    def __init__(self) -> None:
        self.value = self.fence = self.accepted = self.refused = self.told = 0
        self.holders: dict[int, int] = {}
        self.shared = 0

    def serve(self, pid: int, verb: str, token: int, value: int) -> int:
        if verb == "told":
            self.told += 1
            return 0
        self.shared += self.holders.setdefault(token, pid) != pid
        self.fence = max(self.fence, token)
        if verb == "write" and token < self.fence:
            self.refused += 1
        elif verb == "write":
            self.value, self.accepted = value, self.accepted + 1
        return self.value


def check(cluster: Cluster, seconds: float, rng: random.Random) -> bool:
    resource, workers, thaws, kills, stops = Resource(), {}, {}, 0, 0

    def start() -> None:
        ours, theirs = _processes.Pipe()
        arguments = cluster.url, cluster.token, theirs
        workers[ours] = _processes.Process(target=contend, args=arguments, daemon=True)
        workers[ours].start()
        theirs.close()

    def end(pipe: Connection) -> None:
        thaws.pop(workers[pipe].pid, None)
        workers[pipe].kill()
        workers.pop(pipe).join()

    for _ in range(8):
        start()
    deadline = time.monotonic() + seconds
    while (now := time.monotonic()) < deadline:
        for pid in [pid for pid, due in thaws.items() if due <= now]:
            del thaws[pid]
            os.kill(pid, signal.SIGCONT)
        for pipe in wait(list(workers), 0.02)[:1]:
            verb, token, value = pipe.recv()
            pipe.send(resource.serve(workers[pipe].pid, verb, token, value))
            if verb != "read" or rng.random() > 0.15:
                continue
            # Mostly the holder, between its read and its write; else any of them.
            victim = pipe if rng.random() < 0.7 else rng.choice(list(workers))
            if rng.random() < 0.5:
                kills += 1
                end(victim)
                start()
            else:
                stops += 1
                os.kill(workers[victim].pid, signal.SIGSTOP)
                thaws[workers[victim].pid] = now + rng.uniform(0.2, 6) * TTL
    for pipe in list(workers):
        end(pipe)
    print(
        f"{kills} kills, {stops} freezes: {resource.accepted} writes accepted and the counter is "
        f"{resource.value}; {resource.refused} stale writes refused, {resource.told} holders told; "
        f"{resource.shared} tokens shared"
    )
    return resource.value == resource.accepted and not resource.shared and resource.refused > 0


def own_cluster(stack: ExitStack, postgres: bool) -> Cluster:
    home, environment = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
    if postgres:
        server = Postgres()
        stack.callback(server.stop)
        environment["DATABASE_URL"] = server.new_database()
    cluster = Cluster(home, "--nodes", 2, "--slots", 1, **environment)
    stack.callback(cluster.stop)
    return cluster


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    _processes.set_forkserver_preload(["shoal.context"])
    with ExitStack() as stack:
        cluster = own_cluster(stack, options.postgres)
        raise SystemExit(0 if check(cluster, options.seconds, random.Random(options.seed)) else 1)


if __name__ == "__main__":
    main()
