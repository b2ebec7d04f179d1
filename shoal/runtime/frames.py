"""One batch as checksummed bytes: the unit of shuffles, caches and results.

In a stream, the groups on disk that a batch holds go before it, each as frames of its own between
two marks, so that neither writer nor reader ever has one in memory.
"""

import io
import os
import pickle
import struct
from collections.abc import Callable, Iterator
from typing import Any

import xxhash

from shoal.runtime import pickling
from shoal.runtime.batches import Batch, Pairs, origin_of, rows
from shoal.runtime.failures import blame

_HEADER = struct.Struct("<BQQ")  # shape, length and checksum of the body
_ROWS, _PAIRS, _ARROW, _BEGIN, _END = range(5)

# Its shape and its body.
Frame = tuple[int, bytes]


class CorruptFrameError(Exception):
    pass


def encode(
    batch: Batch, *, in_driver: bool = False, apart: list[pickling.Apart] | None = None
) -> bytes:
    try:
        return _encode(batch, in_driver, apart)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError) as error:
        if isinstance(batch, list | Pairs):
            _blame_unpicklable(error, batch)
        raise


def _blame_unpicklable(error: Exception, batch: Batch) -> None:
    origin = origin_of(batch)
    for index, record in enumerate(rows(batch)):
        try:
            pickling.dumps(record, apart=[])
        except Exception:
            blame(error, "pickling a record, to send or keep it,", record, origin, index)
            return


def _encode(batch: Batch, in_driver: bool, apart: list[pickling.Apart] | None) -> bytes:
    if isinstance(batch, list):
        flat = pickling.SCALARS.issuperset(map(type, batch))
        shape, body = _ROWS, pickling.dumps(batch, flat=flat, in_driver=in_driver, apart=apart)
    elif isinstance(batch, Pairs):
        columns = [batch.keys, batch.values]
        flat = all(pickling.SCALARS.issuperset(map(type, column)) for column in columns)
        shape, body = _PAIRS, pickling.dumps(columns, flat=flat, apart=apart)
    else:
        import pyarrow as pa

        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        shape, body = _ARROW, sink.getvalue()
    return _framed(shape, body)


def stream(batch: Batch) -> Iterator[bytes]:
    groups: list[pickling.Apart] = []
    last = encode(batch, apart=groups)
    for group in groups:
        yield _framed(_BEGIN, b"")
        for part in group.batches():
            yield from stream(part)
        yield _framed(_END, b"")
    yield last


def _framed(shape: int, body: bytes) -> bytes:
    return _HEADER.pack(shape, len(body), xxhash.xxh3_64_intdigest(body, shape)) + body


def contents(frame: bytes) -> memoryview:
    """The bytes that are the same whenever the same records are computed in the same way."""
    body = memoryview(frame)[_HEADER.size :]
    return pickling.contents(body) if frame[0] in (_ROWS, _PAIRS) else body


def read(source: Callable[[int], bytes], size: int) -> Iterator[Frame]:
    """The frames in the next `size` bytes of a source."""
    while size:
        header = source(_HEADER.size)
        if len(header) < _HEADER.size:
            raise CorruptFrameError("it ends early")
        shape, length, checksum = _HEADER.unpack(header)
        size -= _HEADER.size + length
        body = source(length) if size >= 0 else b""
        if xxhash.xxh3_64_intdigest(body, shape) != checksum:
            raise CorruptFrameError("its checksum is wrong")
        yield shape, body


def decode(frames: Iterator[Frame], keep: Callable[[Iterator[Batch]], Any]) -> Iterator[Batch]:
    """`keep` makes a group from all of its batches."""
    groups: list[Any] = []
    for shape, body in frames:
        if shape == _END:
            return
        if shape == _BEGIN:
            groups.append(keep(decode(frames, keep)))
        else:
            yield _decode(shape, body, groups)
            groups = []


def read_at(descriptor: int, offset: int, size: int) -> Iterator[Frame]:
    """Leaves the file's position alone, so several readers can take turns."""

    def source(length: int) -> bytes:
        nonlocal offset
        offset += length
        return os.pread(descriptor, length, offset - length)

    return read(source, size)


def read_all(data: bytes) -> Iterator[Frame]:
    return read(io.BytesIO(data).read, len(data))


def decode_all(data: bytes) -> Iterator[Batch]:
    return (_decode(*frame, []) for frame in read_all(data))


def _decode(shape: int, body: bytes, groups: list[Any]) -> Batch:
    if shape == _ARROW:
        import pyarrow as pa

        return pa.ipc.open_stream(body).read_next_batch()
    value = pickling.loads(body, groups)
    return Pairs(*value) if shape == _PAIRS else value
