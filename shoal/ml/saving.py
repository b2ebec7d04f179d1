"""A model as one file of MessagePack, which holds only data: loading it runs no code.

    "shoal model" | version | checksum of the body | body

Arrays are extension values: NumPy's own format for numbers, and a list for anything else.
At a URL the same bytes are the rows of a Parquet output, which the cluster commits like any other.
"""

import io
import os
import struct
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from msgspec import msgpack

from shoal.errors import InputError, OutputError, UsageError
from shoal.graph.arrays import objects, slices
from shoal.ml.vectors import csr, is_scipy

if TYPE_CHECKING:
    from shoal.context import Context

_MAGIC, _VERSION = b"shoal model", 1
_HEADER = struct.Struct(f"<{len(_MAGIC)}sBQ")
_NUMBERS, _OBJECTS, _SPARSE = range(3)
_COLUMN, _PART = "model", 1 << 20


def write(path: str, contents: Any, overwrite: bool, sc: "Context | None") -> None:
    body = _encode(contents)
    data = _HEADER.pack(_MAGIC, _VERSION, xxhash.xxh3_64_intdigest(body)) + body
    if "://" in path:
        parts = [{_COLUMN: data[span]} for span in slices(len(data), _PART)]
        _context_for(path, sc).parallelize(parts, 1).write_parquet(path, overwrite)
    else:
        _write_file(Path(path), data, overwrite)


def _write_file(target: Path, data: bytes, overwrite: bool) -> None:
    """The file appears whole. A restarted driver may write the same contents again."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            with open(fresh := Path(folder, "model"), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            (os.replace if overwrite else os.link)(fresh, target)
    except FileExistsError:
        if not (target.is_file() and target.read_bytes() == data):
            raise OutputError(f"{target} exists; pass overwrite=True to replace it") from None
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror}") from None


def read(path: str, sc: "Context | None") -> Any:
    data = _bytes_of(path, sc)
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise InputError(f"{path} is not a saved model")
    _, version, checksum = _HEADER.unpack_from(data)
    if version > _VERSION:
        raise InputError(
            f"{path} was saved by a newer Shoal (format {version}); upgrade to load it"
        )
    body = memoryview(data)[_HEADER.size :]
    if xxhash.xxh3_64_intdigest(body) != checksum:
        raise InputError(f"{path} is damaged")
    return _decode(body)


def _context_for(path: str, sc: "Context | None") -> "Context":
    if sc is None:
        raise UsageError(f"{path} is reached through the cluster; pass sc=sc")
    return sc


def _bytes_of(path: str, sc: "Context | None") -> bytes:
    if "://" in path:
        parts = _context_for(path, sc).read_parquet(path)
        is_model = list(parts.first()) == [_COLUMN]
        return b"".join(part[_COLUMN] for part in parts.collect()) if is_model else b""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _encode(value: Any) -> bytes:
    return msgpack.encode(value, enc_hook=_encode_other)


def _decode(data: bytes | memoryview) -> Any:
    return msgpack.decode(data, ext_hook=_decode_other)


def _encode_other(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if is_scipy(value):
        return msgpack.Ext(_SPARSE, _encode([value.data, value.indices, value.indptr, value.shape]))
    if not isinstance(value, np.ndarray):
        raise UsageError(f"cannot save {value!r}: {_PLAIN}")
    if value.dtype != object:
        np.save(file := io.BytesIO(), value, allow_pickle=False)
        return msgpack.Ext(_NUMBERS, file.getvalue())
    try:
        encoded = _encode(value.tolist())
    except OverflowError:
        raise UsageError(f"cannot save a whole number of over 64 bits: {_PLAIN}") from None
    for given, kept in zip(value, _decode_other(_OBJECTS, memoryview(encoded)), strict=True):
        if given != kept:
            raise UsageError(f"cannot save {given!r}: {_PLAIN}")
    return msgpack.Ext(_OBJECTS, encoded)


_PLAIN = "ids and labels must be text, bytes, numbers, or tuples of those"


def _decode_other(kind: int, data: memoryview) -> Any:
    if kind == _NUMBERS:
        return np.load(io.BytesIO(data), allow_pickle=False)
    if kind == _OBJECTS:
        return objects(_with_tuples(_decode(data)))
    *arrays, shape = _decode(data)
    matrix = csr(tuple(arrays), tuple(shape))
    matrix.check_format()
    return matrix


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
