"""Inside a runner: the process, tied to one job's code, in which user code runs."""

import faulthandler
import gc
import linecache
import logging
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

from shoal.client.blocks.link import Here
from shoal.client.blocks.store import BlockStore
from shoal.client.job import JobClient
from shoal.context.program import run_program
from shoal.node import stacks
from shoal.protocol.calls import Briefing
from shoal.protocol.messages import Assignment, Location, split_attempt_id
from shoal.protocol.plans import Environment, Payload, digest_of
from shoal.runtime import garbage, output_files
from shoal.runtime.attempt import Attempt
from shoal.runtime.execute import execute
from shoal.runtime.fetch import Fetcher
from shoal.runtime.memory import Memory
from shoal.runtime.scope import Scopes


class Setup(Struct):
    url: str
    node: str
    scratch: str
    peer_token: str
    blocks: str
    briefing: Briefing
    environment: Payload | None


class RunAttempt(Struct, tag=True):
    program: Payload
    inputs: dict[int, list[Location]]
    assignment: Assignment


class RunDriver(Struct, tag=True):
    incarnation: int


_orders = msgpack.Decoder(RunAttempt | RunDriver)


def main(node: Connection, output: Connection, setup: Setup) -> None:
    os.setsid()
    _send_output_to(output)
    os.environ["TZ"] = setup.briefing.options.timezone
    time.tzset()
    os.environ.update(setup.briefing.secrets)
    stacks.offer(setup.scratch, setup.briefing.job)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Records are many small containers and seldom cyclic, so frequent collections only cost time.
    gc.freeze()
    gc.set_threshold(500_000, 20, 100)
    runner = Worker(setup)
    with suppress(EOFError):
        while True:
            answer = runner.obey(_orders.decode(node.recv_bytes()))
            sys.stdout.flush()
            sys.stderr.flush()
            node.send_bytes(msgpack.encode(answer))
            garbage.sweep()


def _send_output_to(output: Connection) -> None:
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    faulthandler.enable()
    # Through the handler of last resort, so that a program's own `basicConfig` still works.
    assert logging.lastResort
    logging.lastResort.setLevel(logging.INFO)
    logging.getLogger().setLevel(logging.INFO)
    logging.getLogger("httpx").setLevel(logging.WARNING)


class Worker:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.client = JobClient(setup.url, setup.briefing)
        self.client.blocks.link.here = Here(setup.node, Path(setup.blocks))
        BlockStore.of_runner = self.client.blocks
        self.scratch = Path(setup.scratch)
        self.fetcher = Fetcher(setup.node, self.scratch, setup.peer_token)
        self.code: Path | None = None

    def obey(self, order: RunAttempt | RunDriver) -> Any:
        if isinstance(order, RunDriver):
            return run_program(self.client, order.incarnation, self.install)
        return execute(self.begin(order), order.program)

    def begin(self, order: RunAttempt) -> Attempt:
        if self.setup.environment and not (self.code and self.code.exists()):
            self.install(msgpack.decode(self.client.load(self.setup.environment), type=Environment))
        assignment = order.assignment
        return Attempt(
            id=assignment.attempt,
            partition=assignment.partition,
            number=split_attempt_id(assignment.attempt)[3],
            cpus=assignment.slots,
            client=self.client,
            fetcher=self.fetcher,
            memory=Memory(self.setup.briefing.task_memory),
            scopes=Scopes(self.setup.briefing.seed),
            output=output_files.path_of(self.scratch, assignment.attempt),
            inputs=order.inputs,
            parts=assignment.parts,
        )

    def install(self, environment: Environment) -> None:
        """Put the program's modules first on the path. The job's runners here share one copy."""
        job = self.scratch / self.setup.briefing.job
        self.code = job / f"code-{digest_of(msgpack.encode(environment.modules))}"
        if not self.code.exists():
            job.mkdir(parents=True, exist_ok=True)
            fresh = Path(tempfile.mkdtemp(dir=job))
            for name, source in environment.modules.items():
                (fresh / name).parent.mkdir(parents=True, exist_ok=True)
                (fresh / name).write_text(source, encoding="utf-8")
            with suppress(OSError):
                fresh.rename(self.code)
        sys.path.insert(0, str(self.code))
        sys.path_importer_cache.pop(str(self.code), None)
        os.chdir(self.code)
        for filename, source in environment.sources.items():
            linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
