"""Inputs on object stores, HDFS and whatever else fsspec can reach."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from shoal.errors import InputError
from shoal.protocol.limits import MB
from shoal.storage import names
from shoal.storage.filesystems import explained, filesystem, shown
from shoal.storage.inputs import InputFile
from shoal.storage.manifests import committed

_VERSION_KEYS = ("ETag", "etag", "generation", "modificationTime", "mtime", "LastModified")
_READ_AHEAD = 4 * MB


def _version(info: dict[str, Any]) -> str:
    return f"{info['size']}:{next((info[key] for key in _VERSION_KEYS if key in info), '')}"


@dataclass(frozen=True, slots=True)
class RemoteFile(InputFile):
    """Its `path` is fit to be shown, and only `url` has what it takes to read it."""

    url: str = field(repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        system, path = filesystem(self.url)
        self._check(system, path)
        with explained(InputError, "read", self.path):
            source = system.open(path, "rb", block_size=_READ_AHEAD)
        with source:
            try:
                yield io.BufferedReader(_Raw(source, self.path))
            finally:
                self._check(system, path)

    def identity(self) -> str:
        return ""

    def _check(self, system: Any, path: str) -> None:
        with explained(InputError, "read", self.path):
            if _version(system.info(path)) != self.version:
                raise InputError(f"{self.path} changed while the job was using it")


class _Raw(io.RawIOBase):
    """Lets the standard buffer find line ends, which fsspec's files do slowly."""

    def __init__(self, source: Any, url: str) -> None:
        self._source, self._url = source, url

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._source.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with explained(InputError, "read", self._url):
            data = self._source.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def list_remote(url: str, *, everything: bool = False) -> list[InputFile] | None:
    """With `everything`, hidden files are listed too."""
    system, pattern = filesystem(url)
    found: dict[str, dict[str, Any]] = {}

    def names_under(path: str) -> list[str]:
        found.update(listed := committed(system, path))
        return list(listed)

    with explained(InputError, "list", url):
        chosen = names.select(pattern, names_under, everything=everything)
        if chosen is None:
            return None
        start = url.rstrip("/").removesuffix(pattern)
        if any(found[name]["size"] is None for name in chosen):
            raise InputError(f"cannot read {shown(url)}: its server does not tell its size")
        files = ((start + name, found[name]) for name in chosen)
        return [RemoteFile(shown(at), info["size"], _version(info), at) for at, info in files]
