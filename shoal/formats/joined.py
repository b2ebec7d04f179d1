"""Small files held as one, so that what each file costs a reader is paid once for many."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import BinaryIO

from shoal.storage.paths import InputFile


@dataclass(frozen=True, slots=True)
class Joined(InputFile):
    """It has the path of its first file, and is already decompressed."""

    data: bytes = field(repr=False)
    # For each file: its path, its first line here, and the number that the line has in it.
    parts: tuple[tuple[str, int, int], ...] = field(repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        yield io.BytesIO(self.data)


def place(file: InputFile, line: int | None) -> str:
    """The file and line as the user knows them."""
    path = file.path
    if line is not None and isinstance(file, Joined):
        path, here, there = file.parts[bisect_right(file.parts, line, key=lambda p: p[1]) - 1]
        line += there - here
    elif isinstance(file, Joined) and len(file.parts) > 1:
        return f"one of the files from {path} to {file.parts[-1][0]}"
    return path if line is None else f"{path}, line {line:,}"
