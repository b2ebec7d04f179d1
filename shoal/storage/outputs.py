"""The output folder for any path."""

from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol

from shoal.client.job import JobClient
from shoal.protocol.files import Mode
from shoal.storage import sharing
from shoal.storage.folder import LocalFolder
from shoal.storage.names import is_stored
from shoal.storage.objects import ObjectFolder
from shoal.storage.paths import PathLike, resolve, store_of
from shoal.storage.stored import StoredFolder


class Folder(Protocol):
    """Files are staged out of sight, and one commit makes them appear. It is pickled to nodes."""

    @property
    def target(self) -> str: ...

    def has_files(self) -> bool: ...

    def check(self) -> None:
        """Refuse a target that is taken."""

    def prepare(self, commit_id: str) -> None:
        """On the driver, before any task."""

    def create(self, commit_id: str, name: str) -> AbstractContextManager[BinaryIO]:
        """A staged file, to be written from start to end. `name` is unique and has no `/`."""

    def commit(self, commit_id: str, attempt: int, files: dict[str, str]) -> None:
        """Publish staged files, each under the name that `files` gives it, such as `a=1/part-0`."""

    def abort(self, commit_id: str) -> None: ...


def output_folder(
    path: PathLike,
    cwd: str | None,
    client: JobClient | None = None,
    *,
    overwrite: bool = False,
    partitioned: bool = False,
    append: bool = False,
) -> Folder:
    """With `partitioned`, `overwrite` replaces only the sub-folders that are written.

    With `append`, a commit adds to the folder. A file or sub-folder that is there already stays
    as it is (`key=value` folders are merged), so names such as `batch-7/part-00000` are added
    exactly once, and all at once, however often that batch is written.
    """
    mode: Mode = "append" if append else "create"
    if overwrite and not append:
        mode = "replace_partitions" if partitioned else "replace"
    target = resolve(path, cwd)
    if is_stored(target):
        return StoredFolder(target, mode, store_of(client, target))
    if "://" in target:
        return ObjectFolder(target, mode)
    if client:
        sharing.prove_output(client.blocks, target, client.briefing.job)
    return LocalFolder(target, mode)
