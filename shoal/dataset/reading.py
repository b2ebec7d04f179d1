"""Datasets from the program's own values, and from files of any format."""

import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from shoal.dataset.base import check_partitions
from shoal.dataset.dataset import Dataset
from shoal.dataset.session import Session
from shoal.dataset.steps import Step
from shoal.errors import UsageError
from shoal.formats.files import Reader
from shoal.formats.key_folders import KeyFolders
from shoal.formats.splits import divide
from shoal.protocol import limits
from shoal.protocol.plans import Payload
from shoal.runtime import frames
from shoal.runtime.batches import batched
from shoal.runtime.endings import store_frames
from shoal.runtime.file_scan import ReadFiles
from shoal.runtime.operator import Operator
from shoal.runtime.sources import Range, Stored, share_of
from shoal.storage.paths import InputFile, Paths, list_inputs
from shoal.storage.shipping import root_of

# Up to this much parallelized data travels inside its stage's program, which every runner loads.
_INLINE_TOTAL = 4 * limits.MB


def from_operator(session: Session, operator: Operator) -> Dataset[Any]:
    return Dataset(session, Step(lambda: operator))


def parallelize(session: Session, items: Iterable[Any], partitions: int | None) -> Dataset[Any]:
    listed = items if isinstance(items, range) else list(items)
    count = check_partitions(partitions) or max(1, min(len(listed), session.parallelism))
    if isinstance(listed, range):
        return from_operator(session, Range(listed, count))
    stored: list[Future[list[Payload]]] = []
    total = 0
    # One partition is made durable while the next is pickled.
    threads = ThreadPoolExecutor(2)
    try:
        for partition in range(count):
            share = batched(listed[share_of(len(listed), count, partition)])
            try:
                encoded = [frames.encode(batch, in_driver=True) for batch in share]
            except TypeError as error:
                raise UsageError(f"cannot send these items to the nodes: {error}") from None
            inline = total < _INLINE_TOTAL
            stored.append(threads.submit(store_frames, session.client, encoded, inline=inline))
            total += sum(map(len, encoded))
            if partition:
                stored[-2].result()
    finally:
        threads.shutdown(wait=False)
    payloads = [future.result() for future in stored]
    return from_operator(
        session, Stored("parallelize", payloads, session.fingerprint((listed, count)))
    )


def list_files(session: Session, name: str, paths: Paths) -> tuple[list[InputFile], KeyFolders]:
    """The files and their versions are fixed now, so a dataset of them never changes."""
    given = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    cwd = session.cwd()
    files = session.recorded(f"{name} {given}", lambda: list_inputs(given, cwd, session.client))
    return files, key_folders(given, cwd, files)


def key_folders(paths: list[str], cwd: str | None, files: list[InputFile]) -> KeyFolders:
    roots = (root_of(path, cwd) for path in paths)
    return KeyFolders.find(roots, (file.path for file in files))


def read_files(
    session: Session, name: str, reader: Reader, paths: Paths, partitions: int | None
) -> Dataset[Any]:
    return read_listed(session, name, reader, list_files(session, name, paths)[0], partitions)


def read_listed(
    session: Session, name: str, reader: Reader, files: list[InputFile], partitions: int | None
) -> Dataset[Any]:
    shares = divide(files, check_partitions(partitions), session.parallelism, reader.splits)
    return from_operator(session, ReadFiles(session.new_operator(), name, reader, shares))
