"""The sink that writes any file format as a folder of parts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from shoal.formats.compression import compressed, suffix_for
from shoal.formats.files import Writer
from shoal.storage.outputs import Folder


@dataclass(frozen=True)
class FileSink:
    """`prefix` goes before the name of each part, as in `batch-7/`."""

    folder: Folder
    writer: Writer
    compression: str | None = None
    partition_by: tuple[str, ...] = ()
    prefix: str = ""

    @property
    def target(self) -> str:
        return self.folder.target

    def prepare(self, commit_id: str) -> None:
        self.folder.prepare(commit_id)

    def stage(
        self, commit_id: str, partition: int, attempt: int, batches: Iterator[Any]
    ) -> dict[str, str]:
        suffix = self.writer.suffix + suffix_for(self.compression)
        parts: dict[str, str] = {}
        for start, share in self._by_folder(batches, f"{self.prefix}part-{partition:05d}"):
            staged = f"{partition}.{attempt}.{len(parts)}"
            parts[staged] = start + suffix
            with (
                self.folder.create(commit_id, staged) as file,
                compressed(file, suffix) as stream,
                self.writer.open(stream) as write,
            ):
                for batch in share:
                    write(batch)
        return parts

    def _by_folder(self, batches: Iterator[Any], stem: str) -> Iterable[tuple[str, Iterator[Any]]]:
        if not self.partition_by:
            return [(stem, batches)]
        from shoal.formats.key_writing import by_folder

        return by_folder(batches, self.partition_by, stem)

    def commit(self, commit_id: str, attempt: int, receipts: list[dict[str, str]]) -> None:
        files = {staged: name for receipt in receipts for staged, name in receipt.items()}
        self.folder.commit(commit_id, attempt, files)

    def abort(self, commit_id: str) -> None:
        self.folder.abort(commit_id)
