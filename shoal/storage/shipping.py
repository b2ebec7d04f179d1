"""Find the files that travel with a job, and the name that each gets in the job's folder."""

import os
import re
from collections.abc import Iterable, Sequence

from shoal.client.job import JobClient
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.scripts import check_names
from shoal.storage.filesystems import shown
from shoal.storage.paths import InputFile, list_inputs, resolve

_WILD_PART = re.compile(r"[^/]*[*?\[].*")


def root_of(path: str, cwd: str | None) -> str:
    """The path or, of a glob, the folder above its first wildcard, as files' paths begin."""
    return resolve(_WILD_PART.sub("", shown(path)) or ".", cwd)


def find_shipped(
    entries: Iterable[str], cwd: str | None, homes: Sequence[str], client: JobClient | None = None
) -> dict[str, InputFile]:
    """A file under one of `homes` keeps its path from there, and others keep their own names.

    `path#name` gives a file or a folder another name.
    """
    found: dict[str, InputFile] = {}
    for entry in entries:
        path, _, alias = entry.partition("#")
        root = root_of(path, cwd).rstrip("/")
        bases = [*homes, root if _WILD_PART.search(shown(path)) else os.path.dirname(root)]
        for file in list_inputs(path, cwd, client):
            if alias:
                name = alias + file.path.removeprefix(root)
            else:
                inside = (base for base in bases if file.path.startswith(base.rstrip("/") + "/"))
                name = file.path.removeprefix(next(inside, "")).lstrip("/")
            if found.setdefault(name, file).path != file.path:
                raise UsageError(
                    f"both {found[name].path} and {file.path} would be named {name}; "
                    "rename one by writing it as path#name"
                )
    check_names(found)
    return found


def read_shipped(
    files: dict[str, InputFile], most: int = limits.FILES
) -> Iterable[tuple[str, bytes]]:
    if (size := sum(file.size for file in files.values())) > most:
        advice = "; put large ones in shoal:// and name them there" if most < limits.FILES else ""
        raise UsageError(
            f"the job's files take {size // limits.MB:,} MB, "
            f"and the limit is {most // limits.MB} MB{advice}"
        )
    for name, file in files.items():
        with file.open() as stream:
            yield name, stream.read()
