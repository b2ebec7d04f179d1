"""Read one segment of earlier attempts' outputs, in order: from disk here, else over HTTP.

One request to each node names all the outputs wanted from it. For each of them the answer has
a signed 8-byte length and that many bytes of frames; a negative length means that it is gone.
"""

import http.client
import io
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from shoal.client import peers
from shoal.protocol.limits import MB
from shoal.protocol.messages import Location, Metrics
from shoal.runtime import frames, output_files
from shoal.runtime.failures import FetchError
from shoal.runtime.frames import Frame
from shoal.runtime.page_cache import Overflow

LENGTH = struct.Struct("<q")


class SegmentsRequest(msgspec.Struct):
    attempts: list[str]
    segment: int


@dataclass(frozen=True)
class Fetcher:
    node: str
    scratch: Path
    peer_token: str

    def read(
        self, sources: list[Location], segment: int, metrics: Metrics, budget: int
    ) -> Iterator[Frame]:
        wanted: dict[str, list[str]] = {}
        pulled = self._pulled_among(sources, segment)
        for source in sources:
            if source.attempt not in pulled:
                wanted.setdefault(source.node, []).append(source.attempt)
        answers: dict[str, http.client.HTTPResponse] = {}
        with ExitStack() as connections:
            for source in sources:
                here = source.node == self.node or source.attempt in pulled
                try:
                    if source.attempt in pulled:
                        yield from _from_copy(pulled[source.attempt], source, metrics)
                        continue
                    if here:
                        yield from self._from_disk(source, segment, metrics, budget)
                        continue
                    if source.node not in answers:
                        request = SegmentsRequest(wanted[source.node], segment)
                        answers[source.node] = self._ask(source, request, connections)
                    yield from _from_answer(answers[source.node], source, metrics)
                except frames.CorruptFrameError as error:
                    raise FetchError(source, str(error)) from None
                except (OSError, http.client.HTTPException) as error:
                    raise FetchError(source, repr(error), unreachable=not here) from None

    def pull(self, source: Location, segment: int) -> None:
        """Copy a segment to this node's disk, where `read` looks first."""
        copy = self._copy_of(source, segment)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            answer = self._ask(source, SegmentsRequest([source.attempt], segment), stack)
            size = _length(answer, source)
            file = stack.enter_context(NamedTemporaryFile(dir=copy.parent))
            file.write(LENGTH.pack(size))
            shutil.copyfileobj(answer, file, MB)
            file.flush()
            if file.tell() == LENGTH.size + size:
                os.link(file.name, copy)

    def _copy_of(self, source: Location, segment: int) -> Path:
        output = output_files.path_of(self.scratch, source.attempt)
        return output.parent / "pulled" / str(segment) / output.name

    def _pulled_among(self, sources: list[Location], segment: int) -> dict[str, Path]:
        """The sources are one stage's outputs, so a look at one folder mostly settles it."""
        if len(sources) < 2 or not self._copy_of(sources[0], segment).parent.exists():
            return {}
        copies = {source.attempt: self._copy_of(source, segment) for source in sources}
        return {attempt: copy for attempt, copy in copies.items() if copy.exists()}

    def _from_disk(
        self, source: Location, segment: int, metrics: Metrics, budget: int
    ) -> Iterator[Frame]:
        descriptor = os.open(output_files.path_of(self.scratch, source.attempt), os.O_RDONLY)
        try:
            if extents := output_files.extents_of(descriptor, segment):
                metrics.bytes_local += sum(length for _, length in extents)
                yield from Overflow(descriptor, budget).read(extents)
        finally:
            os.close(descriptor)

    def _ask(
        self, source: Location, request: SegmentsRequest, connections: ExitStack
    ) -> http.client.HTTPResponse:
        body = msgspec.msgpack.encode(request)
        asking = peers.ask(source.address, self.peer_token, "POST", "/segments", body)
        return connections.enter_context(asking)


def _from_copy(copy: Path, source: Location, metrics: Metrics) -> Iterator[Frame]:
    with copy.open("rb") as file:
        yield from _from_answer(file, source, metrics)


def _from_answer(answer: io.BufferedIOBase, source: Location, metrics: Metrics) -> Iterator[Frame]:
    size = _length(answer, source)
    metrics.bytes_remote += size
    yield from frames.read(partial(_exactly, answer), size)


def _length(answer: io.BufferedIOBase, source: Location) -> int:
    size: int = LENGTH.unpack(_exactly(answer, LENGTH.size))[0]
    if size < 0:
        raise FetchError(source, "it is missing or damaged")
    return size


def _exactly(answer: io.BufferedIOBase, size: int) -> bytes:
    data = answer.read(size)
    if len(data) < size:
        raise http.client.IncompleteRead(b"", size)
    return data
