"""Names of files: which are hidden, and which a pattern selects."""

import glob
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from natsort import natsorted

from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.files import SCHEME


def is_hidden(name: str) -> bool:
    """Markers such as `_SUCCESS`, and dot files."""
    return name.startswith(".") or (
        name.startswith("_") and name[1:2].isalpha() and "=" not in name
    )


def is_stored(path: str) -> bool:
    return path[: len(SCHEME)].lower() == SCHEME


def stored_path(path: str) -> str:
    """A path of the block store, with or without `shoal://`, in its one spelling."""
    parts = (path[len(SCHEME) :] if is_stored(path) else path).split("/")
    clean = "/".join(part for part in parts if part not in ("", "."))
    if ".." in parts or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", clean):
        raise UsageError(f"{path!r} cannot be a path: it has '..' or characters that do not print")
    if len(clean.encode()) > limits.PATH:
        raise UsageError(f"a path can be at most {limits.PATH:,} bytes long")
    return clean


def select(
    pattern: str, names_under: Callable[[str], Iterable[str]], *, everything: bool = False
) -> list[str] | None:
    """The files that a file, folder or glob stands for, in natural order; None if it is absent.

    `names_under` gives a file's own name, or the whole names of all the files under a folder.
    With `everything`, the hidden files in the chosen folders count too.
    """
    parts = pattern.split("/") if pattern else []
    rests = {name: name.split("/")[len(parts) :] for name in names_under(pattern)}
    if not rests and glob.has_magic(pattern):
        fixed = next(index for index, part in enumerate(parts) if glob.has_magic(part))
        for name in names_under("/".join(parts[:fixed])):
            if (rest := _after(parts[fixed:], name.split("/")[fixed:])) is not None:
                rests[name] = rest
    shown = (name for name, rest in rests.items() if everything or not any(map(is_hidden, rest)))
    return natsorted(shown, key=lambda name: name.split("/")) if rests else None


def is_selected(pattern: str, name: str) -> bool:
    """Whether a glob takes in this name. Its wildcards pass over what is hidden."""
    rest = _after(pattern.split("/"), name.split("/"))
    return rest is not None and not any(map(is_hidden, rest))


def _after(pattern: list[str], name: list[str]) -> list[str] | None:
    """What is left of the name once the pattern has matched its start."""
    if not pattern:
        return name
    if pattern[0] == "**" and (rest := _after(pattern[1:], name)) is not None:
        return rest
    if not name or (is_hidden(name[0]) and not pattern[0].startswith((".", "_"))):
        return None
    if pattern[0] == "**":
        return _after(pattern, name[1:])
    return _after(pattern[1:], name[1:]) if fnmatchcase(name[0], pattern[0]) else None
