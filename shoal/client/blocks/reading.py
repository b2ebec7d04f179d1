"""Read one version of a file. No byte is given out before its checksum has been checked."""

import io
import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

from shoal.client import peers
from shoal.client.blocks import chunks
from shoal.client.blocks.chunks import CHUNK, CorruptBlockError
from shoal.client.blocks.link import Link
from shoal.errors import ClusterError, InputError
from shoal.protocol import limits
from shoal.protocol.files import SCHEME, Entry, Layout, Locate, Peer, block_id

# A layout this old is asked for again, which also renews the reader's hold on the file.
_FRESH = 30.0


class Version:
    """One file's bytes, wherever they are by now. Threads may share it."""

    def __init__(self, link: Link, entry: Entry, holder: str | None = None) -> None:
        self.link, self.entry, self.holder = link, entry, holder
        self._layout, self._located = Layout([], []), -math.inf
        # Nodes that have failed this reader, which it tries last.
        self._doubted: set[str] = set()

    def read(self, start: int, stop: int | None = None) -> Generator[memoryview, None, None]:
        """Each piece is valid only until the next."""
        size, block_size = self.entry.size, self.entry.block_size
        stop = size if stop is None else min(stop, size)
        while start < stop:
            with closing(self._read_block(*divmod(start, block_size))) as pieces:
                for piece in pieces:
                    yield piece[: stop - start]
                    start += len(piece)
                    if start >= stop:
                        return

    def _read_block(self, index: int, offset: int) -> Generator[memoryview, None, None]:
        """Go on from the same byte on another replica, and wait for nodes that may return."""
        block = block_id(self.entry.id, index)
        size = min(self.entry.block_size, self.entry.size - index * self.entry.block_size)
        deadline = None
        while True:
            troubles, hope, cut_off = [], False, False
            for peer in self._replicas(index, afresh=deadline is not None):
                try:
                    for piece in self._read_replica(peer, block, size, offset):
                        offset += len(piece)
                        yield piece
                    return
                except (CorruptBlockError, EOFError, *peers.PEER_ERRORS) as error:
                    self._doubted.add(peer.name)
                    troubles.append(f"{peer.name}: {error or type(error).__name__}")
                    unsure = not self._report(peer, block, error)
                    hope, cut_off = hope or unsure, cut_off or (unsure and peer.alive)
            if deadline is None:
                deadline = time.monotonic() + limits.REPLICA_PATIENCE
            elif hope and time.monotonic() < deadline:
                time.sleep(0.5)
            else:
                name = SCHEME + self.entry.path if self.entry.path else "a stored value of this job"
                why = "; ".join(troubles) or "no node has it"
                # A task that cannot reach a live node may do better on another.
                kind = ClusterError if cut_off else InputError
                raise kind(f"cannot read {name}: block {index} has no good replica ({why})")

    def _replicas(self, index: int, *, afresh: bool) -> list[Peer]:
        if afresh or time.monotonic() - self._located > _FRESH:
            self._layout = self.link.call(Locate(self.entry.id, self.holder), Layout)
            self._located = time.monotonic()
        layout, here = self._layout, self.link.here
        known = {peer.name: peer for peer in layout.peers}
        own = known.get(here.name) if here else None
        holders = [known[name] for name in layout.holders[index] if name in known]
        return sorted(
            holders,
            key=lambda peer: (
                not peer.alive,
                peer is not own,
                peer.name in self._doubted,
                own is None or peer.rack != own.rack,
            ),
        )

    def _read_replica(self, peer: Peer, block: str, size: int, offset: int) -> Iterator[memoryview]:
        first, skip = divmod(offset, CHUNK)
        here = self.link.here
        source: io.BufferedIOBase
        local = here is not None and here.name == peer.name
        with ExitStack() as stack:
            if here and local:
                source = stack.enter_context((here.blocks / block).open("rb"))
                source.seek(chunks.offset_of(first))
            else:
                path = f"/blocks/{block}?from={chunks.offset_of(first)}"
                source = stack.enter_context(self.link.ask(peer, "GET", path))
            for chunk in chunks.verified(block, size, source.readinto, first):
                piece, skip = chunks.data_of(chunk)[skip:], 0
                self.link.count(len(piece), local=local)
                yield piece

    def _report(self, peer: Peer, block: str, error: Exception) -> bool:
        """Have the node check its replica. True if that is known to be bad or gone."""
        refused = isinstance(error, peers.RefusedError) and error.status == 404
        if refused or isinstance(error, CorruptBlockError | EOFError | FileNotFoundError):
            with suppress(*peers.PEER_ERRORS), self.link.ask(peer, "POST", f"/checks/{block}") as a:
                return a.read() == b"bad"
        return False


class _Reader(io.RawIOBase):
    def __init__(self, version: Version, on_close: Callable[[], None] | None) -> None:
        self._version, self._on_close = version, on_close
        self._pieces: Generator[memoryview, None, None] | None = None
        self._position, self._pending = 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._version.entry.size)[whence]
        if position < 0:
            raise OSError(22, "cannot seek before the start of a file")
        if 0 <= position - self._position <= len(self._pending):
            self._pending = self._pending[position - self._position :]
        else:
            self._hang_up()
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if not self._pending:
            self._pieces = self._pieces or self._version.read(self._position)
            try:
                self._pending = next(filter(None, self._pieces), memoryview(b""))
            except BaseException:
                # A generator that has raised would look like the end of the file.
                self._hang_up()
                raise
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        self._position += size
        return size

    def readall(self) -> bytes:
        self._hang_up()
        whole = io.BytesIO()
        for piece in self._version.read(self._position):
            self._position += whole.write(piece)
        return whole.getvalue()

    def _hang_up(self) -> None:
        if self._pieces:
            self._pieces.close()
        self._pieces, self._pending = None, memoryview(b"")

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._hang_up()
            if self._on_close:
                self._on_close()


def open_version(version: Version, on_close: Callable[[], None] | None = None) -> io.BufferedReader:
    return io.BufferedReader(_Reader(version, on_close))
