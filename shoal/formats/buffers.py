"""Between Arrow's text and plain bytes, without a Python string for each value."""

import numpy as np
import pyarrow as pa


def contents(texts: pa.Array) -> pa.Buffer:
    """All the values, end to end."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset :]
    return data[bounds[0] : bounds[len(texts)]] if data else pa.py_buffer(b"")


def lines_of(chunk: bytes) -> pa.Array:
    """The chunk is UTF-8, and ends with a line end."""
    ends = np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))
    offsets = np.concatenate([[0], ends - np.arange(len(ends))]).astype(np.int32)
    data = chunk.replace(b"\n", b"")
    return pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(data))
