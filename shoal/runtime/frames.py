"""One batch as checksummed bytes: the unit of shuffles, caches and results."""

import io
import struct
from collections.abc import Callable, Iterator

import xxhash

from shoal.runtime import pickling
from shoal.runtime.batches import Batch, Pairs

_HEADER = struct.Struct("<BQQ")  # shape, length and checksum of the body
_ROWS, _PAIRS, _ARROW = range(3)


class CorruptFrameError(Exception):
    pass


def encode(batch: Batch, *, in_driver: bool = False) -> bytes:
    if isinstance(batch, list):
        flat = pickling.SCALARS.issuperset(map(type, batch))
        shape, body = _ROWS, pickling.dumps(batch, flat=flat, in_driver=in_driver)
    elif isinstance(batch, Pairs):
        columns = [batch.keys, batch.values]
        flat = all(pickling.SCALARS.issuperset(map(type, column)) for column in columns)
        shape, body = _PAIRS, pickling.dumps(columns, flat=flat)
    else:
        import pyarrow as pa

        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        shape, body = _ARROW, sink.getvalue()
    return _HEADER.pack(shape, len(body), xxhash.xxh3_64_intdigest(body, shape)) + body


def contents(frame: bytes) -> memoryview:
    """The bytes that are the same whenever the same records are computed in the same way."""
    body = memoryview(frame)[_HEADER.size :]
    return body if frame[0] == _ARROW else pickling.contents(body)


def read(source: Callable[[int], bytes], size: int) -> Iterator[Batch]:
    """The batches in the next `size` bytes of a source."""
    while size:
        header = source(_HEADER.size)
        if len(header) < _HEADER.size:
            raise CorruptFrameError("it ends early")
        shape, length, checksum = _HEADER.unpack(header)
        size -= _HEADER.size + length
        body = source(length) if size >= 0 else b""
        if xxhash.xxh3_64_intdigest(body, shape) != checksum:
            raise CorruptFrameError("its checksum is wrong")
        yield _decode(shape, body)


def decode_all(data: bytes) -> Iterator[Batch]:
    return read(io.BytesIO(data).read, len(data))


def _decode(shape: int, body: bytes) -> Batch:
    if shape == _ARROW:
        import pyarrow as pa

        return pa.ipc.open_stream(body).read_next_batch()
    value = pickling.loads(body)
    return Pairs(*value) if shape == _PAIRS else value
