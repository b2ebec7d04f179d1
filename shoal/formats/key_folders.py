"""Folders named `key=value`, each of which stands for a column of the files within."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any
from urllib.parse import quote, unquote

from shoal.errors import InputError, OutputError

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255
_TEXT_MARK = re.compile(r"\.([^./]+)-is-text\b(?!.*/)")
# The Arrow name of each type, the texts that are taken for it, and how one is read.
_TYPES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "int64": (r"0|-?[1-9][0-9]{0,17}", int),
    "double": (r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9]|\.0)?", float),
    "bool": ("true|false", "true".__eq__),
    "date32": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", date.fromisoformat),
    "string": ("(?s).*", str),
}


def folder_name(key: str, value: Any) -> str:
    text = _NULL if value is None else str(value).lower() if type(value) is bool else str(value)
    name = f"{quote(key, safe=' ')}={quote(text, safe=' ')}"
    # Readers skip a folder whose name begins with a dot.
    name = re.sub(r"^\.", "%2E", name)
    if len(name) > _LONGEST_NAME:
        raise OutputError(f"the value of {key!r} is too long for a folder's name: {text[:80]!r}…")
    return name


def text_mark(key: str, value: Any) -> str:
    """What a part's name says of a key such as `zip="75001"`, whose folder looks like a number."""
    if not isinstance(value, str) or _type_of({value}) == "string":
        return ""
    return f".{quote(key, safe='').replace('.', '%2E')}-is-text"


@dataclass(frozen=True)
class KeyFolders:
    """Only folders below the `roots`, which are the paths that the user gave, count."""

    roots: tuple[str, ...] = ()
    types: tuple[tuple[str, str], ...] = ()

    @classmethod
    def find(cls, roots: Iterable[str], paths: Iterable[str]) -> KeyFolders:
        keyed = [path for path in paths if "=" in path]
        folders = {path[: path.rfind("/") + 1] for path in keyed}
        if not folders:
            return cls()
        found = cls(tuple(sorted({root.rstrip("/") + "/" for root in roots}, reverse=True)))
        texts: dict[str, set[str]] = {}
        for folder in sorted(folders):
            for key, text in found._texts(folder).items():
                texts.setdefault(key, set()).update([] if text is None else [text])
        marked = {unquote(key) for path in keyed for key in _TEXT_MARK.findall(path)}
        types = ((key, "string" if key in marked else _type_of(texts[key])) for key in texts)
        return replace(found, types=tuple(types))

    def values(self, path: str) -> dict[str, Any]:
        if not self.types:
            return {}
        texts = self._texts(path)
        return {
            key: None if (text := texts[key]) is None else _TYPES[kind][1](text)
            for key, kind in self.types
            if key in texts
        }

    def _texts(self, path: str) -> dict[str, str | None]:
        root = next((root for root in self.roots if path.startswith(root)), path)
        named = [name.partition("=") for name in path[len(root) :].split("/")[:-1]]
        pairs = [(unquote(key), text) for key, equals, text in named if key and equals]
        if len(dict(pairs)) < len(pairs):
            raise InputError(f"{path} lies in two folders that name the same key")
        return {key: None if text == _NULL else unquote(text) for key, text in pairs}


def _type_of(texts: set[str]) -> str:
    for kind, (pattern, read) in _TYPES.items():
        try:
            if texts and all(re.fullmatch(pattern, t) and read(t) is not None for t in texts):
                return kind
        except ValueError:
            continue
    return "string"
