"""Which of the files on an object store belong to a committed output."""

import functools
import json
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from shoal.errors import InputError
from shoal.protocol.plans import digest_of
from shoal.storage.filesystems import files_under
from shoal.storage.modes import SUCCESS, lineage

MANIFEST_VERSION = 1
# Shoal's own parts carry their commit's tag, and count only while a manifest names them.
TAG = re.compile(r"-shoal[0-9a-f]{12}(?=\.|$)")
STAGING = "/_staging-for"
# While this file is staged, the commit has been neither finished nor aborted.
OPEN = "open"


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


def tag_of(commit_id: str) -> str:
    return f"-shoal{digest_of(commit_id.encode())[:12]}"


def staging_of(root: str, tag: str) -> str:
    return root + STAGING + tag
