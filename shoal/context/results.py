"""A program's return value as JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence, Set
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np

from shoal.dataset import Dataset
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.nesting import check_nesting, too_deep

_AS_THEY_ARE = (str, int, bool, type(None))


def to_json(result: Any) -> str:
    try:
        text = json.dumps(_plain(result), allow_nan=False)
    except RecursionError:
        raise UsageError(f"{too_deep('the result')}, or holds itself") from None
    if len(text) > limits.RESULT:
        raise UsageError(
            f"the result is {len(text) // limits.MB:,} MB as JSON, past the limit of "
            f"{limits.RESULT // limits.MB} MB; write it with write_text instead of returning it"
        )
    check_nesting(text.encode(), "the result")
    return text


def _plain(value: Any) -> Any:
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, float):
        # JSON has no such numbers. These spellings are the ones that float() and JavaScript read.
        return float(value) if math.isfinite(value) else json.dumps(float(value))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.astype(str).tolist() if value.dtype.kind == "M" else value.tolist())
    if isinstance(value, Mapping):
        plain = {_key(key): _plain(item) for key, item in value.items()}
        if len(plain) < len(value):
            raise UsageError(
                "the result has keys that are the same as JSON text, such as 1 and '1'"
            )
        return plain
    if dataclasses.is_dataclass(value):
        return {
            field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if isinstance(value, Set):
        return sorted(map(_plain, value), key=lambda item: (type(item).__name__, _sortable(item)))
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, Dataset):
        raise UsageError("main returned a dataset; return dataset.collect(), or write it to files")
    try:
        return _plain(msgspec.to_builtins(value))
    except TypeError:
        raise UsageError(f"the result holds a {type(value).__name__}, which JSON cannot") from None


def _sortable(item: Any) -> Any:
    return item if isinstance(item, int | float) else json.dumps(item)


def _key(key: Any) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else json.dumps(plain)
