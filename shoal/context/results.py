"""A program's return value as JSON."""

import dataclasses
import json
import math
from collections.abc import ItemsView, KeysView, Mapping, Sequence, Set, ValuesView
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np

from shoal.dataset import Dataset
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.nesting import check_nesting, too_deep

_AS_THEY_ARE = (str, int, bool, type(None))


class _Room:
    """Taken while the result is walked: a small value that repeats itself is huge as text."""

    def __init__(self) -> None:
        self._left = limits.RESULT

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise UsageError(
                f"the result is past the limit of {limits.RESULT // limits.MB} MB as JSON; "
                "write it with write_text instead of returning it"
            )


def to_json(result: Any) -> str:
    try:
        text = json.dumps(_plain(result, _Room()), allow_nan=False)
    except RecursionError:
        raise UsageError(f"{too_deep('the result')}, or holds itself") from None
    _Room().take(len(text))
    check_nesting(text.encode(), "the result")
    return text


def _plain(value: Any, room: _Room) -> Any:
    if type(value) is str:
        room.take(len(value))
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, float):
        # JSON has no such numbers. These spellings are the ones that float() and JavaScript read.
        return float(value) if math.isfinite(value) else json.dumps(float(value))
    if isinstance(value, np.ndarray | np.generic):
        _Room().take(value.size)
        return _plain((value.astype(str) if value.dtype.kind == "M" else value).tolist(), room)
    if isinstance(value, Mapping):
        room.take(len(value))
        plain = {_key(key, room): _plain(item, room) for key, item in value.items()}
        if len(plain) < len(value):
            raise UsageError(
                "the result has keys that are the same as JSON text, such as 1 and '1'"
            )
        return plain
    if dataclasses.is_dataclass(value):
        return {
            field.name: _plain(getattr(value, field.name), room)
            for field in dataclasses.fields(value)
        }
    # Two of these are sets too, but have an order to keep.
    if isinstance(value, ItemsView | KeysView | ValuesView):
        return _plain(list(value), room)
    if isinstance(value, Set):
        return sorted(
            _plain(list(value), room), key=lambda item: (type(item).__name__, _sortable(item))
        )
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        room.take(len(value))
        return [_plain(item, room) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Dataset):
        raise UsageError("main returned a dataset; return dataset.collect(), or write it to files")
    try:
        return _plain(msgspec.to_builtins(value), room)
    except TypeError:
        raise UsageError(f"the result holds a {type(value).__name__}, which JSON cannot") from None


def _sortable(item: Any) -> Any:
    return item if isinstance(item, int | float) else json.dumps(item)


def _key(key: Any, room: _Room) -> str:
    plain = _plain(key, room)
    return plain if isinstance(plain, str) else json.dumps(plain)
