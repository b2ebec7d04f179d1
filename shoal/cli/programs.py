"""Read a job file, with the modules that it imports and the files that travel with it."""

import os
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shoal.context.imports import reachable, read_modules, read_source
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.parameters import read_signature
from shoal.protocol.scripts import read_declared
from shoal.storage.shipping import find_shipped, read_shipped


def read_program(path: Path, files: Iterable[str] = ()) -> dict[str, Any]:
    """The fields that REST takes for a program. A syntax error is reported here, at once."""
    source, path = read_source(path), Path(os.path.abspath(path))
    read_signature(source, path.name)
    folder = str(path.parent)
    modules = read_modules(reachable({path.name: str(path)}, [folder]))
    del modules[path.name]
    for name, text in modules.items():
        try:
            compile(text, name, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise UsageError(f"{name}, line {error.lineno}: SyntaxError: {error.msg}") from None
    declared = read_declared(source, path.name).tool.shoal.files
    shipped = read_files(filter(_is_here, declared), folder, folder) | read_files(files, folder)
    return {"source": source, "path": str(path), "modules": modules, "files": shipped}


def take_own_files(options: dict[str, Any]) -> list[str]:
    """Remove the files that are on this machine from the options. The driver fetches the rest."""
    given = options.pop("files", [])
    if stored := [entry for entry in given if not _is_here(entry)]:
        options["files"] = stored
    return list(filter(_is_here, given))


def _is_here(entry: str) -> bool:
    return "://" not in entry


def read_files(entries: Iterable[str], home: str = "", start: str = "") -> dict[str, str]:
    """Their contents, as REST takes them. Relative paths begin at `start`, or else here."""
    start = start or os.getcwd()
    found = find_shipped(entries, start, [home or start, start])
    return {name: b64encode(data).decode() for name, data in read_shipped(found, limits.MODULES)}
