"""Divide input files among tasks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from shoal.formats.compression import codec_of
from shoal.protocol.limits import KB, MB
from shoal.storage.paths import InputFile

_LEAST = 512 * KB
_MOST = 128 * MB
# Opening a file costs about as much as reading this many bytes.
_OPENING = 4 * KB
_COMPRESSION = 4
_PACKED = 1 * MB


# With slots, Python code would pickle each of thousands of these.
@dataclass(frozen=True)
class Piece:
    """The records of a file that begin from byte `start` up to `stop`."""

    file: InputFile
    start: int
    stop: int


def partition_count(size: int, parallelism: int, most: int = _MOST) -> int:
    """Enough to keep every slot busy, in whole waves, with no partition tiny or huge."""
    waves = math.ceil(size / (most * parallelism))
    return max(1, min(waves * parallelism, math.ceil(size / _LEAST)))


def weight(file: InputFile) -> int:
    """Roughly how many bytes of records the file holds."""
    return file.size * (_COMPRESSION if codec_of(file.path) else 1)


def divide(
    files: list[InputFile],
    partitions: int | None,
    parallelism: int,
    splits: Callable[[InputFile], bool] = lambda file: True,
) -> list[list[Piece]]:
    """Cut the files, laid end to end, into equal shares: small files share a partition.

    A file for which `splits` is false goes whole to the share that holds its middle.
    """
    total = sum(weight(file) + _OPENING for file in files)
    count = partitions or partition_count(total, parallelism)
    if not partitions and any(file.block_size for file in files):
        return _by_block(files, math.ceil(total / count), splits)
    opening = _OPENING if len(files) > count else 0
    share = max(1, math.ceil(sum(weight(file) + opening for file in files) / count))
    shares: list[list[Piece]] = [[] for _ in range(count)]
    offset = 0
    for file in files:
        start = 0
        if not splits(file):
            start = file.size
            middle = (offset + weight(file) // 2) // share
            shares[min(middle, count - 1)].append(Piece(file, 0, file.size))
        while start < file.size:
            index = (offset + start) // share
            stop = min(file.size, (index + 1) * share - offset)
            shares[index].append(Piece(file, start, stop))
            start = stop
        offset += weight(file) + opening
    return shares if partitions else [pieces for pieces in shares if pieces] or [[]]


def _by_block(
    files: list[InputFile], share: int, splits: Callable[[InputFile], bool]
) -> list[list[Piece]]:
    """No task reads two blocks of one file, so that a node can have all of its input."""
    shares: list[list[Piece]] = []
    room = 0
    for file in files:
        cuts = [0, file.size]
        if splits(file) and file.size:
            block = min(file.size, file.block_size or file.size)
            step = math.ceil(block / max(1, round(block / share)))
            starts = range(0, file.size, block)
            cuts = [
                at for start in starts for at in range(start, min(file.size, start + block), step)
            ]
            cuts.append(file.size)
        # Only files so small that moving them costs less than a task share one.
        size = weight(file) + _OPENING
        packs = len(cuts) == 2 and size <= _PACKED
        if packs and size <= room:
            shares[-1].append(Piece(file, 0, file.size))
            room -= size
        else:
            shares += ([Piece(file, start, stop)] for start, stop in pairwise(cuts))
            room = share - size if packs else 0
    read = ([p for p in pieces if p.stop or not splits(p.file)] for pieces in shares)
    return [pieces for pieces in read if pieces] or [[]]
