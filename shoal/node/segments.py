"""The answer to a request for shuffle and cache segments; `shoal/runtime/fetch.py` reads it."""

import os
from collections.abc import Iterator
from pathlib import Path

from shoal.protocol.limits import MB
from shoal.runtime import output_files
from shoal.runtime.fetch import LENGTH, SegmentsRequest
from shoal.runtime.frames import CorruptFrameError


def read_segments(scratch: Path, wanted: SegmentsRequest) -> Iterator[bytes]:
    for attempt in wanted.attempts:
        try:
            file = output_files.path_of(scratch, attempt).open("rb", buffering=0)
        except (OSError, ValueError):
            yield LENGTH.pack(-1)
            return
        with file:
            try:
                extents = output_files.extents_of(file.fileno(), wanted.segment)
            except CorruptFrameError:
                yield LENGTH.pack(-1)
                return
            yield LENGTH.pack(sum(length for _, length in extents))
            for offset, length in extents:
                for start in range(offset, offset + length, MB):
                    yield os.pread(file.fileno(), min(MB, offset + length - start), start)
