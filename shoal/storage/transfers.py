"""Copy files into and out of the block store, in constant memory."""

import glob
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from shoal.client.blocks.reading import Version
from shoal.client.blocks.store import BlockStore, stream_into
from shoal.client.blocks.writing import Upload
from shoal.errors import InputError, OutputError, UsageError
from shoal.protocol.files import SCHEME
from shoal.protocol.limits import MB
from shoal.storage import downloads
from shoal.storage.filesystems import shown
from shoal.storage.inputs import InputFile
from shoal.storage.names import is_stored, stored_path
from shoal.storage.paths import list_inputs, resolve

T = TypeVar("T")

_AT_ONCE = 4
STDIN = "-"


@dataclass
class Progress:
    expect: Callable[[int], None] = lambda total: None
    advance: Callable[[int], None] = lambda size: None


@dataclass(frozen=True)
class Putting:
    block_size: int | None = None
    replicas: int | None = None
    overwrite: bool = False


def put(
    store: BlockStore, sources: list[str], target: str, how: Putting, progress: Progress
) -> list[Upload]:
    """All the files appear together. A target that ends in `/`, or is a folder, takes them in."""
    if any(map(is_stored, sources)):
        raise UsageError("put copies into the store; `shoal fs get` copies out of it")
    path = stored_path(target)
    if sources == [STDIN]:
        with store.publishing([path], overwrite=how.overwrite) as begin:
            upload = begin(path, how.block_size, how.replicas, progress.advance)
            with stream_into(upload) as file:
                shutil.copyfileobj(sys.stdin.buffer, file, MB)
        return [upload]
    there = store.stat(path)
    inside = len(sources) > 1 or target.endswith("/") or not path
    planned: dict[str, InputFile] = {}
    for source in sources:
        for name, file_in in _names(source, inside, into_folder=bool(there and not there.id)):
            if planned.setdefault(stored_path(f"{path}/{name}"), file_in) is not file_in:
                raise UsageError(f"two of the files would both be {SCHEME}{path}/{name}")
    progress.expect(sum(file.size for file in planned.values()))
    with store.publishing(list(planned), overwrite=how.overwrite) as begin:
        uploads = {
            name: begin(name, how.block_size, how.replicas, progress.advance) for name in planned
        }
        _for_each(list(planned), lambda name: _send(planned[name], uploads[name]))
    return list(uploads.values())


def _names(source: str, inside: bool, *, into_folder: bool) -> Iterator[tuple[str, InputFile]]:
    """Each file, with its name below the target."""
    root = shown(resolve(source, os.getcwd()))
    files = list_inputs(source, os.getcwd(), everything=True)
    if not files:
        raise InputError(f"{source} has no files")
    if (fixed := _root(root, files[0].path)) != root:
        root = fixed
    elif inside or (into_folder and files[0].path == root):
        root = root.rpartition("/")[0]
    return ((file.path.removeprefix(root), file) for file in files)


def _root(pattern: str, match: str) -> str:
    """The path itself, or what comes before a glob's first wild part."""
    if f"{match}/".startswith(f"{pattern}/"):
        return pattern
    return "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")))


def _send(file: InputFile, upload: Upload) -> None:
    upload.check_size(file.size)
    if type(file) is InputFile:
        # The upload ends first, and the file is then checked not to have changed.
        try:
            with file.open() as source, upload:
                upload.add_all(file.size, lambda into, at: os.preadv(source.fileno(), [into], at))
        except EOFError:
            raise InputError(f"{file.path} changed while it was being copied") from None
    else:
        with stream_into(upload) as sink, file.open() as source:
            shutil.copyfileobj(source, sink, MB)


def get(
    store: BlockStore, source: str, local: str | None, *, overwrite: bool, progress: Progress
) -> None:
    """A file, a folder or a glob. What is fetched appears whole or not at all."""
    path, target = stored_path(source), Path(local or ".")
    with store.holding(path, everything=True) as versions:
        root = _root(path, versions[0].entry.path if versions else path)
        single = [version.entry.path for version in versions] == [path]
        inside = not local or local.endswith("/")
        if root == path and (inside or (single and target.is_dir())):
            target /= path.rpartition("/")[2]
        places = [target / v.entry.path.removeprefix(root).lstrip("/") for v in versions]
        sizes = [version.entry.size for version in versions]
        progress.expect(sum(sizes))
        try:
            downloads.check_free(places, overwrite=overwrite)
            with downloads.staged(places, sizes) as staged:
                spans = [
                    (version, file, start)
                    for version, file in zip(versions, staged, strict=True)
                    for start in range(0, version.entry.size, downloads.SPAN)
                ]
                _for_each(spans, lambda span: _fetch(*span, progress))
        except OSError as error:
            raise OutputError(f"cannot write {target}: {error.strerror}") from None


def _fetch(version: Version, path: Path, start: int, progress: Progress) -> None:
    stop = min(version.entry.size, start + downloads.SPAN)
    with closing(version.read(start, stop)) as pieces:
        downloads.write_span(path, version.entry.size, start, pieces)
    progress.advance(stop - start)


def _for_each(items: list[T], work: Callable[[T], None]) -> None:
    """Several at once; and after a failure or Ctrl-C, no more."""
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        list(map(work, items) if len(items) == 1 else threads.map(work, items))
    finally:
        threads.shutdown(cancel_futures=True)
