"""Divide a partition's records by `key=value` folder, in bounded memory."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any

import cloudpickle
import numpy as np
import pyarrow as pa

from shoal.errors import OutputError
from shoal.formats.key_folders import folder_name, text_mark
from shoal.formats.records import as_dict
from shoal.protocol import limits

_IN_MEMORY = 16 * limits.MB
_ROWS_AT_ONCE = 65_536


def by_folder(
    batches: Iterator[Any], keys: Sequence[str], stem: str
) -> Iterator[tuple[str, Iterator[Any]]]:
    """The start of each part's path once, with its batches, which have lost the keys' columns."""
    places: dict[str, list[int]] = defaultdict(list)
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
        for batch in _enlarged(batches):
            split = _split_records if isinstance(batch, list) else _split_columns
            for values, part in split(batch, keys):
                folder = "".join(f"{name}/" for name in map(folder_name, keys, values))
                places[folder + stem + "".join(map(text_mark, keys, values))].append(spool.tell())
                cloudpickle.dump(part, spool)
        for start, offsets in places.items():
            yield start, _load(spool, offsets)


def _load(spool: IO[bytes], offsets: list[int]) -> Iterator[Any]:
    for offset in offsets:
        spool.seek(offset)
        yield pickle.load(spool)


def _enlarged(batches: Iterator[Any]) -> Iterator[Any]:
    """Larger Arrow batches, so that each of many folders gets more than a few rows at a time."""
    pending: list[pa.RecordBatch] = []
    rows = size = 0
    batch: Any
    for batch in chain(batches, [[]]):
        is_list: bool = isinstance(batch, list)
        is_full = rows >= _ROWS_AT_ONCE or size >= _IN_MEMORY
        if pending and (is_list or is_full or batch.schema != pending[0].schema):
            yield pa.concat_batches(pending)
            pending, rows, size = [], 0, 0
        if is_list:
            yield batch
        elif len(batch):
            pending.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes


def _split_records(records: list[Any], keys: Sequence[str]) -> Iterator[tuple[Any, list[Any]]]:
    groups: dict[str, tuple[list[Any], list[Any]]] = {}
    for record in records:
        rest = dict(as_dict(record))
        if not rest.keys() >= set(keys):
            raise OutputError(f"the record {repr(record)[:200]} lacks a key of partition_by={keys}")
        values = [rest.pop(key) for key in keys]
        groups.setdefault(repr(values), (values, []))[1].append(rest)
    return iter(groups.values())


def _split_columns(batch: pa.RecordBatch, keys: Sequence[str]) -> Iterator[tuple[Any, Any]]:
    present = [key for key in keys if key in batch.schema.names]
    columns = {str(at): batch.column(key) for at, key in enumerate(present)}
    numbered = pa.table({**columns, "row": np.arange(len(batch))})
    groups = numbered.group_by(list(columns), use_threads=False).aggregate([("row", "list")])
    rest = batch.drop_columns(present)
    if not present:
        yield [None] * len(keys), rest
        return
    for at, rows in enumerate(groups["row_list"]):
        found = {key: groups[str(index)][at].as_py() for index, key in enumerate(present)}
        yield [found.get(key) for key in keys], rest.take(rows.values)
