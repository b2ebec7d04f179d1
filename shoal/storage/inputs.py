"""One version of one input file."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import BinaryIO

from shoal.errors import InputError


@dataclass(frozen=True, slots=True)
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

    def bytes_on(self, start: int, stop: int) -> Counter[str]:
        """How much of this range each node has on its own disk."""
        return Counter()


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"
