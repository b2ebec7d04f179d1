"""The block store's files as a job's inputs and outputs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from shoal.client.blocks.reading import open_version
from shoal.client.blocks.store import BlockStore, stream_into
from shoal.client.blocks.writing import Upload
from shoal.errors import OutputError, UsageError
from shoal.protocol import files
from shoal.protocol.files import SCHEME, Entry, Layout, Mode
from shoal.storage import modes
from shoal.storage.inputs import InputFile
from shoal.storage.names import stored_path


@dataclass(frozen=True, slots=True)
class StoredFile(InputFile):
    """Its `version` is the file's id, which the job keeps whatever happens to the name."""

    store: BlockStore

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        entry = Entry(stored_path(self.path), self.size, 0, self.version, self.block_size)
        with open_version(self.store.listed(entry)) as file:
            yield file

    def identity(self) -> str:
        return self.version

    def bytes_on(self, start: int, stop: int) -> Counter[str]:
        if self.version not in self.store.holders:
            layout = self.store.link.call(files.Locate(self.version), Layout)
            self.store.holders[self.version] = layout.holders
        sizes: Counter[str] = Counter()
        for first in range(start - start % self.block_size, stop, self.block_size):
            size = min(stop, first + self.block_size) - max(start, first)
            for name in self.store.holders[self.version][first // self.block_size]:
                sizes[name] += size
        return sizes


def list_stored(pattern: str, store: BlockStore, holder: str) -> list[InputFile] | None:
    entries = store.inputs(stored_path(pattern), holder)
    if entries is None:
        return None
    return [
        StoredFile(SCHEME + e.path, e.size, e.id, store, block_size=e.block_size) for e in entries
    ]


@dataclass(frozen=True)
class StoredFolder:
    """Staged files have no names, and one transaction gives them theirs."""

    target: str
    mode: Mode
    store: BlockStore

    def has_files(self) -> bool:
        return bool(self.store.stat(stored_path(self.target)))

    def check(self) -> None:
        path = stored_path(self.target)
        if not path:
            raise OutputError(f"give the output a name, such as {SCHEME}results")
        if self.mode == "create" and self.store.stat(path):
            raise modes.taken(self.target)

    def prepare(self, commit_id: str) -> None:
        self.check()
        self._commit("", {})

    def create(self, commit_id: str, name: str) -> AbstractContextManager[BinaryIO]:
        return stream_into(Upload(self.store.link, commit_id, name))

    def commit(self, commit_id: str, attempt: int, files: dict[str, str]) -> None:
        self._commit(commit_id, files)

    def _commit(self, holder: str, named: dict[str, str]) -> None:
        """With no holder, it only refuses what a real commit would."""
        try:
            self.store.link.call(files.CommitFolder(holder, self.target, named, self.mode))
        except UsageError as error:
            raise OutputError(str(error)) from None

    def abort(self, commit_id: str) -> None:
        self.store.link.call(files.Release(commit_id))
