"""Turn a dataset into Arrow batches that all fit one schema, for formats that have columns."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa

from shoal.dataset import steps
from shoal.dataset.session import Session
from shoal.errors import OutputError, UsageError
from shoal.formats.columns import to_batch
from shoal.formats.schemas import conform, unify
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, rows
from shoal.runtime.narrow import MapStream
from shoal.runtime.operator import Operator


def tabulate(
    session: Session,
    operator: Operator,
    columns: Sequence[str] | pa.Schema | None = None,
    *,
    as_text: bool = False,
) -> tuple[Operator, pa.Schema]:
    """Every column of every record. With `as_text`, a column may hold values of any types.

    An operator with a `schema` is believed. Otherwise the batches are kept on the nodes while
    their schemas are gathered, so that user code runs only once.
    """
    if isinstance(columns, str):
        raise UsageError(f"columns= is a list of names, such as [{columns!r}]")
    if columns is None and (known := getattr(operator, "schema", None)) is not None:
        return operator, known
    given = columns if isinstance(columns, pa.Schema) else None
    names = None if columns is None else list(getattr(columns, "names", columns))
    convert = session.capture(partial(_to_arrow, names, given, as_text))
    operator = MapStream(session.new_operator(), "", operator, convert)
    if given is not None:
        return operator, given
    if as_text and names is not None:
        return operator, _as_text(names)
    operator = steps.materialised(operator, "")
    schemas = session.summarise(operator, _schemas, "find columns")
    if as_text:
        return operator, _as_text([name for schema in schemas for name in schema.names])
    try:
        return operator, unify([pa.schema((name, pa.null()) for name in names or ()), *schemas])
    except pa.ArrowException as error:
        raise OutputError(f"a column's values do not all fit one type: {error}") from None


def without(schema: pa.Schema, keys: Sequence[str]) -> pa.Schema:
    """The columns that remain when these become folders."""
    if keys and schema.names:
        if unknown := [key for key in keys if key not in schema.names]:
            raise UsageError(f"partition_by names {unknown[0]!r}; the columns are {schema.names}")
        if len(keys) == len(schema):
            raise UsageError("partition_by names every column, which leaves none for the files")
    return pa.schema(column for column in schema if column.name not in keys)


def _as_text(names: Sequence[str]) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in dict.fromkeys(names))


def _to_arrow(
    names: list[str] | None,
    schema: pa.Schema | None,
    as_text: bool,
    attempt: Attempt,
    partition: int,
    batches: Iterator[Batch],
) -> Iterator[Batch]:
    for batch in filter(len, batches):
        if isinstance(batch, list | Pairs):
            batch = to_batch(rows(batch), names, or_text=as_text)
        elif names is not None:
            batch = batch.select([name for name in names if name in batch.schema.names])
        try:
            yield batch if schema is None else conform(batch, schema)
        except pa.ArrowException as error:
            raise OutputError(f"the records do not fit the schema: {error}") from None


def _schemas(
    attempt: Attempt, partition: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[Batch]:
    yield list(dict.fromkeys(batch.schema.remove_metadata() for batch in batches))
