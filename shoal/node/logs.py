"""Send what runners print to web, so that it outlives the node."""

import codecs
import logging
import queue
import threading

from shoal.client.http import Connection
from shoal.errors import Error
from shoal.protocol import limits
from shoal.protocol.calls import LogChunk
from shoal.protocol.masking import Masker

log = logging.getLogger(__name__)

_CHUNKS_PER_CALL = 128
_BACKLOG = 10_000


class LogShipper:
    def __init__(self, web: Connection) -> None:
        self._web = web
        self._queue: queue.Queue[LogChunk | threading.Event] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._ship, name="logs", daemon=True).start()

    def put(self, chunk: LogChunk) -> None:
        self._queue.put(chunk)

    def flush(self) -> None:
        """Wait until all that was put so far has been sent."""
        sent = threading.Event()
        self._queue.put(sent)
        sent.wait()

    def _ship(self) -> None:
        while True:
            items = [self._queue.get()]
            while len(items) < _CHUNKS_PER_CALL and not self._queue.empty():
                items.append(self._queue.get())
            try:
                if chunks := [item for item in items if isinstance(item, LogChunk)]:
                    self._web.post("/nodes/logs", chunks)
            except Error as error:
                log.warning("some output of tasks was not stored: %s", error)
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()


class Log:
    """The output of one attempt or driver, up to the limit."""

    def __init__(self, shipper: LogShipper, job: str, source: str) -> None:
        self._shipper, self._job, self.source = shipper, job, source
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._pending = bytearray()
        self._offset = 0
        # Text that may be the start of a secret, which the next output would complete.
        self._held = ""

    def write(self, data: bytes) -> None:
        if self._offset + len(self._pending) < limits.LOG:
            self._pending += data
            if self._offset + len(self._pending) >= limits.LOG:
                self._pending += b"\n[the rest is left out: a log holds %d MB]\n" % (
                    limits.LOG >> 20
                )

    def ship(self, mask: Masker, *, last: bool) -> None:
        if self._pending or (last and self._held):
            text = self._held + self._decoder.decode(self._pending).replace("\0", "\\x00")
            text, self._held = (mask(text), "") if last else mask.split(text)
            self._shipper.put(LogChunk(self._job, self.source, self._offset, text))
            self._offset += len(self._pending)
            self._pending.clear()
