"""Records that link two ids, such as edges or ratings, as chunks of arrays."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import itemgetter
from typing import Any

import numpy as np

from shoal.dataset.pieces import Source
from shoal.graph.arrays import Array, joined
from shoal.graph.ids import as_ids, distinct, order_key
from shoal.graph.refusals import located, refuse
from shoal.runtime.batches import Batch, Pairs, rows

CHUNK = 1 << 18


@dataclass(frozen=True)
class Shape:
    """What the records are: the names of their fields, and how they are read."""

    fields: tuple[str, str, str]
    # 1 where both ends are ids of one kind, as in a graph; 2 for users and items.
    spaces: int
    # Whether the third field must be there, and be finite.
    strict: bool = False


@dataclass
class Links:
    """Ends are positions in `names`: the first array for sources, and the last for targets."""

    names: list[Array]
    sources: Array
    targets: Array
    weights: Array | None
    # A dict with no weight but some other number, which may have been meant as one.
    unclear: dict[Any, Any] | None = None

    def record(self, index: int | np.integer) -> tuple[Any, ...]:
        assert self.weights is not None
        source, target = self.sources[index], self.targets[index]
        return self.names[0].item(source), self.names[-1].item(target), float(self.weights[index])


Columns = tuple[Array, Array, Array | None]


def read_links(shape: Shape, partition: int, source: Source) -> Iterator[Links]:
    pending: list[Columns] = []
    count, unclear = 0, None
    for batch in filter(len, source.batches()):
        with located(batch):
            pending.append(_columns(shape, batch))
        count, unclear = count + len(batch), unclear or _unclear(shape, batch)
        if count >= CHUNK:
            yield _chunk(shape, pending, unclear)
            pending, count = [], 0
    if pending:
        yield _chunk(shape, pending, unclear)


def _unclear(shape: Shape, batch: Batch) -> dict[Any, Any] | None:
    first = None if isinstance(batch, Pairs) else rows(batch[:1])[0]
    if not isinstance(first, dict) or shape.fields[2] in first:
        return None
    others = (value for name, value in first.items() if name not in shape.fields)
    return first if any(isinstance(value, numbers.Real | Decimal) for value in others) else None


def read_ids(partition: int, source: Source) -> Iterator[Links]:
    """Ids that need have no link."""
    nothing = np.empty(0, np.int32)
    for listed in map(rows, source.batches()):
        try:
            yield Links([distinct(as_ids(listed))[0]], nothing, nothing, None)
        except TypeError:
            _check_ids(listed, [listed])
            raise


def all_weights(ends: Array, weights: Array | None) -> Array:
    return np.ones(len(ends)) if weights is None else weights


def _chunk(shape: Shape, pending: list[Columns], unclear: dict[Any, Any] | None) -> Links:
    sources, targets = joined(c[0] for c in pending), joined(c[1] for c in pending)
    weights = None
    if any(columns[2] is not None for columns in pending):
        weights = joined(all_weights(columns[0], columns[2]) for columns in pending)
    try:
        spaces = [joined([sources, targets])] if shape.spaces == 1 else [sources, targets]
        names, places = zip(*map(distinct, spaces), strict=True)
    except TypeError:
        ends = [sources.tolist(), targets.tolist()]
        _check_ids(list(zip(*ends, strict=True)), ends)
        raise
    sources, targets = places[0][: len(sources)], places[-1][-len(targets) :]
    return Links(list(names), sources, targets, weights, unclear)


def _check_ids(records: list[Any], columns: list[list[Any]]) -> None:
    for record, *ids in zip(records, *columns, strict=True):
        try:
            hash(tuple(ids))
            order_key(tuple(ids))
        except TypeError as error:
            refuse(record, error)


def _columns(shape: Shape, batch: Batch) -> Columns:
    columns = _whole_columns(shape, batch) or _checked_columns(shape, rows(batch))
    weights = None
    if len(columns) == 3:
        numeric = isinstance(columns[2], np.ndarray) and columns[2].dtype.kind in "iuf"
        if not (numeric or set(map(type, columns[2])) <= {int, float}):
            columns = _checked_columns(shape, rows(batch))
        weights = np.asarray(columns[2], float)
        for index in np.flatnonzero(~np.isfinite(weights) if shape.strict else np.isnan(weights)):
            refuse(rows(batch)[index], f"its {shape.fields[2]} is {weights[index]}")
    return as_ids(columns[0]), as_ids(columns[1]), weights


def _whole_columns(shape: Shape, batch: Batch) -> list[Any] | None:
    """Without a look at each record, if they are plainly all alike."""
    widths = ({3},) if shape.strict else ({2}, {3})
    if isinstance(batch, Pairs):
        return None if shape.strict else [batch.keys, batch.values]
    if isinstance(batch, list):
        if set(map(type, batch)) <= {tuple, list} and set(map(len, batch)) in widths:
            return [list(map(itemgetter(index), batch)) for index in range(len(batch[0]))]
        return None
    present = [name for name in shape.fields if name in batch.schema.names]
    if {len(present)} not in widths or tuple(present[:2]) != shape.fields[:2]:
        return None
    return [
        column.to_numpy() if str(column.type) in _NUMBERS and not column.null_count
        else column.to_pylist()
        for column in map(batch.column, present)
    ]  # fmt: skip


_NUMBERS = {"int32", "int64", "float", "double"}


def _checked_columns(shape: Shape, records: list[Any]) -> list[Any]:
    checked = []
    for record in records:
        fields = record
        if isinstance(record, dict) and all(name in record for name in shape.fields[:2]):
            fields = [record[name] for name in shape.fields if name in record]
        listlike = isinstance(fields, Sequence | np.ndarray) and not isinstance(fields, str | bytes)
        if not listlike or not 2 + shape.strict <= len(fields) <= 3:
            form = "({}, {}, {})" if shape.strict else "({}, {}[, {}])"
            refuse(record, f"expected {form.format(*shape.fields)}, or a dict with those keys")
        weight = fields[2] if len(fields) == 3 else 1.0
        if not isinstance(weight, numbers.Real | Decimal):
            refuse(record, f"its {shape.fields[2]} is not a number")
        checked.append((fields[0], fields[1], float(weight)))
    return list(zip(*checked, strict=True))
