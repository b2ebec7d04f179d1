"""One version of one input file."""

import ctypes
import functools
import os
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from shoal.errors import InputError

# Of Linux's `struct statx`: which fields are filled, the inode, and the time of birth.
_STATX = struct.Struct("=I28xQ40xqI164x")
_HERE, _INODE_AND_BIRTH = -100, 0x900


@dataclass(frozen=True)
class InputFile:
    """A file on a plain path. Other kinds of storage derive from it."""

    path: str
    size: int
    version: str
    # Not 0 for a file whose blocks lie on the nodes.
    block_size: int = field(default=0, kw_only=True)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The listed version or an error, also if the file changes while it is read."""
        try:
            file = open(self.path, "rb")  # noqa: SIM115
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        with file:
            self._compare(file)
            try:
                yield file
            finally:
                self._compare(file)

    def _compare(self, file: BinaryIO) -> None:
        if version_of(os.fstat(file.fileno())) != self.version:
            raise InputError(f"{self.path} changed while the job was using it")

    def identity(self) -> str:
        """What stays the same when the file is renamed or added to; empty if nothing does."""
        return _birth(self.path)

    def bytes_on(self, start: int, stop: int) -> Counter[str]:
        """How much of this range each node has on its own disk."""
        return Counter()


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def _birth(path: str) -> str:
    """The inode and when it was made. Its number alone goes to the next new file."""
    if sys.platform == "darwin":
        with suppress(OSError):
            status = os.stat(path)
            return f"{status.st_ino}:{status.st_birthtime}"
    answer = ctypes.create_string_buffer(_STATX.size)
    if statx := _statx():
        statx(_HERE, os.fsencode(path), 0, _INODE_AND_BIRTH, answer)
    filled, inode, seconds, nanoseconds = _STATX.unpack(answer)
    known = filled & _INODE_AND_BIRTH == _INODE_AND_BIRTH
    return f"{inode}:{seconds}.{nanoseconds}" if known else ""


@functools.cache
def _statx() -> Any:
    return getattr(ctypes.CDLL(None), "statx", None)
