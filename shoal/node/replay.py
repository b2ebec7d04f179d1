"""Run one attempt again on the user's machine, under pdb.

The job's shuffles may be long gone, so those that the attempt read are computed again here first.
Seeds and the memory budget are the job's, so the attempt meets the same records in the same order.
"""

import faulthandler
import linecache
import os
import pdb
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict, deque
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import quote

from msgspec import Struct, msgpack

from shoal.client.http import Connection
from shoal.errors import Error, UsageError
from shoal.node.runner import RunAttempt, Setup, Worker
from shoal.protocol.calls import Replay
from shoal.protocol.messages import Assignment, Location, attempt_id, split_attempt_id
from shoal.protocol.plans import StageSpec
from shoal.runtime import attempt as running
from shoal.runtime import failures
from shoal.runtime.endings import Program
from shoal.runtime.keys import HASH_SEED

_HERE = "this machine"


class _Order(Struct):
    url: str
    attempt: str
    replay: Replay
    step: bool


def start(connection: Connection, attempt: str, *, step: bool) -> int:
    """In a process of its own, because only a new one can hash keys as runners do."""
    answer = connection.get(f"/replays/{quote(attempt, safe='')}")
    order = _Order(connection.url, attempt, msgpack.decode(answer, type=Replay), step)
    # Ctrl-C belongs to the debugger.
    signal.signal(signal.SIGINT, lambda *_: None)
    with tempfile.TemporaryDirectory(prefix="shoal-replay-") as scratch:
        Path(scratch, "order").write_bytes(msgpack.encode(order))
        command = [sys.executable, "-P", "-m", __name__, scratch]
        code = subprocess.call(command, env=os.environ | {"PYTHONHASHSEED": HASH_SEED})
    if code < 0:
        _say(f"the attempt was ended by signal {-code} ({signal.strsignal(-code)})")
    return abs(code)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class _Debugger(pdb.Pdb):
    def canonic(self, filename: str) -> str:
        """A job file exists only in `linecache`, under the name that it was submitted with."""
        return filename if filename in linecache.cache else super().canonic(filename)


class _Replayer:
    def __init__(self, order: _Order, scratch: str) -> None:
        self.job, self.stage, self.partition, _ = split_attempt_id(order.attempt)
        self.stages = order.replay.stages
        spec = self.stages[self.stage]
        if any(self.stages[read.stage].durable for read in spec.reads):
            raise UsageError("this attempt commits an output, and a replay never writes one")
        setup = Setup(
            order.url, _HERE, scratch, "", scratch, order.replay.briefing, spec.environment
        )
        self.worker = Worker(setup, Path(scratch, "environments"), lambda: sys.orig_argv[1:])
        # This is no node, and may reach blocks only through web.
        self.worker.client.blocks.link.here = None

    def inputs(self) -> list[tuple[int, int]]:
        """Every earlier task that the attempt depends on, each after its own inputs."""
        needed: defaultdict[int, set[int]] = defaultdict(set, {self.stage: {self.partition}})
        for number in sorted(self.stages, reverse=True):
            for read in self.stages[number].reads:
                if read.parts is None:
                    needed[read.stage].update(range(self.stages[read.stage].partitions))
                else:
                    needed[read.stage].update(*(read.parts[p] for p in needed[number]))
        del needed[self.stage]
        return [(number, p) for number in sorted(needed) for p in sorted(needed[number])]

    def _output(self, stage: int, partition: int) -> Location:
        return Location(attempt_id(self.job, stage, partition, 0), _HERE, "")

    def _order(self, spec: StageSpec, partition: int) -> RunAttempt:
        whole, parts = {}, {}
        for read in spec.reads:
            if read.parts is None:
                writers = range(self.stages[read.stage].partitions)
                whole[read.stage] = [self._output(read.stage, p) for p in writers]
            else:
                parts[read.stage] = {p: self._output(read.stage, p) for p in read.parts[partition]}
        name = self._output(spec.id, partition).attempt
        return RunAttempt(spec.program, whole, Assignment(name, partition, 1, None, parts))

    def run(self, stage: int, partition: int) -> None:
        """Shuffles go to the scratch folder. Results and outputs go nowhere."""
        order = self._order(self.stages[stage], partition)
        attempt = running.current = self.worker.begin(order)
        program: Program = pickle.loads(attempt.client.load(order.program))
        batches = program.operator.batches(attempt, partition)
        if program.ending.durable:
            deque(batches, 0)
        else:
            program.ending.run(attempt, batches)


def _replay(order: _Order, scratch: str) -> int:
    options = order.replay.briefing.options
    os.environ["TZ"] = options.timezone
    time.tzset()
    if unset := [name for name in options.secrets if name not in os.environ]:
        _say(f"secrets stay on the cluster; if the task needs them, set {', '.join(unset)} here")
    replayer = _Replayer(order, scratch)
    debugger = _Debugger(skip=["shoal.runtime.*", "shoal.node.*", "shoal.formats.*", "__main__"])
    debugger.reset()
    try:
        if inputs := replayer.inputs():
            _say(f"computing the attempt's inputs again: {len(inputs):,} earlier tasks")
        for task in inputs:
            replayer.run(*task)
        _say(f"replaying {order.attempt}: {replayer.stages[replayer.stage].name}")
        if order.step:
            sys.settrace(_until_users_code(debugger))
        replayer.run(replayer.stage, replayer.partition)
    except BaseException as error:
        sys.settrace(None)
        if isinstance(error, Error):
            raise
        if not debugger.quitting:
            _post_mortem(debugger, error)
        return 1
    sys.settrace(None)
    _say("the attempt ran to its end here; a replay writes no output")
    if failure := order.replay.failure:
        _say(f"on the cluster it failed: {failure.message}")
    return 0


def _until_users_code(debugger: pdb.Pdb) -> Any:
    def watch(frame: FrameType, event: str, argument: object) -> Any:
        if failures.is_users(frame.f_code.co_filename) and frame.f_code.co_name != "<module>":
            debugger.set_trace(frame)
            return frame.f_trace
        return None

    return watch


def _post_mortem(debugger: pdb.Pdb, error: BaseException) -> None:
    _say(failures.explain(failures.describe(error)))
    trace = failures.unwrapped(error).__traceback__
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(trace)]
    if library_frames := next((n for n, f in enumerate(files[::-1]) if failures.is_users(f)), 0):
        debugger.cmdqueue.append(f"up {library_frames}")
    debugger.reset()
    debugger.interaction(None, trace)


if __name__ == "__main__":
    faulthandler.enable()
    try:
        sys.exit(
            _replay(
                msgpack.decode(Path(sys.argv[1], "order").read_bytes(), type=_Order), sys.argv[1]
            )
        )
    except Error as error:
        sys.exit(f"error: {error}")
