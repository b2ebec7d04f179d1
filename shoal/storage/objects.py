"""An output folder on a store that cannot rename: unique keys, and a manifest that names them."""

import posixpath
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from shoal.errors import OutputError
from shoal.protocol.files import Mode
from shoal.protocol.limits import MB
from shoal.storage import modes
from shoal.storage.filesystems import explained, files_under, filesystem, shown
from shoal.storage.manifests import OPEN, STAGING, TAG, Manifest, committed, staging_of, tag_of
from shoal.storage.modes import SUCCESS

_PART = 16 * MB


@dataclass(frozen=True)
class ObjectFolder:
    """Writing the manifest is the commit. Until then, Shoal's readers see only what was there."""

    url: str
    mode: Mode

    @property
    def target(self) -> str:
        return shown(self.url)

    @contextmanager
    def _store(self) -> Iterator[tuple[Any, str]]:
        with explained(OutputError, "write", self.url):
            yield filesystem(self.url)

    def has_files(self) -> bool:
        with self._store() as (system, root):
            return bool(files_under(system, root))

    def check(self) -> None:
        with self._store() as (system, root):
            self._existing(system, root)

    def _existing(self, system: Any, root: str) -> list[str]:
        found = committed(system, root) if self.mode != "replace" else files_under(system, root)
        if found and self.mode == "create":
            raise modes.taken(self.target)
        if root in found:
            raise OutputError(f"cannot write the folder {self.target}: a file has that name")
        names = (name.removeprefix(f"{root}/") for name in found if STAGING not in name)
        return [name for name in names if name != SUCCESS]

    def prepare(self, commit_id: str) -> None:
        with self._store() as (system, root):
            self._existing(system, root)
            _make_folder(system, _staging(root, commit_id))
            system.pipe_file(f"{_staging(root, commit_id)}/{OPEN}", b"")

    @contextmanager
    def create(self, commit_id: str, name: str) -> Iterator[BinaryIO]:
        with self._store() as (system, root):
            file = system.open(f"{_staging(root, commit_id)}/part.{name}", "wb", block_size=_PART)
        try:
            yield file
        finally:
            with self._store():
                file.close()

    def commit(self, commit_id: str, attempt: int, files: dict[str, str]) -> None:
        with self._store() as (system, root):
            manifest = Manifest.of(system, root)
            if manifest is None or manifest.commit != commit_id:
                manifest = self._publish(system, root, commit_id, files)
            doomed = [f"{root}/{name}" for name in manifest.replaced]
            _delete(system, doomed)
            if doomed:
                # The names are free again, for whoever puts a file there.
                system.pipe_file(
                    f"{root}/{SUCCESS}", Manifest(commit_id, manifest.files, []).encode()
                )
            _unstage(system, root, commit_id)

    def _publish(self, system: Any, root: str, commit_id: str, files: dict[str, str]) -> Manifest:
        staging, tag = _staging(root, commit_id), tag_of(commit_id)
        # Each old file by the name that it was given, which is its key less the tag.
        old = [(TAG.sub("", key), key) for key in self._existing(system, root) if tag not in key]
        given = [name for name, _ in old]
        added = set(modes.added(self.mode, given, files.values()))
        gone = set(modes.replaced(self.mode, given, files.values()))
        keys = {staged: _tagged(name, tag) for staged, name in files.items() if name in added}
        for folder in {posixpath.dirname(f"{root}/{key}") for key in keys.values()}:
            _make_folder(system, folder)
        if keys:
            sources = [f"{staging}/part.{staged}" for staged in keys]
            system.copy(sources, [f"{root}/{key}" for key in keys.values()], on_error="raise")
        kept = [key for name, key in old if name not in gone and TAG.search(key)]
        replaced = [key for name, key in old if name in gone]
        manifest = Manifest(commit_id, [*kept, *keys.values()], replaced)
        # An attempt that wakes up long after its successor must not undo a later commit.
        system.info(f"{staging}/{OPEN}")
        system.pipe_file(f"{root}/{SUCCESS}", manifest.encode())
        return manifest

    def abort(self, commit_id: str) -> None:
        with self._store() as (system, root):
            manifest = Manifest.of(system, root)
            published = {f"{root}/{name}" for name in manifest.files} if manifest else set()
            own = (key for key in files_under(system, root) if tag_of(commit_id) in key)
            _delete(system, [key for key in own if key not in published and STAGING not in key])
            _unstage(system, root, commit_id)


def _staging(root: str, commit_id: str) -> str:
    return staging_of(root, tag_of(commit_id))


def _tagged(name: str, tag: str) -> str:
    folder, file = posixpath.split(name)
    stem, dot, suffix = file.partition(".")
    return posixpath.join(folder, stem + tag + dot + suffix)


def _make_folder(system: Any, path: str) -> None:
    # An object store has none to make, and there this would make a bucket out of a typing error.
    if not system.async_impl:
        system.makedirs(path, exist_ok=True)


def _delete(system: Any, keys: Iterable[str]) -> None:
    """One by one, because `rm` would read a `*` or `[` in a key as a pattern."""

    def delete(key: str) -> None:
        with suppress(FileNotFoundError):
            system.rm_file(key)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(delete, keys))


def _unstage(system: Any, root: str, commit_id: str) -> None:
    staging = _staging(root, commit_id)
    _delete(system, [f"{staging}/{OPEN}"])
    if "s3" in system.protocol:
        _abort_uploads(system, root, tag_of(commit_id))
    _delete(system, files_under(system, staging))
    if not system.async_impl:
        with suppress(OSError):
            system.rmdir(staging)


def _abort_uploads(system: Any, root: str, tag: str) -> None:
    """Those that killed attempts left unfinished: no listing of files shows them, but S3 bills."""
    bucket, folder, _ = system.split_path(root)
    query = {"Bucket": bucket, "Prefix": folder and f"{folder}/"}
    # Writing needs neither of these rights, nor a store that has these calls.
    with suppress(OSError):
        while True:
            page = system.call_s3("list_multipart_uploads", **query)
            for upload in page.get("Uploads", ()):
                if tag in upload["Key"]:
                    with suppress(FileNotFoundError):
                        system.abort_mpu(bucket, upload["Key"], upload["UploadId"])
            if not page.get("IsTruncated"):
                return
            query |= {
                "KeyMarker": page.get("NextKeyMarker", ""),
                "UploadIdMarker": page.get("NextUploadIdMarker", ""),
            }
