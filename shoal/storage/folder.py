"""An output folder on a shared file system, which appears whole or not at all."""

import ctypes
import errno
import glob
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from shoal.errors import OutputError
from shoal.protocol.files import Mode
from shoal.storage import modes
from shoal.storage.modes import SUCCESS


@dataclass(frozen=True)
class LocalFolder:
    """Parts are staged in a hidden folder beside the target, so that one rename publishes them.

    Only `prepare` makes that folder, and each commit attempt first renames it to a name of its
    own. So a task or an earlier commit that wakes up late finds nothing to write to.
    """

    target: str
    mode: Mode

    def has_files(self) -> bool:
        return os.path.isdir(self.target) and bool(os.listdir(self.target))

    def check(self) -> None:
        if os.path.lexists(self.target) and self.mode == "create":
            raise modes.taken(self.target)
        if os.path.isfile(self.target) and self.mode != "replace":
            raise OutputError(f"cannot add to {self.target}: it is a file, not a folder")

    def prepare(self, commit_id: str) -> None:
        self.check()
        try:
            self._staging(commit_id).mkdir(exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot write {self.target}: {error.strerror}") from None

    @contextmanager
    def create(self, commit_id: str, name: str) -> Iterator[BinaryIO]:
        """A staged file, which is on disk for good once the block ends."""
        try:
            file = (self._staging(commit_id) / name).open("wb")
        except FileNotFoundError:
            raise OutputError(
                f"this node cannot see the folder of {self.target}; "
                "write to storage that all the nodes share"
            ) from None
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())

    def commit(self, commit_id: str, attempt: int, files: dict[str, str]) -> None:
        """Publish the staged files, each under the name that `files` gives it."""
        staging = self._staging(commit_id, attempt)
        for earlier in range(attempt):
            with suppress(FileNotFoundError):
                staging.with_suffix(f".{earlier}").rename(staging)
        if not _is_commit(Path(self.target), commit_id):
            ready = staging / "ready"
            if not _is_commit(ready, commit_id):
                self._gather(staging, ready, files, commit_id)
            if self.mode == "append" and os.path.isdir(self.target):
                self._add(ready, files.values())
            else:
                self._publish(ready, staging / "replaced")
        for folder in Path(self.target).parents:
            if folder.is_relative_to(staging.parent):
                sync(folder)
        shutil.rmtree(staging, ignore_errors=True)

    def abort(self, commit_id: str) -> None:
        base = self._staging(commit_id)
        with suppress(FileNotFoundError, NotADirectoryError):
            base.rename(base.with_suffix(".aborted"))
        pattern = f"{glob.escape(base.stem)}.*"
        found = (list(folder.glob(pattern)) for folder in Path(self.target).parents)
        for staging in next(filter(None, found), []):
            if (staging / "replaced").exists() and not os.path.lexists(self.target):
                (staging / "replaced").rename(self.target)
            shutil.rmtree(staging)

    def _gather(self, staging: Path, ready: Path, files: dict[str, str], commit_id: str) -> None:
        ready.mkdir(exist_ok=True)
        for staged, name in files.items():
            if not (ready / name).exists():
                _make_parents(ready, name)
                (staging / staged).rename(ready / name)
        if self.mode == "replace_partitions":
            self._link_kept(ready, files.values())
        for folder, _, _ in os.walk(ready):
            sync(Path(folder))
        (ready / SUCCESS).write_bytes(commit_id.encode())
        sync(ready / SUCCESS)
        sync(ready)

    def _link_kept(self, ready: Path, names: Collection[str]) -> None:
        """The partitions that stay are linked into the new folder, so one exchange does it all."""
        target = Path(self.target)
        found = (path for path in target.rglob("*") if path.is_symlink() or not path.is_dir())
        old = {str(path.relative_to(target)) for path in found} - {SUCCESS}
        for name in old.difference(modes.replaced(self.mode, old, names)):
            _make_parents(ready, name)
            (ready / name).unlink(missing_ok=True)
            try:
                os.link(target / name, ready / name, follow_symlinks=False)
            except OSError:
                shutil.copy2(target / name, ready / name, follow_symlinks=False)
                sync(ready / name)

    def _add(self, ready: Path, names: Iterable[str]) -> None:
        target = Path(self.target)
        units = sorted(set(map(modes.unit_of, names)))
        for unit in units:
            if not os.path.lexists(target / unit):
                (target / unit).parent.mkdir(parents=True, exist_ok=True)
                (ready / unit).rename(target / unit)
        for folder in {parent for unit in units for parent in Path(unit).parents}:
            sync(target / folder)
        (ready / SUCCESS).rename(target / SUCCESS)
        sync(target)

    def _publish(self, ready: Path, aside: Path) -> None:
        self.check()
        if self.mode.startswith("replace") and os.path.lexists(self.target):
            if _exchange(ready, Path(self.target)):
                return
            os.rename(self.target, aside)
        Path(self.target).parent.mkdir(parents=True, exist_ok=True)
        # This cannot replace a file, or a folder with anything in it, that has just appeared.
        ready.rename(self.target)

    def _staging(self, commit_id: str, attempt: int = 0) -> Path:
        return staging_for(self.target, [f".shoal-{commit_id}.{n}" for n in range(attempt + 1)])


def nearest_folder(target: str) -> Path:
    """The first of its parents that exists."""
    return next(filter(os.path.lexists, Path(target).parents), Path("/"))


def staging_for(target: str, names: Sequence[str]) -> Path:
    """The last of the names that a staging folder takes in turn, in the folder where it lies.

    The target's missing parents are made only by its commit, so a write that fails leaves none.
    """
    places = (folder / name for folder in Path(target).parents for name in names)
    found = next(filter(os.path.lexists, places), None)
    return (found.parent if found else nearest_folder(target)) / names[-1]


def _make_parents(ready: Path, name: str) -> None:
    """Only below `ready`: an attempt that has been overtaken must not make its folder again."""
    for folder in modes.lineage(name)[:-1]:
        (ready / folder).mkdir(exist_ok=True)


def _is_commit(folder: Path, commit_id: str) -> bool:
    marker = folder / SUCCESS
    return marker.is_file() and marker.read_bytes() == commit_id.encode()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two paths atomically. False where the file system cannot, as on NFS."""
    libc, swap, here = ctypes.CDLL(None, use_errno=True), 2, -100
    if sys.platform == "darwin":
        failed = libc.renamex_np(bytes(one), bytes(other), swap)
    else:
        failed = libc.renameat2(here, bytes(one), here, bytes(other), swap)
    code = ctypes.get_errno()
    if failed and code not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
        raise OSError(code, os.strerror(code), str(other))
    return not failed
