"""An attempt's output on its node's disk: one file of frames, indexed by segment.

    frames | each segment's extents | an entry for each segment, the first one last

A shuffle has a segment for each reader; a cache has one. An entry holds a checksum of its extents,
so that a damaged index cannot silently drop a frame.
"""

import functools
import os
import struct
from collections import Counter
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from shoal.protocol.messages import split_attempt_id
from shoal.runtime import frames

_ENTRY = struct.Struct("<QQQ")  # offset, length and checksum of one segment's extents
_EXTENT = struct.Struct("<QQ")  # offset and length of one frame
# Each reader of a wide shuffle asks for the same paths, and making one costs more than opening it.
_PATHS_KEPT = 8192


def stage_folder(scratch: Path, job: str, stage: int) -> Path:
    return scratch / job / str(stage)


@functools.lru_cache(maxsize=_PATHS_KEPT)
def path_of(scratch: Path, attempt: str) -> Path:
    job, stage, partition, number = split_attempt_id(attempt)
    if not job.isalnum():
        raise ValueError(f"{attempt!r} is not an attempt")
    return stage_folder(scratch, job, stage) / f"{partition}.{number}"


class OutputWriter:
    def __init__(self, file: BinaryIO, segments: int) -> None:
        self._file = file
        self._segments = segments
        self._extents: dict[int, bytearray] = {}
        self._checksum = xxhash.xxh3_64()
        self.size = 0

    def add(self, segment: int, frame: bytes) -> None:
        self._file.write(frame)
        self._extents.setdefault(segment, bytearray()).extend(_EXTENT.pack(self.size, len(frame)))
        self._checksum.update(segment.to_bytes(4))
        self._checksum.update(frames.contents(frame))
        self.size += len(frame)

    def largest(self, count: int) -> dict[int, int]:
        """The bytes in each of the largest segments."""
        sizes = {
            segment: sum(length for _, length in _EXTENT.iter_unpack(extents))
            for segment, extents in self._extents.items()
        }
        return dict(Counter(sizes).most_common(count))

    def finish(self) -> str:
        """Write the index, and return the checksum of the contents."""
        entries = np.zeros((self._segments, 3), "<u8")
        entries[:, 2] = xxhash.xxh3_64_intdigest(b"")
        offset = self.size
        for segment, extents in self._extents.items():
            entries[segment] = (offset, len(extents), xxhash.xxh3_64_intdigest(extents))
            offset += self._file.write(extents)
        self._file.write(entries[::-1].tobytes())
        return self._checksum.hexdigest()


def extents_of(descriptor: int, segment: int) -> list[tuple[int, int]]:
    """The offset and length of each of a segment's frames."""
    size = os.lseek(descriptor, 0, os.SEEK_END)
    place = size - (segment + 1) * _ENTRY.size
    if place >= 0:
        offset, length, checksum = _ENTRY.unpack(os.pread(descriptor, _ENTRY.size, place))
        if offset + length <= size:
            extents = os.pread(descriptor, length, offset) if length else b""
            if xxhash.xxh3_64_intdigest(extents) == checksum:
                return list(_EXTENT.iter_unpack(extents))
    raise frames.CorruptFrameError("its index is damaged")
