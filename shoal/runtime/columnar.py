"""Records as Arrow, for functions and results that want columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, joined, rows

if TYPE_CHECKING:
    import pyarrow as pa


def arrow_batches(batches: Iterator[Batch]) -> Iterator[pa.RecordBatch]:
    for is_python, run in groupby(filter(len, batches), lambda b: isinstance(b, list | Pairs)):
        if is_python:
            yield from map(_from_records, joined(map(rows, run)))
        else:
            yield from run


def _from_records(records: list[Any]) -> pa.RecordBatch:
    import pyarrow as pa

    from shoal.formats.columns import to_array

    dicts = records if set(map(type, records)) == {dict} else list(map(_as_dict, records))
    return pa.RecordBatch.from_struct_array(to_array(dicts))


def _as_dict(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    if isinstance(record, tuple):
        names = getattr(record, "_fields", None) or (f"_{n + 1}" for n in range(len(record)))
        return dict(zip(names, record, strict=True))
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return dataclasses.asdict(record)
    return {"value": record}


def map_batches(f: Callable[[Any], Any], batches: Iterator[Batch]) -> Iterator[Batch]:
    import pyarrow as pa

    for batch in arrow_batches(batches):
        result = f(batch)
        yield from [result] if isinstance(result, pa.RecordBatch) else pa.table(result).to_batches()


def to_arrow(attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    return arrow_batches(batches)
