"""Local files that are written in spans, out of sight, and then take their names."""

import mmap
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shoal.errors import OutputError
from shoal.protocol.limits import KB, MB
from shoal.storage.folder import sync

# What one thread writes. Spans start at multiples of this.
SPAN = 64 * MB
_BUFFER = 4 * MB
# Writes that bypass the cache must be whole sectors, on any disk.
_SECTOR = 64 * KB


def check_free(places: list[Path], *, overwrite: bool) -> None:
    for place in filter(os.path.lexists, places):
        if place.exists() and not place.is_file():
            raise OutputError(f"{place} exists and is not a file; `shoal fs cat` writes to stdout")
        if not overwrite:
            raise OutputError(f"{place} already exists; --overwrite replaces it")


@contextmanager
def staged(places: list[Path], sizes: list[int]) -> Iterator[list[Path]]:
    files = [place.with_name(f".shoal-{secrets.token_hex(8)}") for place in places]
    try:
        for file, place, size in zip(files, places, sizes, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as new:
                if place.exists():
                    # What was private stays so.
                    file.chmod(place.stat().st_mode & 0o777 | 0o600)
                if size > SPAN and sys.platform == "linux":
                    # Writers of a file wait for each other, unless its space is already there.
                    with suppress(OSError):
                        os.posix_fallocate(new.fileno(), 0, size)
        yield files
        for file, place, size in zip(files, places, sizes, strict=True):
            os.truncate(file, size)
            if place.exists():
                # A power cut must leave the old contents or the new.
                sync(file)
                shutil.copymode(place, file)
        for file, place in zip(files, places, strict=True):
            file.rename(place)
    finally:
        for file in files:
            file.unlink(missing_ok=True)


def write_span(path: Path, size: int, start: int, pieces: Iterable[memoryview]) -> None:
    """A large file goes straight to the disk: filling the cache costs more than fetching it."""
    direct = _open_direct(path) if size > SPAN else None
    with open(path if direct is None else direct, "r+b") as file:
        file.seek(start)
        if direct is None:
            file.writelines(pieces)
            return
        for sectors in _in_sectors(pieces):
            while sectors:
                count = os.pwrite(direct, sectors, start)
                sectors, start = sectors[count:], start + count


def _open_direct(path: Path) -> int | None:
    """Not every system and file system can do it."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.open(path, os.O_RDWR | os.O_DIRECT)
    return None


def _in_sectors(pieces: Iterable[memoryview]) -> Iterator[memoryview]:
    """In aligned memory. The last is padded, and `staged` cuts the file back to its size."""
    memory = mmap.mmap(-1, _BUFFER, mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        # Each write pins the buffer's pages one by one.
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    buffer, used = memoryview(memory), 0
    for piece in pieces:
        while piece:
            count = min(len(piece), _BUFFER - used)
            buffer[used : used + count] = piece[:count]
            piece, used = piece[count:], (used + count) % _BUFFER
            if not used:
                yield buffer
    yield buffer[: used + -used % _SECTOR]
