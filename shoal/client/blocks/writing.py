"""Write a file's blocks: each goes to one node, and the other nodes copy it from there."""

import io
import math
import secrets
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from msgspec import msgpack

from shoal.client import peers
from shoal.client.blocks import chunks
from shoal.client.blocks.chunks import Fill
from shoal.client.blocks.link import Link
from shoal.errors import ClusterError, OutputError, UsageError
from shoal.protocol import limits
from shoal.protocol.files import Extend, Peer, Targets, Written, block_id
from shoal.replication.placement import next_writer

# Blocks on their way at once, so that one is sent while another is synced or copied.
_IN_FLIGHT = 3
_TARGETS_FRESH = 1.0
_SPOOLED_IN_MEMORY = 4 * limits.MB


class Upload:
    """One new file, which stays nameless. Leaving its `with` block makes it whole and durable."""

    def __init__(
        self,
        link: Link,
        holder: str,
        label: str,
        block_size: int | None = None,
        replicas: int | None = None,
        progress: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.block_size = limits.BLOCK if block_size is None else block_size
        if not limits.SMALLEST_BLOCK <= self.block_size <= limits.LARGEST_BLOCK:
            least, most = limits.SMALLEST_BLOCK // limits.KB, limits.LARGEST_BLOCK // limits.GB
            raise UsageError(f"the block size must be from {least} KB to {most} GB")
        if replicas is not None and not 1 <= replicas <= limits.MOST_REPLICAS:
            raise UsageError(f"a file can have from 1 to {limits.MOST_REPLICAS} replicas")
        self.id, self.size = secrets.token_hex(16), 0
        # Whether a node that should have taken a replica did not.
        self.fell_short = False
        self._link, self._progress = link, progress
        self._file = self.id, holder, label, self.block_size, replicas
        self._threads = ThreadPoolExecutor(_IN_FLIGHT, "upload")
        self._sending: deque[Future[None]] = deque()
        self._lock = threading.Lock()
        self._unreported: list[Written] = []
        self._targets, self._asked = Targets([], 0, 0), -math.inf
        self._doubted: set[str] = set()

    def __enter__(self) -> "Upload":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._threads:
            while kind is None and self._sending:
                self._sending.popleft().result()
        if kind is None:
            self._link.call(Extend(*self._file, self._unreported, self.size), Targets)

    def check_size(self, size: int) -> None:
        if size > limits.BLOCKS_PER_FILE * self.block_size:
            text = f"a file can have at most {limits.BLOCKS_PER_FILE:,} blocks"
            raise UsageError(f"{text}; give it a larger block size")

    def add(self, size: int, rewind: Callable[[], Fill]) -> None:
        """Send the next block. `rewind` gives its bytes from their start, as often as needed."""
        self.check_size(self.size + size)
        if len(self._sending) == _IN_FLIGHT:
            self._sending.popleft().result()
        index = self.size // self.block_size
        self._sending.append(self._threads.submit(self._store, index, size, rewind))
        self.size += size

    def add_all(self, size: int, read_at: Callable[[memoryview, int], int]) -> None:
        """Send a source that can be read at any offset, which saves spooling it."""

        def rewind(offset: int) -> Fill:
            def fill(buffer: memoryview) -> int:
                nonlocal offset
                count = read_at(buffer, offset)
                offset += count
                return count

            return fill

        self.check_size(size)
        for start in range(0, size, self.block_size):
            self.add(min(self.block_size, size - start), lambda start=start: rewind(start))  # type: ignore[misc]

    def keep(self) -> None:
        """A stream may take longer to fill a block than the hold on the earlier ones lasts."""
        if self.size and time.monotonic() - self._asked > limits.HOLD / 4:
            self._current_targets(afresh=False)

    def _current_targets(self, *, afresh: bool) -> Targets:
        with self._lock:
            if afresh or time.monotonic() - self._asked > _TARGETS_FRESH:
                self._targets = self._link.call(Extend(*self._file, self._unreported), Targets)
                self._unreported, self._asked = [], time.monotonic()
            return self._targets

    def _store(self, index: int, size: int, rewind: Callable[[], Fill]) -> None:
        holders: list[str] = []
        deadline = None
        while True:
            targets = self._current_targets(afresh=deadline is not None)
            troubles = self._spread(targets, index, size, rewind, holders)
            full = [getattr(error, "status", 0) == 507 for error in troubles.values()]
            wanted = min(targets.replicas, len(targets.peers) - sum(full))
            deadline = deadline or time.monotonic() + limits.REPLICA_PATIENCE
            # A node that does not answer is soon either back or known to be lost.
            if len(holders) >= max(1, wanted) or (full and all(full)):
                break
            if time.monotonic() > deadline:
                break
            time.sleep(0.25)
        if not holders:
            why = "; ".join(f"{name}: {error}" for name, error in troubles.items())
            kind = OutputError if full and all(full) else ClusterError
            raise kind(f"no node could store a block ({why or 'no node is up'})")
        with self._lock:
            self.fell_short |= len(holders) < min(targets.replicas, len(targets.peers))
            self._unreported.append(Written(index, size, holders))
            self._progress(size)

    def _spread(
        self,
        targets: Targets,
        index: int,
        size: int,
        rewind: Callable[[], Fill],
        holders: list[str],
    ) -> dict[str, Exception]:
        known = {peer.name: peer for peer in targets.peers}
        racks = {peer.name: peer.rack for peer in targets.peers}
        here = self._link.here
        troubles: dict[str, Exception] = {}
        while len(holders) < targets.replicas:
            untried = known.keys() - troubles.keys() - set(holders)
            candidates = untried - self._doubted or untried
            counted = [name for name in holders if name in known]
            name = next_writer(counted, candidates, racks, targets.turn + index)
            if here and not holders and here.name in candidates:
                name = here.name
            if name is None:
                break
            try:
                self._send(known[name], block_id(self.id, index), size, rewind, counted)
                holders.append(name)
            except peers.PEER_ERRORS as error:
                troubles[name] = error
                self._doubted.add(name)
        return troubles

    def _send(
        self, peer: Peer, block: str, size: int, rewind: Callable[[], Fill], sources: list[str]
    ) -> None:
        if sources:
            order = msgpack.encode((size, sources[::-1]))
            try:
                with self._link.ask(peer, "POST", f"/blocks/{block}", order):
                    return
            except peers.RefusedError as error:
                # Only when the sources have failed it is it worth sending the bytes again.
                if error.status != 424:
                    raise
        body = chunks.encode(block, size, rewind())
        with self._link.ask(peer, "PUT", f"/blocks/{block}", body, chunks.stored_size(size)):
            pass


class Spooler(io.RawIOBase):
    """Cuts a stream into blocks. Each is kept until it is stored, in case a node fails it."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self._spool = _new_spool()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._upload.size + self._spool.tell()

    def write(self, data: Any) -> int:
        self._upload.keep()
        size = self._spool.write(memoryview(data)[: self._upload.block_size - self._spool.tell()])
        if self._spool.tell() == self._upload.block_size:
            self.send_rest()
        return size

    def send_rest(self) -> None:
        spool, self._spool = self._spool, _new_spool()

        def rewind() -> Fill:
            spool.seek(0)
            return spool.readinto

        if size := spool.tell():
            self._upload.add(size, rewind)


class _Spool(tempfile.SpooledTemporaryFile[bytes]):
    def __del__(self) -> None:
        self.close()


def _new_spool() -> _Spool:
    return _Spool(_SPOOLED_IN_MEMORY)
