"""What a commit does to the files that its folder already has, on every kind of storage."""

import posixpath
from collections.abc import Collection, Iterable
from itertools import accumulate

from shoal.errors import OutputError
from shoal.protocol.files import Mode

SUCCESS = "_SUCCESS"


def taken(target: str) -> OutputError:
    return OutputError(f"the output {target} already exists; pass overwrite=True to replace it")


def lineage(name: str) -> list[str]:
    """`a`, `a/b` and `a/b/c` for `a/b/c`."""
    return list(accumulate(name.split("/"), posixpath.join))


def unit_of(name: str) -> str:
    """What an append adds as one: the first file or folder below any `key=value` folders."""
    return next((path for path in lineage(name) if "=" not in posixpath.basename(path)), name)


def replaced(mode: Mode, old: Iterable[str], new: Collection[str]) -> list[str]:
    """Those of the old names that the commit removes."""
    if mode == "replace":
        return list(old)
    if mode != "replace_partitions":
        return []
    written = {posixpath.dirname(name) or name for name in new}
    return [name for name in old if not written.isdisjoint(lineage(name))]


def added(mode: Mode, old: Iterable[str], new: Collection[str]) -> list[str]:
    """Those of the new names that the commit publishes."""
    present = set(map(unit_of, old)) if mode == "append" else set()
    return [name for name in new if unit_of(name) not in present]
