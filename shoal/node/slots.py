"""The node's queue of attempts, and the threads that see each one through a runner."""

import logging
import shutil
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import msgpack

from shoal.errors import Error
from shoal.local.node_config import NodeConfig
from shoal.node.logs import Log
from shoal.node.runner import RunAttempt
from shoal.node.runners import Runner, RunnerLostError, Runners
from shoal.node.uplink import Uplink
from shoal.protocol import limits
from shoal.protocol.messages import Assignment, Discard, Failure, Launch, Outcome
from shoal.runtime import output_files

log = logging.getLogger(__name__)

# A stream drops stages without end, and a stray launch can only be of a recent one.
_DROPS_REMEMBERED = 2000
_KILLED = Failure("cancelled", "the attempt was stopped")
_RETURNED = Failure("returned", "it was given back, because the node's slots stayed busy")
_outcomes = msgpack.Decoder(Outcome)


@dataclass(eq=False)
class _Work:
    launch: Launch
    assignment: Assignment
    queued: float = field(default_factory=time.monotonic)
    killed: bool = False
    checks: int = 0

    def is_overdue(self, busy_since: float, now: float) -> bool:
        patience = self.assignment.patience
        return patience is not None and now - max(self.queued, busy_since) > patience


@dataclass
class _JobHere:
    # For each stage, how and when its attempts ended: a repeated launch is answered from here.
    ended: dict[int, dict[str, tuple[Outcome, float]]] = field(default_factory=dict)
    dropped: set[int] = field(default_factory=set)


class Slots:
    def __init__(self, config: NodeConfig, runners: Runners, uplink: Uplink) -> None:
        self._config, self._runners, self._uplink = config, runners, uplink
        self._free = config.slots
        self._queue: deque[_Work] = deque()
        self._work: dict[str, _Work] = {}
        self._jobs: dict[str, _JobHere] = {}
        self._changed = threading.Condition()
        self._cleaner = ThreadPoolExecutor(1, "cleaner")
        for slot in range(config.slots):
            threading.Thread(target=self._serve, args=(slot,), name="slot", daemon=True).start()

    def listed(self) -> list[str]:
        return list(self._work)

    def jobs(self) -> set[str]:
        return set(self._jobs)

    def launch(self, launch: Launch) -> None:
        with self._changed:
            if self._runners.is_released(launch.job):
                return
            job = self._jobs.setdefault(launch.job, _JobHere())
            if launch.stage in job.dropped:
                return
            ended = job.ended.setdefault(launch.stage, {})
            for assignment in launch.assignments:
                if assignment.attempt in ended:
                    self._uplink.report(*ended[assignment.attempt])
                elif assignment.attempt not in self._work:
                    work = self._work[assignment.attempt] = _Work(launch, assignment)
                    self._queue.append(work)
            self._changed.notify_all()

    def kill(self, attempts: list[str]) -> None:
        with self._changed:
            for attempt in attempts:
                if work := self._work.get(attempt):
                    work.killed = True
            self._dequeue([work for work in self._queue if work.killed], _KILLED)

    def recall(self) -> None:
        with self._changed:
            long = [w for w in self._queue if (w.assignment.patience or 0) > limits.RETURN_AFTER]
            self._dequeue(long, _RETURNED)

    def discard(self, discard: Discard) -> None:
        scratch = self._config.scratch
        with self._changed:
            if job := self._jobs.get(discard.job):
                job.dropped.update(discard.stages)
                if len(job.dropped) > 2 * _DROPS_REMEMBERED:
                    job.dropped = set(sorted(job.dropped)[-_DROPS_REMEMBERED:])
                for stage in discard.stages:
                    job.ended.pop(stage, None)
        for attempt in discard.attempts:
            self._cleaner.submit(output_files.path_of(scratch, attempt).unlink, missing_ok=True)
        for stage in discard.stages:
            folder = output_files.stage_folder(scratch, discard.job, stage)
            self._cleaner.submit(shutil.rmtree, folder, ignore_errors=True)

    def release(self, job: str) -> None:
        with self._changed:
            for idle in self._runners.release(job):
                self._cleaner.submit(idle.stop)
            self._jobs.pop(job, None)
            self.kill([name for name, work in self._work.items() if work.launch.job == job])
        self._cleaner.submit(shutil.rmtree, self._config.scratch / job, ignore_errors=True)

    def _dequeue(self, works: list[_Work], failure: Failure) -> None:
        for work in works:
            self._queue.remove(work)
            self._finish(work, Outcome(work.assignment.attempt, failure))
        self._changed.notify_all()

    def _serve(self, slot: int) -> None:
        while True:
            with self._changed:
                while not (self._queue and self._queue[0].assignment.slots <= self._free):
                    self._changed.wait()
                work = self._queue.popleft()
                self._free -= work.assignment.slots
            outcome = self._run(work)
            outcome.slot = slot
            with self._changed:
                self._free += work.assignment.slots
                self._finish(work, outcome)
                if self._queue and self._free > 1:
                    self._changed.notify_all()
            if self._runners.is_released(work.launch.job):
                self.release(work.launch.job)

    def _finish(self, work: _Work, outcome: Outcome) -> None:
        del self._work[outcome.attempt]
        now, job = time.monotonic(), self._jobs.get(work.launch.job)
        if job and work.launch.stage in job.ended:
            job.ended[work.launch.stage][outcome.attempt] = outcome, now
        self._uplink.report(outcome, now, urgent=len(self._queue) < 8 * self._config.slots)

    def _run(self, work: _Work) -> Outcome:
        launch, assignment = work.launch, work.assignment
        memory = self._config.memory * assignment.slots // self._config.slots
        started = time.monotonic()
        try:
            runner = self._runners.take(launch.job, launch.environment)
            answer = runner.call(
                RunAttempt(launch.program, launch.inputs, assignment),
                Log(self._runners.logs, launch.job, assignment.attempt),
                lambda: self._watch(work, runner, started, memory),
            )
            self._runners.put_back(runner)
            return _outcomes.decode(answer)
        except RunnerLostError as lost:
            failure = lost.failure
        except (Error, OSError, EOFError) as error:
            log.exception("cannot start a runner")
            failure = Failure("crash", f"{self._config.name} could not start a runner: {error}")
        # On a broken disk this fails too, and the slot must outlive that.
        with suppress(OSError):
            output_files.path_of(self._config.scratch, assignment.attempt).unlink()
        return Outcome(assignment.attempt, failure, seconds=time.monotonic() - started)

    def _watch(self, work: _Work, runner: Runner, started: float, memory: int) -> Failure | None:
        now = time.monotonic()
        with self._changed:
            self._dequeue([w for w in self._queue if w.is_overdue(started, now)], _RETURNED)
        if work.killed:
            return _KILLED
        timeout = runner.setup.briefing.options.task_timeout
        if timeout and now - started > timeout:
            return Failure("timeout", f"the task ran past its task_timeout of {timeout:g} s")
        work.checks += 1
        if runner.memory(with_children=work.checks % 20 == 0) > memory + limits.RUNNER_ALLOWANCE:
            text = f"the task used more than its {memory // limits.MB:,} MB of memory"
            return Failure("memory", f"{text}; use more partitions, or nodes with more memory")
        return None
