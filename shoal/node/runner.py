"""Inside a runner: the process, tied to one job's code, in which user code runs."""

import faulthandler
import gc
import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

from shoal.client.blocks.link import Here
from shoal.client.blocks.store import BlockStore
from shoal.client.job import JobClient
from shoal.context.program import run_program
from shoal.node import environments, job_code, stacks
from shoal.protocol.calls import Briefing
from shoal.protocol.messages import Assignment, Failure, Location, Outcome, split_attempt_id
from shoal.protocol.plans import Environment, Payload
from shoal.runtime import garbage, output_files
from shoal.runtime.attempt import Attempt
from shoal.runtime.execute import execute
from shoal.runtime.failures import clip
from shoal.runtime.fetch import Fetcher
from shoal.runtime.memory import Memory
from shoal.runtime.packages import DependencyError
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
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    _serve(node, setup)


def _carrying_on(node: Connection, *state: object) -> list[str]:
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(msgpack.encode(state))
        file.seek(0)
        descriptors = node.fileno(), os.dup(file.fileno())
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    return ["-P", "-c", f"import {__name__} as runner; runner.carry_on{descriptors}"]


def carry_on(node: int, state: int) -> None:
    """Where a runner begins again under the interpreter that has its job's dependencies."""
    with open(state, "rb") as file:
        setup, order = msgpack.decode(file.read(), type=tuple[Setup, RunAttempt | RunDriver])
    os.set_inheritable(node, False)
    _serve(Connection(node), setup, order)


def _serve(node: Connection, setup: Setup, order: RunAttempt | RunDriver | None = None) -> None:
    _capture_output()
    os.environ["TZ"] = setup.briefing.options.timezone
    time.tzset()
    os.environ.update(setup.briefing.secrets)
    stacks.offer(setup.scratch, setup.briefing.job)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Records are many small containers and seldom cyclic, so frequent collections only cost time.
    gc.freeze()
    gc.set_threshold(500_000, 20, 100)
    cache = Path(setup.scratch).with_name("environments")
    runner = Worker(setup, cache, lambda: _carrying_on(node, setup, order))
    with suppress(EOFError):
        while True:
            order = order or _orders.decode(node.recv_bytes())
            answer = runner.obey(order)
            order = None
            sys.stdout.flush()
            sys.stderr.flush()
            node.send_bytes(msgpack.encode(answer))
            garbage.sweep()


def _capture_output() -> None:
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
    """`restart` gives the arguments with which another interpreter takes over from this one."""

    def __init__(self, setup: Setup, cache: Path, restart: Callable[[], list[str]]) -> None:
        self.setup, self.cache, self.restart = setup, cache, restart
        self.client = JobClient(setup.url, setup.briefing)
        self.client.blocks.link.here = Here(setup.node, Path(setup.blocks))
        BlockStore.of_runner = self.client.blocks
        self.scratch = Path(setup.scratch)
        self.fetcher = Fetcher(setup.node, self.scratch, setup.peer_token)
        self.code: Path | None = None

    def obey(self, order: RunAttempt | RunDriver) -> Any:
        if isinstance(order, RunDriver):
            return run_program(self.client, order.incarnation, self.install)
        try:
            attempt = self.begin(order)
        except DependencyError as error:
            return Outcome(order.assignment.attempt, Failure("error", clip(str(error))))
        return execute(attempt, order.program)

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
        locked = environment.requirements
        if locked and Path(sys.prefix) != environments.folder_for(self.cache, locked):
            python = environments.take(self.cache, locked)
            os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ.get('PATH', '')}"
            # The same process goes on under an interpreter that has imported nothing yet.
            os.execv(python, [str(python), *self.restart()])
        job_folder = self.scratch / self.setup.briefing.job
        self.code = job_code.install(environment, job_folder, self.client)
