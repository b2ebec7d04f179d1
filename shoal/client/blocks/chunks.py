"""A block as it lies on disk and as it travels: a header, then checksummed chunks.

Each chunk is an 8-byte XXH3 and 128 KB of data. The last one is shorter, if need be empty, so a
block that was cut off shows it. The checksum's seed comes from the block's id and the chunk's
place, so good bytes in the wrong place show too.
"""

import struct
from collections.abc import Callable, Iterator

import xxhash

from shoal.protocol.limits import KB

VERSION = 1
HEADER = b"SHOALB" + struct.pack("<H", VERSION)
CHUNK = 128 * KB
_SUM = 8
# The chunks that one system call moves: enough to make calls cheap, and few enough to stay cached.
_RUN = 4

# Fills as much of a buffer as it can, and says how much that was.
Fill = Callable[[memoryview], int]


class CorruptBlockError(Exception):
    pass


def stored_size(size: int) -> int:
    return len(HEADER) + size + _SUM * (size // CHUNK + 1)


def data_size(stored: int) -> int:
    whole, rest = divmod(max(0, stored - len(HEADER) - _SUM), CHUNK + _SUM)
    return whole * CHUNK + rest


def offset_of(chunk: int) -> int:
    return len(HEADER) + chunk * (CHUNK + _SUM)


def data_of(chunk: memoryview) -> memoryview:
    return chunk[_SUM:]


def _runs(
    block: str, size: int, first: int
) -> Iterator[tuple[memoryview, list[tuple[memoryview, int]]]]:
    """Runs of chunks, each chunk with its seed. They share a buffer: a run lasts until the next.

    The first run is one chunk, which is all that many readers want.
    """
    left, step = stored_size(size) - offset_of(first), CHUNK + _SUM
    buffer = memoryview(bytearray(min(left, _RUN * step)))
    seed, run = xxhash.xxh3_64_intdigest(block.encode()), buffer[:step]
    while run:
        starts = range(0, len(run), step)
        yield run, [(run[at : at + step], seed ^ n) for n, at in enumerate(starts, first)]
        first, left = first + len(starts), left - len(run)
        run = buffer[:left]


def encode(block: str, size: int, fill: Fill) -> Iterator[bytes | memoryview]:
    yield HEADER
    for run, frames in _runs(block, size, 0):
        for frame, seed in frames:
            data = data_of(frame)
            if fill(data) < len(data):
                raise EOFError
            frame[:_SUM] = xxhash.xxh3_64_digest(data, seed)
        yield run


def verified(block: str, size: int, fill: Fill, first: int = 0) -> Iterator[memoryview]:
    """The chunks from `first` on, where `fill` starts. EOFError if it ends early."""
    for run, frames in _runs(block, size, first):
        if fill(run) < len(run):
            raise EOFError("it ends early")
        for frame, seed in frames:
            if frame[:_SUM] != xxhash.xxh3_64_digest(data_of(frame), seed):
                raise CorruptBlockError("its checksum is wrong")
            yield frame


def check_header(fill: Fill) -> None:
    header = memoryview(bytearray(len(HEADER)))
    fill(header)
    if header != HEADER:
        raise CorruptBlockError("its header is wrong")
