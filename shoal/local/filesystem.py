"""`shoal://` for fsspec, and so for pandas, Arrow, Dask and the rest."""

import atexit
import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from fsspec import AbstractFileSystem

from shoal.client.blocks.link import Link
from shoal.client.blocks.store import BlockStore
from shoal.errors import InputError
from shoal.local.discovery import reach_cluster
from shoal.protocol import files
from shoal.protocol.files import SCHEME, Entry
from shoal.storage.names import stored_path


class ShoalFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """It finds its cluster as `connect()` does. In a task or a driver, that is the job's own."""

    protocol = "shoal"

    def __init__(self, server: str | None = None, token: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        if server is None and BlockStore.of_runner:
            self._store = BlockStore.of_runner
        else:
            resources = ExitStack()
            atexit.register(resources.close)
            self._store = BlockStore(
                Link.through(resources.enter_context(reach_cluster(server, token)))
            )

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return (
            list(map(stored_path, path)) if isinstance(path, list) else stored_path(os.fspath(path))
        )

    def _entry(self, path: str) -> Entry:
        if (entry := self._store.stat(stored_path(path))) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", SCHEME + stored_path(path))
        return entry

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return _described(self._entry(path))

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        entries = self._store.entries(self._entry(path).path)
        return [_described(entry) if detail else entry.path for entry in entries]

    def rm_file(self, path: str) -> None:
        self._store.link.call(files.Remove(self._entry(path).path))

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        for name in self.expand_path(path):
            self._store.link.call(files.Remove(self._entry(name).path, recursive))

    def mv(self, path1: str, path2: str, **_: Any) -> None:
        self._store.link.call(files.Move(self._entry(path1).path, path2, overwrite=True))

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        if self._entry(path1).id:
            with self.open(path1) as source, self.open(path2, "wb") as sink:
                sink.writelines(iter(lambda: source.read(1 << 20), b""))

    def _open(self, path: str, mode: str = "rb", replicas: int | None = None, **_: Any) -> Any:
        if mode in ("wb", "xb"):
            return _NewFile(self._store, path, replicas, overwrite=mode == "wb")
        if mode != "rb":
            raise io.UnsupportedOperation(
                f"stored files never change, so there is no mode {mode!r}"
            )
        with self._as_os_error(path):
            return self._store.open(path)

    @contextmanager
    def _as_os_error(self, path: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            self._entry(path)
            raise IsADirectoryError(errno.EISDIR, "Is a folder", SCHEME + path) from None


def _described(entry: Entry) -> dict[str, Any]:
    kind, size = ("file", entry.size) if entry.id else ("directory", 0)
    return {"name": entry.path, "type": kind, "size": size, "mtime": entry.modified, "id": entry.id}


class _NewFile(io.BufferedIOBase):
    """It appears when it is closed. One that is dropped, or left by an error, never does."""

    mode = "wb"

    def __init__(self, store: BlockStore, path: str, replicas: int | None, overwrite: bool) -> None:
        self._writing, self._handling = ExitStack(), sys.exception()
        creating = store.create(path, None, replicas, overwrite=overwrite)
        self._file = self._writing.enter_context(creating)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self._file.write(data)

    def tell(self) -> int:
        return self._file.tell()

    def close(self) -> None:
        """pandas, gzip and text wrappers also close a file when an error has cut it short."""
        error = sys.exception()
        if not self.closed and error is not None and error is not self._handling:
            self.__exit__(type(error), error, error.__traceback__)
            error.add_note("The shoal:// file that was being written has not been stored.")
            raise error
        self.__exit__(None, None, None)

    def __exit__(self, *outcome: Any) -> None:
        super().close()
        self._writing.__exit__(*outcome)

    def __del__(self) -> None:
        with suppress(Exception):
            self.__exit__(EOFError, EOFError(), None)
