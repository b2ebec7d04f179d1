"""The drivers that run on this node. They take no slot."""

import logging
import threading
from contextlib import closing

from msgspec import msgpack

from shoal.client.job import JobClient
from shoal.errors import JobError
from shoal.node.logs import Log
from shoal.node.runner import RunDriver
from shoal.node.runners import RunnerLostError, Runners
from shoal.protocol.calls import End
from shoal.protocol.messages import Failure

log = logging.getLogger(__name__)

_STOPPED = Failure("cancelled", "the driver was stopped")


class Drivers:
    def __init__(self, runners: Runners) -> None:
        self._runners = runners
        self._stopping: dict[tuple[str, int], threading.Event] = {}
        self._stranded: dict[tuple[str, int], str] = {}

    def listed(self) -> list[tuple[str, int]]:
        return list(self._stopping)

    def stranded(self) -> list[tuple[str, int, str]]:
        return [(*driver, reason) for driver, reason in self._stranded.copy().items()]

    def start(self, job: str, incarnation: int) -> None:
        if (job, incarnation) in self._stopping or self._runners.is_released(job):
            return
        self._stopping[job, incarnation] = threading.Event()
        threading.Thread(target=self._drive, args=(job, incarnation), daemon=True).start()

    def stop(self, job: str, incarnation: int) -> None:
        if stopping := self._stopping.get((job, incarnation)):
            stopping.set()

    def _drive(self, job: str, incarnation: int) -> None:
        stopping = self._stopping[job, incarnation]
        try:
            client = JobClient(self._runners.config.url, self._runners.briefing(job))
            with closing(client.connection):
                end = self._run(job, incarnation, stopping)
                self._runners.logs.flush()
                if not stopping.is_set():
                    client.end(end)
        except JobError:
            pass
        except Exception as error:
            log.exception("cannot run the driver of job %s", job)
            # Only a heartbeat can say so, since all else about drivers goes through web.
            self._stranded[job, incarnation] = str(error)
        # Listed until the coordinator has heard, so that it does not start this one again.
        stopping.wait()
        self._stranded.pop((job, incarnation), None)
        del self._stopping[job, incarnation]

    def _run(self, job: str, incarnation: int, stopping: threading.Event) -> End:
        try:
            runner = self._runners.take(job, None)
        except (OSError, EOFError) as error:
            return End(incarnation, "crashed", f"its process could not be started: {error}")
        try:
            answer = runner.call(
                RunDriver(incarnation),
                Log(self._runners.logs, job, f"driver.{incarnation}"),
                lambda: _STOPPED if stopping.is_set() else None,
            )
        except RunnerLostError as lost:
            return End(incarnation, "crashed", lost.failure.message)
        runner.stop()
        return msgpack.decode(answer, type=End)
