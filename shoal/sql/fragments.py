"""What runs on the nodes: one piece of SQL over Arrow batches, and the shuffle of its rows."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
import xxhash
from duckdb._sources import ArrowScanSource

from shoal.formats.schemas import conform
from shoal.protocol import limits
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, rows
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import by_target
from shoal.sql import duck

_COUNT_SPILLS = """SET enable_profiling = no_output;
SET tracked_metrics = ['system.total_bytes_spilled']"""
_NOTHING = pa.schema({"__nothing": pa.null()})


@dataclass(frozen=True)
class Input:
    """A table of a fragment. Each task reads its own partition of it, or all of a `whole` one."""

    operator: Operator
    # The columns to read, by the operator's names.
    schema: pa.Schema
    rows: int
    whole: bool = False

    def partitions(self, partition: int) -> Iterable[int]:
        return range(self.operator.partitions) if self.whole else [partition]

    def batches(self, attempt: Attempt, partition: int) -> Iterator[pa.RecordBatch]:
        for part in self.partitions(partition):
            for batch in self.operator.batches(attempt, part):
                if not self.schema.names:
                    yield pa.RecordBatch.from_arrays([pa.nulls(len(batch))], schema=_NOTHING)
                elif isinstance(batch, pa.RecordBatch):
                    yield conform(batch, self.schema)
                else:
                    yield pa.RecordBatch.from_pylist(rows(batch), self.schema)


class _Feed(ArrowScanSource):
    """A stream that DuckDB may open more than once, and whose size it can ask."""

    def __init__(self, given: Input, read: Callable[[], Iterator[pa.RecordBatch]]) -> None:
        super().__init__(self)
        self._schema = given.schema if given.schema.names else _NOTHING
        self._rows = given.rows if given.whole else given.rows // given.operator.partitions
        self._read = read
        # Arrow keeps only the text of an error, and the engine needs its kind.
        self.error: BaseException | None = None

    def rows(self) -> int:
        return self._rows + 1

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._read()
        except GeneratorExit:
            raise
        except BaseException as error:
            self.error = error
            raise


class Fragment(Operator):
    def __init__(
        self,
        id: int,
        name: str,
        sql: str,
        inputs: dict[str, Input],
        setting: duck.Setting,
        *,
        partitions: int,
        size: int,
        batch_rows: int,
    ) -> None:
        parents = tuple(given.operator for given in inputs.values())
        super().__init__(name, parents, partitions, size=size)
        self.id, self.sql, self.inputs, self.setting = id, sql, inputs, setting
        self.batch_rows = batch_rows

    def sources(self, partition: int) -> Iterable[tuple[Operator, int]]:
        inputs = self.inputs.values()
        return [(each.operator, part) for each in inputs for part in each.partitions(partition)]

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        feeds = {
            name: _Feed(given, lambda given=given: given.batches(attempt, partition))  # type: ignore[misc]
            for name, given in self.inputs.items()
        }
        with self._connect(attempt, partition) as connection:
            try:
                for name, feed in feeds.items():
                    connection.register(name, feed)
                relation = self.setting.relation(connection, self.sql)
                with relation.to_arrow_reader(self.batch_rows) as reader:
                    yield from map(_settled, filter(len, reader))
                profile = msgspec.json.decode(connection.get_profiling_information())
                attempt.metrics.bytes_spilled += profile.get("system", {}).get(
                    "total_bytes_spilled", 0
                )
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                for feed in feeds.values():
                    if feed.error:
                        raise feed.error from feed.error.__cause__
                if "Out of Memory Error" in str(error):
                    raise MemoryError(str(error).partition("\n")[0]) from None
                raise QueryError(str(error).partition("\n\nLINE")[0]) from None

    def _connect(self, attempt: Attempt, partition: int) -> duck.Cursor:
        job = attempt.fetcher.scratch / attempt.client.briefing.job
        job.mkdir(parents=True, exist_ok=True)
        connection = duck.cursor(str(job / f"sql-{os.getpid()}"))
        memory = max(attempt.memory.budget, limits.SQL_LEAST_MEMORY)
        seed = xxhash.xxh32_intdigest(repr((attempt.scopes.seed, self.id, partition)).encode())
        connection.execute(f"SET memory_limit = '{memory}B'")
        connection.execute(f"SELECT setseed({seed / 2**32})").fetchall()
        self.setting.apply(connection)
        return connection.execute(_COUNT_SPILLS)


class QueryError(Exception):
    """DuckDB could not compute a value, such as a cast of text that is not a number."""


def _settled(batch: pa.RecordBatch) -> pa.RecordBatch:
    """DuckDB leaves stray bytes under NULLs, which would change a rerun's checksum."""
    for index, column in enumerate(batch.columns):
        if column.null_count or column.type.num_fields:
            copied = column.take(np.arange(len(column)))
            batch = batch.set_column(index, batch.field(index), copied)
    return batch


@dataclass(frozen=True)
class ByLastColumn:
    """Each row goes to the partition that its last column names, without that column."""

    partitions: int

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        for batch in batches:
            assert isinstance(batch, pa.RecordBatch)
            last = batch.num_columns - 1
            order, spans = by_target(batch.column(last).to_numpy())
            kept = batch.remove_column(last)
            for partition, start, end in spans:
                yield partition, kept.take(order[start:end])


class Result(Operator):
    """A query's rows under the names that it gave them.

    Sums of whole numbers are 128-bit, which Arrow holds as decimals. They become 64-bit, or
    Python's own integers in a batch where one is too large for that.
    """

    def __init__(self, parent: Operator, schema: pa.Schema) -> None:
        super().__init__("", (parent,), parent.partitions)
        self.schema = schema

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for batch in self.parents[0].batches(attempt, partition):
            assert isinstance(batch, pa.RecordBatch)
            named = batch.rename_columns(self.schema.names)
            try:
                yield conform(named, self.schema)
            except pa.ArrowInvalid:
                wide = [each.name for each in self.schema if each.type == pa.int64()]
                yield [
                    row | {name: int(row[name]) for name in wide if row[name] is not None}
                    for row in named.to_pylist()
                ]
