"""The block store as a set of files."""

import functools
import io
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, ClassVar

from shoal.client.blocks.link import Link
from shoal.client.blocks.reading import Version, open_version
from shoal.client.blocks.writing import Spooler, Upload
from shoal.errors import Error, InputError, UsageError
from shoal.protocol import files
from shoal.protocol.files import SCHEME, Entry


class BlockStore:
    """Paths have no `shoal://`. Pickled, it becomes the store of the runner that loads it."""

    of_runner: ClassVar["BlockStore | None"] = None

    def __init__(self, link: Link) -> None:
        self.link = link
        # A job keeps what it has listed, so its readers need no hold of their own.
        self.listed = functools.lru_cache(256)(functools.partial(Version, link))
        # The nodes that held each listed file's blocks, for locality hints.
        self.holders: dict[str, list[list[str]]] = {}
        # The plain folders that every node has been seen to share.
        self.shared: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return _of_runner, ()

    def stat(self, path: str) -> Entry | None:
        entry: Entry | None = self.link.call(files.Stat(path), Entry | None)
        return entry

    def entries(self, path: str, *, recursive: bool = False) -> list[Entry]:
        """What is in a folder, or the file itself."""
        return list(self.link.call(files.ListFolder(path, recursive), list[Entry]))

    def inputs(self, pattern: str, holder: str, *, everything: bool = False) -> list[Entry] | None:
        found: list[tuple[Entry, list[list[str]]]] | None = self.link.call(
            files.ListInputs(pattern, holder, everything),
            list[tuple[Entry, list[list[str]]]] | None,
        )
        self.holders.update((entry.id, holders) for entry, holders in found or ())
        return None if found is None else [entry for entry, _ in found]

    @contextmanager
    def holding(self, pattern: str, *, everything: bool = False) -> Iterator[list[Version]]:
        """What a job would read of a file, folder or glob, all as it is at one moment."""
        holder = secrets.token_hex(16)
        if (entries := self.inputs(pattern, holder, everything=everything)) is None:
            raise InputError(f"{SCHEME}{pattern.removeprefix(SCHEME)} does not exist")
        try:
            yield [Version(self.link, entry, holder) for entry in entries]
        finally:
            self.release(holder)

    def hold(self, path: str) -> Version:
        """The file as it is now, whatever happens to its name, until `release`."""
        holder = secrets.token_hex(16)
        entry: Entry | None = self.link.call(files.Stat(path, holder), Entry | None)
        if entry is None or not entry.id:
            raise InputError(f"{SCHEME}{path} {'is a folder' if entry else 'does not exist'}")
        return Version(self.link, entry, holder)

    def release(self, holder: str | None) -> None:
        # A hold that cannot be given up runs out by itself.
        if holder:
            with suppress(Error, RuntimeError):
                self.link.call(files.Release(holder))

    def open(self, path: str) -> BinaryIO:
        version = self.hold(path)
        return open_version(version, lambda: self.release(version.holder))

    @contextmanager
    def publishing(self, paths: list[str], *, overwrite: bool) -> Iterator[Callable[..., Upload]]:
        """Gives `upload(path, …)`. All the files appear together, as the block ends."""
        holder = secrets.token_hex(16)
        labels = {path: str(number) for number, path in enumerate(paths)}
        named = {label: path for path, label in labels.items()}
        # With nothing staged, this only refuses names that are taken, before any byte is sent.
        self.link.call(files.Publish("", named, overwrite))
        try:
            yield lambda path, *options: Upload(self.link, holder, labels[path], *options)
            self.link.call(files.Publish(holder, named, overwrite))
        finally:
            self.release(holder)

    @contextmanager
    def create(
        self,
        path: str,
        block_size: int | None = None,
        replicas: int | None = None,
        *,
        overwrite: bool = False,
    ) -> Iterator[BinaryIO]:
        with (
            self.publishing([path], overwrite=overwrite) as upload,
            stream_into(upload(path, block_size, replicas)) as file,
        ):
            yield file

    def store_payload(self, digest: str, data: bytes) -> None:
        def read_at(buffer: memoryview, offset: int) -> int:
            buffer[:] = memoryview(data)[offset : offset + len(buffer)]
            return len(buffer)

        with Upload(self.link, files.PAYLOADS, digest) as upload:
            upload.add_all(len(data), read_at)

    def load_payload(self, digest: str) -> bytes:
        with open_version(
            Version(self.link, self.link.call(files.FindPayload(digest), Entry))
        ) as f:
            return f.read()


class _Stream(io.BufferedWriter):
    def close(self) -> None:
        """Libraries close the files that they are given, but only the `with` block ends this."""


@contextmanager
def stream_into(upload: Upload) -> Iterator[BinaryIO]:
    with upload, Spooler(upload) as spooler:
        file = _Stream(spooler)
        yield file
        file.flush()
        spooler.send_rest()


def _of_runner() -> BlockStore:
    if BlockStore.of_runner is None:
        raise UsageError("only a task can load a reference to the block store")
    return BlockStore.of_runner
