"""Turn what users write as a path into the exact files, at exact versions, that a job reads."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from natsort import natsorted

from shoal.client.job import JobClient
from shoal.errors import InputError, UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True, slots=True)
class InputFile:
    path: str
    size: int
    version: str

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The listed version or an error, also if the file changes while it is read."""
        try:
            file = open(self.path, "rb")  # noqa: SIM115
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        with file:
            self._check(file)
            try:
                yield file
            finally:
                self._check(file)

    def _check(self, file: BinaryIO) -> None:
        if _version(os.fstat(file.fileno())) != self.version:
            raise InputError(f"{self.path} changed while the job was using it")


def resolve(path: PathLike, cwd: str | None) -> str:
    """Make a path absolute, from where the user stands."""
    text = os.fspath(path)
    if not text:
        raise UsageError("the path is empty")
    if "://" in text:
        raise UsageError(f"cannot use {text}: only paths on storage that the nodes share work")
    if cwd is None and not os.path.isabs(text):
        raise UsageError(
            f"{text} is a relative path, but this job was not started from a folder; "
            "give the whole path"
        )
    return os.path.normpath(os.path.join(cwd or "/", os.path.expanduser(text)))


def list_inputs(paths: Paths, cwd: str | None, client: JobClient | None = None) -> list[InputFile]:
    """The files that a file, a folder, a glob or a list of them stands for, in natural order."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files: list[InputFile] = []
    for entry in given:
        path = resolve(entry, cwd)
        matches = [path] if os.path.exists(path) else _matches(entry, cwd)
        if not matches:
            how = "matches no file" if glob.has_magic(os.fspath(entry)) else "does not exist"
            raise InputError(f"the input {path} {how}")
        for match in matches:
            files.extend(_files_under(match))
    return files


def _matches(pattern: PathLike, cwd: str | None) -> list[str]:
    found = glob.glob(resolve(pattern, cwd and glob.escape(cwd)), recursive=True)
    if "**" in os.fspath(pattern):
        # It has walked the folders itself; walking them again would read their files twice.
        found = [path for path in found if not os.path.isdir(path)]
    wants_hidden = _is_hidden(os.path.basename(pattern))
    return natsorted(p for p in found if wants_hidden or not _is_hidden(os.path.basename(p)))


def _is_hidden(name: str) -> bool:
    """Markers such as `_SUCCESS`, and dot files."""
    return name.startswith(".") or (
        name.startswith("_") and name[1:2].isalpha() and "=" not in name
    )


def _files_under(path: str) -> Iterator[InputFile]:
    try:
        status = os.stat(path)
        names = natsorted(os.listdir(path)) if S_ISDIR(status.st_mode) else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if names is not None:
        for name in names:
            if not _is_hidden(name):
                yield from _files_under(os.path.join(path, name))
    elif S_ISREG(status.st_mode):
        yield InputFile(path, status.st_size, _version(status))
    else:
        raise InputError(f"cannot read {path}: it is not a regular file or a folder")


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"
