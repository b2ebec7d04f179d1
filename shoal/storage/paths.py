"""Turn what users write as a path into the exact files, at exact versions, that a job reads."""

import glob
import os
from collections.abc import Iterable, Iterator
from stat import S_ISDIR, S_ISREG

from natsort import natsorted

from shoal.client.blocks.store import BlockStore
from shoal.client.job import JobClient
from shoal.client.peers import is_loopback
from shoal.errors import InputError, UsageError
from shoal.protocol.files import SCHEME
from shoal.storage import remote, sharing
from shoal.storage.inputs import InputFile, version_of
from shoal.storage.names import is_hidden, is_stored, stored_path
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
        path = resolve(entry, cwd)
        if is_stored(path):
            found = list_stored(path, store_of(client, path))
        elif "://" in path:
            found = remote.list_remote(path, everything=everything)
        else:
            found = _list_plain(entry, cwd, everything)
        if found is None:
            raise InputError(f"the input {remote.shown(path)} {_absence(entry, path, client)}")
        files += found
    if client:
        sharing.prove_inputs(client.blocks, [file for file in files if type(file) is InputFile])
    return files


def store_of(client: JobClient | None, path: str) -> BlockStore:
    if client is None:
        raise UsageError(f"{path} is in the block store, which needs a cluster")
    return client.blocks


def _absence(entry: PathLike, path: str, client: JobClient | None) -> str:
    how = "matches no file" if glob.has_magic(os.fspath(entry)) else "does not exist"
    on_node = client and client.blocks.link.here and not is_loopback(client.connection.url)
    if on_node and "://" not in path:
        return f"{how} on the node that runs this program; `shoal fs put` copies files in"
    return how


def _list_plain(entry: PathLike, cwd: str | None, everything: bool) -> list[InputFile] | None:
    path = resolve(entry, cwd)
    matches = [path] if os.path.exists(path) else _matches(entry, cwd)
    return (
        [file for match in matches for file in _files_under(match, everything)] if matches else None
    )


def _matches(pattern: PathLike, cwd: str | None) -> list[str]:
    found = glob.glob(resolve(pattern, cwd and glob.escape(cwd)), recursive=True)
    if "**" in os.fspath(pattern):
        # It has walked the folders itself; walking them again would read their files twice.
        found = [path for path in found if not os.path.isdir(path)]
    wants_hidden = is_hidden(os.path.basename(pattern))
    return natsorted(p for p in found if wants_hidden or not is_hidden(os.path.basename(p)))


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
