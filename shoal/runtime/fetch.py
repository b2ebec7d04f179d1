"""Read one segment of earlier attempts' outputs, in order: from disk here, else over HTTP.

One request to each node names all the outputs wanted from it. For each of them the answer has
a signed 8-byte length and that many bytes of frames; a negative length means that it is gone.
"""

import http.client
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from shoal.client import peers
from shoal.protocol.messages import Location, Metrics
from shoal.runtime import frames, output_files
from shoal.runtime.batches import Batch
from shoal.runtime.failures import FetchError

LENGTH = struct.Struct("<q")


class SegmentsRequest(msgspec.Struct):
    attempts: list[str]
    segment: int


@dataclass(frozen=True)
class Fetcher:
    node: str
    scratch: Path
    peer_token: str

    def read(self, sources: list[Location], segment: int, metrics: Metrics) -> Iterator[Batch]:
        wanted: dict[str, list[str]] = {}
        for source in sources:
            wanted.setdefault(source.node, []).append(source.attempt)
        answers: dict[str, http.client.HTTPResponse] = {}
        with ExitStack() as connections:
            for source in sources:
                here = source.node == self.node
                try:
                    if here:
                        yield from self._from_disk(source, segment, metrics)
                        continue
                    if source.node not in answers:
                        request = SegmentsRequest(wanted[source.node], segment)
                        answers[source.node] = self._ask(source, request, connections)
                    yield from _from_answer(answers[source.node], source, metrics)
                except frames.CorruptFrameError as error:
                    raise FetchError(source, str(error)) from None
                except (OSError, http.client.HTTPException) as error:
                    raise FetchError(source, repr(error), unreachable=not here) from None

    def _from_disk(self, source: Location, segment: int, metrics: Metrics) -> Iterator[Batch]:
        with output_files.path_of(self.scratch, source.attempt).open("rb") as file:
            for offset, length in output_files.extents_of(file.fileno(), segment):
                file.seek(offset)
                metrics.bytes_local += length
                yield from frames.read(file.read, length)

    def _ask(
        self, source: Location, request: SegmentsRequest, connections: ExitStack
    ) -> http.client.HTTPResponse:
        body = msgspec.msgpack.encode(request)
        asking = peers.ask(source.address, self.peer_token, "POST", "/segments", body)
        return connections.enter_context(asking)


def _from_answer(
    answer: http.client.HTTPResponse, source: Location, metrics: Metrics
) -> Iterator[Batch]:
    def read(size: int) -> bytes:
        data = answer.read(size)
        if len(data) < size:
            raise http.client.IncompleteRead(b"", size)
        return data

    (size,) = LENGTH.unpack(read(LENGTH.size))
    if size < 0:
        raise FetchError(source, "it is missing or damaged")
    metrics.bytes_remote += size
    yield from frames.read(read, size)
