"""One schema for batches whose columns differ."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa


def conform(
    batch: pa.RecordBatch, schema: pa.Schema, constants: dict[str, Any] | None = None
) -> pa.RecordBatch:
    """The batch with exactly these columns. One that it lacks is constant, or else null."""
    if batch.schema.equals(schema):
        return batch
    if not schema.names:
        return batch.select([])
    present = set(batch.schema.names)
    arrays = [
        _cast(batch.column(column.name), column)
        if column.name in present
        else pa.repeat(pa.scalar((constants or {}).get(column.name), column.type), len(batch))
        for column in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _cast(array: pa.Array, column: pa.Field) -> pa.Array:
    if pa.types.is_integer(array.type) and pa.types.is_decimal(column.type):
        # Arrow wants room for any whole number here, but between decimals it looks at the values.
        array = array.cast(pa.decimal128(20, 0))
    try:
        return array.cast(column.type)
    except pa.ArrowException as error:
        raise type(error)(f"column {column.name!r} is of type {column.type}: {error}") from None


def unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, in the order first seen, with a type that holds all of its values."""
    given = [pa.schema([]), *schemas]
    merged = pa.unify_schemas(given, promote_options="permissive")
    for column in (column for schema in given for column in schema):
        if _turns_text_to_bytes(column.type, merged.field(column.name).type):
            raise pa.ArrowTypeError(f"Field {column.name} has both text and bytes")
    return pa.schema(pa.field(column.name, column.type) for column in merged)


def _turns_text_to_bytes(own: pa.DataType, merged: pa.DataType) -> bool:
    if own == merged or not own.num_fields:
        return own != merged and "string" in str(own) and "binary" in str(merged)
    parts = enumerate(map(own.field, range(own.num_fields)))
    by_name = pa.types.is_struct(own)
    return any(
        _turns_text_to_bytes(part.type, merged.field(part.name if by_name else at).type)
        for at, part in parts
    )
