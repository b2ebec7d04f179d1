"""Compressed files, known by the ends of their names."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from shoal.errors import InputError, UsageError
from shoal.protocol.limits import KB

SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "zstd": ".zst"}
_ARROW_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
_BUFFER = 128 * KB


def codec_of(path: str) -> str | None:
    return _ARROW_CODECS.get(path[path.rfind(".") :].lower())


def format_suffix(path: str) -> str:
    """`.csv` for both `a.CSV` and `a.csv.gz`."""
    stem, suffix = os.path.splitext(path.lower())
    return os.path.splitext(stem)[1] if suffix in _ARROW_CODECS else suffix


def suffix_for(compression: str | None) -> str:
    if compression is not None and compression not in SUFFIXES:
        raise UsageError(f"unknown compression {compression!r}; use {', '.join(SUFFIXES)} or None")
    return SUFFIXES[compression] if compression else ""


@contextmanager
def decompressed(file: BinaryIO, path: str) -> Iterator[BinaryIO]:
    """The contents of every member of the file. One that is cut short or damaged is an error."""
    if (codec := codec_of(path)) is None:
        yield file
        return
    import pyarrow as pa

    try:
        yield io.BufferedReader(pa.CompressedInputStream(_Borrowed(file), codec), _BUFFER)
    except OSError as error:
        # Arrow's own errors have no number. The others come from storage, and may pass.
        if type(error) is not OSError or error.errno is not None:
            raise
        raise InputError(f"{path} is cut short, damaged or not {codec}: {error}") from None


@contextmanager
def compressed(file: BinaryIO, name: str) -> Iterator[BinaryIO]:
    if (codec := codec_of(name)) is None:
        yield file
        return
    import pyarrow as pa

    with pa.CompressedOutputStream(_Borrowed(file), codec) as stream:
        yield stream


class _Borrowed:
    """Arrow closes the files that it wraps, but their owners still have to check or sync them."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def close(self) -> None:
        pass
