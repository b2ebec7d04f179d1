"""Turn what users write as a path into the exact files, at exact versions, that a job reads."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from stat import S_ISDIR, S_ISREG

from natsort import natsorted

from shoal.client.blocks.store import BlockStore
from shoal.client.job import JobClient
from shoal.client.peers import is_loopback
from shoal.errors import InputError, UsageError
from shoal.protocol.files import INPUTS, SCHEME
from shoal.storage import sharing
from shoal.storage.filesystems import shown
from shoal.storage.inputs import InputFile, version_of
from shoal.storage.names import is_hidden, is_selected, is_stored, stored_path
from shoal.storage.remote import list_remote
from shoal.storage.stored import list_stored

__all__ = ["InputFile", "PathLike", "Paths", "list_inputs", "resolve", "store_of"]

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def resolve(path: PathLike, cwd: str | None) -> str:
    """Make a plain path absolute, from where the user stands."""
    text = os.fspath(path)
    if not text:
        raise UsageError("the path is empty")
    if is_stored(text):
        return SCHEME + stored_path(text)
    text = text.removeprefix("file://")
    if "://" in text:
        scheme, _, rest = text.partition("://")
        return f"{scheme.lower()}://{rest.rstrip('/')}"
    if cwd is None and not os.path.isabs(text):
        raise UsageError(
            f"{text} is a relative path, but this job was not started from a folder; "
            "give the whole path"
        )
    return os.path.normpath(os.path.join(cwd or "/", os.path.expanduser(text)))


def list_inputs(
    paths: Paths, cwd: str | None, client: JobClient | None = None, *, everything: bool = False
) -> list[InputFile]:
    """The files that a file, a folder, a glob or a list of them stands for, in natural order.

    With `everything`, as for a copy, the hidden files in folders count too.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files: list[InputFile] = []
    for entry in given:
        if (found := find_inputs(entry, cwd, client, everything=everything)) is None:
            raise absence(entry, cwd, client)
        files += found
    if client:
        sharing.prove_inputs(client.blocks, files)
    return files


def find_inputs(
    entry: PathLike,
    cwd: str | None,
    client: JobClient | None,
    *,
    everything: bool = False,
    holder: str = INPUTS,
) -> list[InputFile] | None:
    """None if there is no such path. Stored files are kept for `holder`."""
    path = resolve(entry, cwd)
    if is_stored(path):
        return list_stored(path, store_of(client, path), holder)
    if "://" in path:
        return list_remote(path, everything=everything)
    matches = [path] if os.path.exists(path) else _matches(resolve(entry, cwd and glob.escape(cwd)))
    return (
        [file for each in matches for file in _files_under(each, everything)] if matches else None
    )


def store_of(client: JobClient | None, path: str) -> BlockStore:
    if client is None:
        raise UsageError(f"{path} is in the block store, which needs a cluster")
    return client.blocks


def absence(entry: PathLike, cwd: str | None, client: JobClient | None) -> InputError:
    path = resolve(entry, cwd)
    how = "matches no file" if glob.has_magic(os.fspath(entry)) else "does not exist"
    on_node = client and client.blocks.link.here and not is_loopback(client.connection.url)
    if on_node and "://" not in path:
        how += " on the node that runs this program; `shoal fs put` copies files in"
    return InputError(f"the input {shown(path)} {how}")


def _matches(pattern: str) -> list[str]:
    paths = map(os.path.normpath, glob.iglob(pattern, recursive=True))
    found = {path for path in paths if is_selected(pattern, path)}
    if "**" in pattern:
        # What lies in a folder that matches is read with that folder.
        found = {path for path in found if found.isdisjoint(map(str, PurePath(path).parents))}
    return natsorted(sorted(found))


def _files_under(path: str, everything: bool) -> Iterator[InputFile]:
    try:
        status = os.stat(path)
        names = natsorted(os.listdir(path)) if S_ISDIR(status.st_mode) else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if names is not None:
        for name in names:
            if everything or not is_hidden(name):
                yield from _files_under(os.path.join(path, name), everything)
    elif S_ISREG(status.st_mode):
        yield InputFile(path, status.st_size, version_of(status))
    else:
        raise InputError(f"cannot read {path}: it is not a regular file or a folder")
