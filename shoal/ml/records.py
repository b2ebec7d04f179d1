"""The forms of record that models take, and results put back in the same form."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from shoal.graph.arrays import Array, objects, slices
from shoal.graph.ids import as_ids
from shoal.graph.refusals import located, refuse
from shoal.ml.vectors import Matrix, as_matrix, as_vectors, is_sparse, is_vector
from shoal.runtime.batches import Batch, Pairs, rows

# What a model needs beside each vector.
Beside = Literal["number", "class", "id"]
# Where a record has its vector: at this index or key, or (None) as the whole of it.
Place = int | str | None

_FORMS = {0: "a (features, label) pair", 1: "an (id, vector) pair"}
# Blocks of this many numbers stay in the processor's cache while a model works on them.
_CELLS = 1 << 17


@dataclass
class Block:
    features: Matrix
    # The label or id of each row.
    beside: Array
    # Its first row's place in the whole table.
    first: int = 0

    def __len__(self) -> int:
        return int(self.features.shape[0])

    def record(self, row: int) -> Any:
        """Roughly the record that a row came from."""
        (vector,) = as_vectors(self.features[row : row + 1])
        shown = vector if is_sparse(self.features) else vector.tolist()
        return (shown, self.beside.item(row)) if len(self.beside) else shown


def place_of_vector(record: Any) -> Place:
    if isinstance(record, dict):
        return "features"
    if isinstance(record, tuple | list) and len(record) == 2:
        return next((place for place in (1, 0) if is_vector(record[place])), None)
    return None


def picked(records: list[Any], place: Place) -> list[Any]:
    if place is None:
        return records
    for record in records:
        if isinstance(place, str):
            if not (isinstance(record, dict) and place in record):
                refuse(record, f"expected a dict with the key {place!r}")
        elif not (isinstance(record, tuple | list) and len(record) == 2):
            refuse(record, f"expected {_FORMS[place]}")
    return [record[place] for record in records]


def put_back(records: list[Any], place: Place, results: list[Any], key: str) -> Batch:
    """Each result where its record had the vector; in a dict, under `key`."""
    if place is None:
        return results
    if isinstance(place, str):
        return [{**record, key: result} for record, result in zip(records, results, strict=True)]
    others = [record[1 - place] for record in records]
    return Pairs(others, results) if place else Pairs(results, others)


def features_of(records: list[Any], place: Place, width: int | None = None) -> Matrix:
    """`width` is how many features a fitted model takes."""
    vectors = picked(records, place)
    if place is None and isinstance(vectors[0], numbers.Real | Decimal):
        vectors = [[number] for number in vectors]
    try:
        matrix = as_matrix(vectors)
        if width in (None, matrix.shape[1]):
            return matrix
    except (ValueError, TypeError):
        pass
    same_width(zip(map(_width_of, records, vectors), records, strict=True), width)
    raise AssertionError("vectors that are each sound make a matrix")


def _width_of(record: Any, vector: Any) -> int:
    try:
        return int(as_matrix([vector]).shape[1])
    except (ValueError, TypeError) as error:
        refuse(record, error)


def same_width(found: Iterable[tuple[int, Any]], width: int | None) -> int | None:
    """Of `(width, record)` pairs, refuse any that differs from the model's width or the first."""
    others = "the records before it have" if width is None else "the model takes"
    for own, record in found:
        if own != (width := width or own):
            refuse(record, f"it has {own} features, but {others} {width}")
    return width


def read_blocks(beside: Beside | None, batches: Iterator[Batch]) -> Iterator[Block]:
    for batch in filter(len, batches):
        with located(batch):
            block = _from_arrow(beside, batch) or _from_records(beside, rows(batch))
        if is_sparse(block.features):
            yield block
            continue
        for span in slices(len(block), np.clip(_CELLS // block.features.shape[1], 64, 8192)):
            yield Block(block.features[span], block.beside[span])


def _from_records(beside: Beside | None, records: list[Any]) -> Block:
    if beside is None:
        return Block(features_of(records, place_of_vector(records[0])), np.empty(0))
    places: tuple[Place, Place] = (1, 0) if beside == "id" else (0, 1)
    if isinstance(records[0], dict):
        places = "features", "id" if beside == "id" else "label"
    elif isinstance(places[0], int) and place_of_vector(records[0]) is None:
        refuse(records[0], f"expected {_FORMS[places[0]]}")
    features, others = features_of(records, places[0]), picked(records, places[1])
    return Block(features, as_ids(others) if beside == "id" else _labels(beside, records, others))


def _labels(beside: Beside, records: list[Any], labels: list[Any]) -> Array:
    kinds = set(map(type, labels))
    numeric = numbers.Real | Decimal | np.bool_
    if all(issubclass(kind, numeric) for kind in kinds):
        floats = np.array(labels, float)
        for row in np.flatnonzero(~np.isfinite(floats)):
            refuse(records[row], f"its label is {labels[row]}")
        is_float = any(issubclass(kind, float | np.floating) for kind in kinds)
        return floats if beside == "number" or is_float else as_ids(labels)
    for record, label in zip(records, labels, strict=True):
        if beside == "number" and not isinstance(label, numeric):
            refuse(record, "its label is not a number")
        if not isinstance(label, str | numeric) or label != label:
            refuse(record, "its label is neither text nor a number")
    return objects(labels)


def _from_arrow(beside: Beside | None, batch: Batch) -> Block | None:
    """Straight from the columns, if they are sound. Otherwise the records show what is wrong."""
    if isinstance(batch, list | Pairs):
        return None
    import pyarrow as pa

    names = ["features", *([] if beside is None else ["id" if beside == "id" else "label"])]
    if not set(names) <= set(batch.schema.names):
        return None
    lists, *others = map(batch.column, names)
    if not isinstance(lists, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return None
    words = [
        c for c in others if str(c.type) in ("string", "large_string", "bool") and not c.null_count
    ]
    columns = [lists.flatten(), *([] if words and beside != "number" else others)]
    if lists.null_count or not all(
        pa.types.is_floating(column.type) or pa.types.is_signed_integer(column.type)
        for column in columns
    ):
        return None
    # Nulls become NaN.
    cells, *rest = arrays = [column.to_numpy(zero_copy_only=False) for column in columns]
    lengths = lists.value_lengths().to_numpy()
    if not 0 < lengths.min() == lengths.max() or not all(np.isfinite(a).all() for a in arrays):
        return None
    features = cells.astype(float, copy=False).reshape(len(batch), -1)
    rest = rest or [objects(column.to_pylist()) for column in words]
    return Block(features, rest[0] if rest else np.empty(0))
