"""Runners as their node sees them: started, reused, watched and stopped."""

import multiprocessing
import os
import select
import signal
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import forkserver

import psutil
from msgspec import msgpack

from shoal.client.http import Connection
from shoal.local.node_config import NodeConfig
from shoal.local.tether import Tether
from shoal.node import runner, stacks
from shoal.node.logs import Log, LogShipper
from shoal.protocol.calls import Briefing
from shoal.protocol.masking import Masker
from shoal.protocol.messages import Failure
from shoal.protocol.plans import Payload
from shoal.runtime.keys import HASH_SEED

_WATCH_EVERY = 0.1
_IDLE_PER_SLOT = 4
_RELEASES_REMEMBERED = 10_000

_processes = multiprocessing.get_context("forkserver")
# `multiprocessing` reaps all its children from whichever thread starts or joins one.
_reaping = threading.Lock()


def start_fork_server() -> None:
    """Runners are forks of a process that has only imported, so one starts in milliseconds."""
    os.environ["PYTHONHASHSEED"] = HASH_SEED
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    _processes.set_forkserver_preload([runner.__name__, "httpcore", "numpy.random"])
    forkserver.ensure_running()


class RunnerLostError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Runner:
    def __init__(self, setup: runner.Setup) -> None:
        self.setup = setup
        self._mask = Masker(setup.briefing.secrets.values())
        self._pipe, their_pipe = _processes.Pipe()
        self._output, their_output = _processes.Pipe(duplex=False)
        self._process = _processes.Process(
            target=runner.main, args=(their_pipe, their_output, setup)
        )
        with _reaping, their_pipe, their_output:
            self._process.start()
        assert self._process.pid
        self.pid = self._process.pid
        self._tether = Tether(self.pid)
        os.set_blocking(self._output.fileno(), False)
        self._poll = select.poll()
        for descriptor in (self._pipe.fileno(), self._output.fileno(), self._process.sentinel):
            self._poll.register(descriptor, select.POLLIN)

    def call(
        self,
        order: runner.RunAttempt | runner.RunDriver,
        log: Log,
        watch: Callable[[], Failure | None],
    ) -> bytes:
        """The runner's answer. It is stopped as soon as `watch` gives a reason."""
        due = time.monotonic() + _WATCH_EVERY
        stacks.running[self.setup.briefing.job, log.source] = self.pid, self.setup.scratch
        try:
            self._pipe.send_bytes(msgpack.encode(order))
            while True:
                ready = dict(self._poll.poll(_WATCH_EVERY * 1000))
                if self._output.fileno() in ready:
                    self._drain(log)
                if self._pipe.fileno() in ready:
                    return self._pipe.recv_bytes()
                if self._process.sentinel in ready:
                    raise EOFError
                if time.monotonic() >= due:
                    due = time.monotonic() + _WATCH_EVERY
                    log.ship(self._mask, last=False)
                    if failure := watch():
                        self.stop()
                        raise RunnerLostError(failure)
        except (EOFError, OSError):
            self._drain(log)
            raise RunnerLostError(_cause_of_death(self.stop())) from None
        finally:
            del stacks.running[self.setup.briefing.job, log.source]
            log.ship(self._mask, last=True)

    def _drain(self, log: Log) -> None:
        with suppress(BlockingIOError):
            log.write(os.read(self._output.fileno(), 1 << 20))

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            return [process, *process.children(recursive=True)]
        return []

    def memory(self, *, with_children: bool) -> int:
        """Resident bytes. Finding the children means reading every process on the machine."""
        total = 0
        with suppress(psutil.Error):
            for process in self._family() if with_children else [psutil.Process(self.pid)]:
                usage = process.memory_info()
                total += usage.rss - getattr(usage, "shared", 0)
        return total

    def stop(self) -> int | None:
        """End it and all that it started, also what has left its group. Returns its exit code."""
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        self._tether.cut()
        select.select([self._process.sentinel], [], [], 5)
        with _reaping:
            code = self._process.exitcode
        self._pipe.close()
        self._output.close()
        return code


def _cause_of_death(code: int | None) -> Failure:
    if code is None or code >= 0:
        return Failure("crash", f"its process exited with code {code}")
    text = f"its process was ended by signal {-code} ({signal.strsignal(-code)})"
    if -code == signal.SIGKILL:
        return Failure("memory", f"{text}, as happens when the machine runs out of memory")
    return Failure("crash", text)


class Runners:
    """Keeps runners warm between a job's attempts."""

    def __init__(
        self, config: NodeConfig, web: Connection, peer_token: str, blocks: str, logs: LogShipper
    ) -> None:
        self.logs = logs
        self.config = config
        self._web, self._peer_token, self._blocks = web, peer_token, blocks
        self._briefings: dict[str, Briefing] = {}
        self._released: OrderedDict[str, None] = OrderedDict()
        self._idle: list[Runner] = []
        self._lock = threading.Lock()

    def jobs(self) -> set[str]:
        return set(self._briefings)

    def is_released(self, job: str) -> bool:
        return job in self._released

    def briefing(self, job: str) -> Briefing:
        if (briefing := self._briefings.get(job)) is None:
            answer = self._web.get(f"/nodes/jobs/{job}")
            briefing = self._briefings[job] = msgpack.decode(answer, type=Briefing)
        return briefing

    def take(self, job: str, environment: Payload | None) -> Runner:
        with self._lock:
            for idle in reversed(self._idle):
                if idle.setup.briefing.job == job and idle.setup.environment == environment:
                    self._idle.remove(idle)
                    return idle
        config, briefing = self.config, self.briefing(job)
        scratch = str(config.scratch)
        return Runner(
            runner.Setup(
                config.url,
                config.name,
                scratch,
                self._peer_token,
                self._blocks,
                briefing,
                environment,
            )
        )

    def put_back(self, used: Runner) -> None:
        with self._lock:
            self._idle.append(used)
            surplus = None
            if self.is_released(used.setup.briefing.job):
                surplus = self._idle.pop()
            elif len(self._idle) > _IDLE_PER_SLOT * self.config.slots:
                surplus = self._idle.pop(0)
        if surplus:
            surplus.stop()

    def release(self, job: str) -> list[Runner]:
        """Refuse the job from now on. Returns its idle runners, for the caller to stop."""
        with self._lock:
            self._briefings.pop(job, None)
            self._released[job] = None
            if len(self._released) > _RELEASES_REMEMBERED:
                self._released.popitem(last=False)
            done = [idle for idle in self._idle if idle.setup.briefing.job == job]
            self._idle = [idle for idle in self._idle if idle not in done]
        return done
