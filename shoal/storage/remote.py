"""Inputs on object stores, HDFS and whatever else fsspec can reach."""

import functools
import io
import json
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from shoal.errors import Error, InputError, UsageError
from shoal.protocol.limits import MB
from shoal.storage import names
from shoal.storage.inputs import InputFile
from shoal.storage.modes import SUCCESS, lineage

MANIFEST_VERSION = 1
# Shoal's own parts carry their commit's tag, and count only while a manifest names them.
TAG = re.compile(r"-shoal[0-9a-f]{12}(?=\.|$)")
STAGING = "/_staging-for"
# While this file is staged, the commit has been neither finished nor aborted.
OPEN = "open"
_VERSION_KEYS = ("ETag", "etag", "generation", "modificationTime", "mtime", "LastModified")
_READ_AHEAD = 4 * MB


def filesystem(url: str) -> tuple[Any, str]:
    """The file system of a URL and the path in it. It remembers no listing."""
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ValueError, ImportError) as error:
        raise UsageError(f"cannot use {shown(url)}: {shown(str(error))}") from None
    return system, path.rstrip("/")


def shown(text: str) -> str:
    """With no URL's password or query, nor a web URL's user, which may be a token."""
    text = re.sub(r"(https?://)[^/\s]*@", r"\1", text)
    text = re.sub(r"(://[^/:@]*):[^/]*@", r"\1:…@", text)
    return re.sub(r"(https?://[^?\s]*)\?\S*|(://[^?]*)\?[\w.-]+=\S*", r"\1\2", text)


@contextmanager
def explained(kind: type[Error], doing: str, url: str) -> Iterator[None]:
    """Each file system has errors of its own. Only those that a retry cannot mend become `kind`."""
    try:
        yield
    except Error:
        raise
    except (FileNotFoundError, PermissionError) as error:
        why = "it does not exist" if isinstance(error, FileNotFoundError) else shown(str(error))
        raise kind(f"cannot {doing} {shown(url)}: {why}") from None
    except Exception as error:
        why = f"{type(error).__name__}: {shown(str(error))}"
        raise RemoteError(f"cannot {doing} {shown(url)}: {why}") from None


class RemoteError(Error):
    """The store did not answer, or failed in a way that may pass."""


def _version(info: dict[str, Any]) -> str:
    return f"{info['size']}:{next((info[key] for key in _VERSION_KEYS if key in info), '')}"


@dataclass(frozen=True, slots=True)
class RemoteFile(InputFile):
    """Its `path` is fit to be shown, and only `url` has what it takes to read it."""

    url: str = field(repr=False)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        system, path = filesystem(self.url)
        self._check(system, path)
        with explained(InputError, "read", self.path):
            source = system.open(path, "rb", block_size=_READ_AHEAD)
        with source:
            try:
                yield io.BufferedReader(_Raw(source, self.path))
            finally:
                self._check(system, path)

    def _check(self, system: Any, path: str) -> None:
        with explained(InputError, "read", self.path):
            if _version(system.info(path)) != self.version:
                raise InputError(f"{self.path} changed while the job was using it")


class _Raw(io.RawIOBase):
    """Lets the standard buffer find line ends, which fsspec's files do slowly."""

    def __init__(self, source: Any, url: str) -> None:
        self._source, self._url = source, url

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._source.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with explained(InputError, "read", self._url):
            data = self._source.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass(frozen=True)
class Manifest:
    """The `_SUCCESS` of a folder that Shoal wrote. Names are relative to that folder."""

    commit: str
    files: list[str]
    # Files of other origin that the commit replaced, and may not yet have deleted.
    replaced: list[str]

    def encode(self) -> bytes:
        return json.dumps({"shoal": MANIFEST_VERSION} | vars(self)).encode()

    @classmethod
    def of(cls, system: Any, folder: str) -> "Manifest | None":
        try:
            fields = json.loads(system.cat_file(f"{folder}/{SUCCESS}"))
        except (FileNotFoundError, ValueError):
            return None
        if not isinstance(fields, dict) or "shoal" not in fields:
            return None
        if fields.pop("shoal") > MANIFEST_VERSION:
            raise InputError(f"{folder} was written by a newer release of Shoal; upgrade this one")
        return cls(**fields)


def files_under(system: Any, path: str) -> dict[str, dict[str, Any]]:
    if "http" in system.protocol:
        # A web server has no folders, only pages with links.
        return {path: system.info(path)}
    found = {
        name: info
        for name, info in system.find(path, detail=True).items()
        if info["type"] == "file" and not name.endswith("/") and name.startswith(f"{path}/")
    }
    with suppress(FileNotFoundError):
        if not found and (info := system.info(path))["type"] == "file":
            return {path: info}
    return found


def committed(system: Any, path: str) -> dict[str, dict[str, Any]]:
    """The files under a path, less those that a commit has replaced or has yet to publish."""
    for _ in range(5):
        found = files_under(system, path)
        published, hidden = _verdicts(system, found)
        absent = [name for name in published if name.startswith(f"{path}/") and name not in found]
        # If there are any, a commit came between the listing and the manifest, or they are gone.
        if not absent:
            return {n: info for n, info in found.items() if n not in hidden and STAGING not in n}
    raise InputError(f"{absent[0]} is gone, although its folder's {SUCCESS} names it")


def _verdicts(system: Any, found: Collection[str]) -> tuple[set[str], set[str]]:
    """The files that manifests name, and those that must not be read."""
    manifest_of = functools.cache(lambda folder: Manifest.of(system, folder))
    exists = functools.cache(system.exists)
    tagged = {name: match[0] for name in found if (match := TAG.search(name))}
    roots = {posixpath.dirname(name) for name in found if name.endswith(f"/{SUCCESS}")}
    hidden: set[str] = set()
    for name, tag in tagged.items():
        for root in filter(None, reversed(lineage(name)[:-1])):
            # In this order, so that a commit that ends meanwhile shows in one or the other.
            under_way = exists(f"{staging_of(root, tag)}/{OPEN}")
            if manifest_of(root) or under_way:
                roots.add(root)
                hidden.add(name)
                break
    published: set[str] = set()
    for root in roots:
        if manifest := manifest_of(root):
            published.update(f"{root}/{name}" for name in manifest.files)
            hidden.update(f"{root}/{name}" for name in manifest.replaced)
    return published, hidden - published


def staging_of(root: str, tag: str) -> str:
    return root + STAGING + tag


def list_remote(url: str, *, everything: bool = False) -> list[InputFile] | None:
    """With `everything`, hidden files are listed too."""
    system, pattern = filesystem(url)
    found: dict[str, dict[str, Any]] = {}

    def names_under(path: str) -> list[str]:
        found.update(listed := committed(system, path))
        return list(listed)

    with explained(InputError, "list", url):
        chosen = names.select(pattern, names_under, everything=everything)
        if chosen is None:
            return None
        start = url.rstrip("/").removesuffix(pattern)
        if any(found[name]["size"] is None for name in chosen):
            raise InputError(f"cannot read {shown(url)}: its server does not tell its size")
        files = ((start + name, found[name]) for name in chosen)
        return [RemoteFile(shown(at), info["size"], _version(info), at) for at, info in files]
