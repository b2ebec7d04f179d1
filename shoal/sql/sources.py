"""A dataset as a table: its columns, its size, and a way to read only part of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.dataset.table_reading import as_table
from shoal.dataset.table_writing import tabulate
from shoal.errors import OutputError, UsageError
from shoal.formats.tables import Condition
from shoal.runtime.operator import Operator
from shoal.runtime.sources import ReadCache
from shoal.runtime.table_scan import ReadTable
from shoal.sql import duck
from shoal.sql.expressions import width_of


@dataclass(frozen=True)
class Source:
    name: str
    schema: pa.Schema
    # None for another query's result, until that is planned.
    operator: Operator | None = None
    counted: int | None = None

    @classmethod
    def of(cls, session: Session, name: str, operator: Operator) -> Source:
        """Records that do not say their columns are computed now, once, and kept on the nodes."""
        if table := as_table(session, operator):
            return cls(name, table.schema, table, table.rows)
        try:
            operator, schema = tabulate(session, operator)
        except OutputError as error:
            raise UsageError(f"{name} cannot be a table: {error}") from None
        counted = None
        if isinstance(operator, ReadCache) and isinstance(operator.stage, Stage):
            counted, operator.size = measure(session, operator.stage)
        return cls(name, schema, operator, counted)

    def with_column(self, name: str) -> Source:
        return replace(self, schema=self.schema.append(pa.field(name, pa.null())))

    def empty(self) -> pa.Table:
        return (self.schema if self.schema.names else pa.schema({"": pa.null()})).empty_table()

    @cached_property
    def types(self) -> dict[str, str]:
        """By DuckDB's names, which tell apart those that differ only in letter case."""
        with duck.cursor() as connection:
            relation = connection.from_arrow(self.empty())
            found = dict(zip(relation.columns, map(str, relation.types), strict=True))
        return found if self.schema.names else {}

    @cached_property
    def own_names(self) -> dict[str, str]:
        return dict(zip(self.types, self.schema.names, strict=True))

    @cached_property
    def rows(self) -> int:
        assert self.operator
        if self.counted is not None:
            return self.counted
        return self.operator.size // max(1, sum(map(width_of, self.types.values())) // 2)

    def width(self, name: str) -> float:
        """Text takes what is left of a row's bytes, if that is more than usual."""
        assert self.operator
        usual = width_of(self.types[name])
        texts = [kind for kind in self.types.values() if width_of(kind) > 16]
        left = self.operator.size / max(1, self.rows) - 8 * (len(self.types) - len(texts))
        return max(usual, left / len(texts)) if usual > 16 else usual

    def scan(
        self, names: Sequence[str], conditions: Sequence[Condition], partitions: int | None
    ) -> tuple[Operator, pa.Schema]:
        """At least these columns, of at least the rows that meet the conditions."""
        operator, own = self.operator, [self.own_names[name] for name in names]
        assert operator
        if isinstance(operator, ReadTable) and set(own) <= set(operator.schema.names):
            hints = [(self.own_names[name], sign, value) for name, sign, value in conditions]
            operator = operator.select(own).skipping(hints)
            operator = operator.divided(partitions) if partitions else operator
        return operator, pa.schema(map(self.schema.field, own))


def measure(session: Session, stage: Stage) -> tuple[int, int]:
    """Run a stage that writes to its nodes, if it has not run. Gives its rows and bytes."""
    metrics = [result.metrics for result in session.run(stage, "measure", advisory=True)]
    return sum(each.records_out for each in metrics), sum(each.bytes_out for each in metrics)
