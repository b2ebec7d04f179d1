"""What a file format provides, and the sink that writes any of them as a folder of parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from shoal.formats.splits import Piece
from shoal.storage.outputs import Folder


class Reader(Protocol):
    def read(self, piece: Piece) -> Iterator[Any]:
        """The piece's records, in batches."""


class Writer(Protocol):
    suffix: str

    def write(self, file: BinaryIO, batches: Iterator[Any]) -> None:
        """Write one partition as one file."""


@dataclass(frozen=True)
class FileSink:
    folder: Folder
    writer: Writer

    @property
    def target(self) -> str:
        return self.folder.target

    def prepare(self, commit_id: str) -> None:
        self.folder.prepare(commit_id)

    def stage(
        self, commit_id: str, partition: int, attempt: int, batches: Iterator[Any]
    ) -> dict[str, str]:
        staged = f"{partition}.{attempt}"
        with self.folder.create(commit_id, staged) as file:
            self.writer.write(file, batches)
        return {staged: f"part-{partition:05d}{self.writer.suffix}"}

    def commit(self, commit_id: str, attempt: int, receipts: list[dict[str, str]]) -> None:
        files = {staged: name for receipt in receipts for staged, name in receipt.items()}
        self.folder.commit(commit_id, attempt, files)

    def abort(self, commit_id: str) -> None:
        self.folder.abort(commit_id)
