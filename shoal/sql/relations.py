"""Rows on their way through a split query, and the ways in which they move between tasks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.formats.splits import partition_count
from shoal.protocol import limits
from shoal.runtime.endings import WriteShuffle
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import Partitioner, Whole
from shoal.runtime.sources import ReadCache, ReadShuffle
from shoal.sql.explaining import Report, Work, amount
from shoal.sql.expressions import Columns, hashed_as, select_list, typed
from shoal.sql.fragments import ByLastColumn, Fragment, Input
from shoal.sql.sources import measure

_BATCH_ROWS = 1 << 17
_MOST_PARTITIONS = (1 << 16) - 1


@dataclass(frozen=True)
class Key:
    """One value that decided a row's partition. `texts` are the expressions that all equal it."""

    texts: frozenset[str]
    type: str

    def is_of(self, text: str, kind: str) -> bool:
        return text in self.texts and kind == self.type


@dataclass(frozen=True)
class Relation:
    """The SQL that each of some tasks runs over its inputs to get its share of the rows."""

    sql: str
    columns: list[str]
    inputs: dict[str, Input]
    # None where it reads all its inputs whole, so that any one task can compute all of it.
    partitions: int | None
    rows: float
    work: Work = field(default_factory=Work)
    keys: tuple[Key, ...] = ()
    # The stage whose output it is, as it is.
    stage: Stage | None = None
    # Its bytes, if they and `rows` are known rather than guessed.
    size: int | None = None
    # Whether computing it again is cheap, and sure to give the same rows.
    repeatable: bool = False

    @property
    def local(self) -> bool:
        return self.partitions is None

    def then(self, sql: str, columns: Sequence[str], verb: str = "", detail: str = "") -> Relation:
        """A further step in the same tasks."""
        work = self.work.then(verb, detail)
        return Relation(
            sql, list(columns), self.inputs, self.partitions, self.rows, work, self.keys
        )

    def beside(self, *others: Relation) -> Relation:
        """With the others' inputs too. They must be local, or be divided just as this is."""
        inputs, work, partitions = dict(self.inputs), self.work, self.partitions
        for other in others:
            assert other.local or partitions in (None, other.partitions)
            inputs |= other.inputs
            work, partitions = work.beside(other.work), partitions or other.partitions
        return replace(self, inputs=inputs, work=work, partitions=partitions)

    def whole(self) -> Relation:
        """A scan, read from end to end by one task."""
        inputs = {name: replace(given, whole=True) for name, given in self.inputs.items()}
        return replace(self, inputs=inputs, partitions=None, keys=())

    def divided_by(self, keys: Sequence[tuple[str, str]], count: int) -> bool:
        if (self.partitions, len(self.keys)) != (count, len(keys)):
            return False
        return all(own.is_of(*key) for own, key in zip(self.keys, keys, strict=True))

    def grouped_by(self, columns: Sequence[str]) -> bool:
        """Whether rows that agree on these columns are in one task."""
        return self.local or (
            bool(self.keys) and all(key.texts & set(columns) for key in self.keys)
        )


class Mover:
    """Ends one fragment and starts the next. With `dry`, nothing runs, and sizes stay guesses."""

    def __init__(self, session: Session, columns: Columns, *, dry: bool) -> None:
        self.session, self.columns, self.dry = session, columns, dry
        options = session.client.briefing.options
        self.forced = options.sql_partitions
        self.broadcast_limit = options.sql_broadcast
        self.report = Report(columns.readable)
        self._names = itertools.count(1)

    def size(self, relation: Relation) -> float:
        if relation.size is not None:
            return relation.size
        return relation.rows * self.columns.width(relation.columns)

    def is_small(self, size: float) -> bool:
        """Whether one task would be done before several had started."""
        return not self.forced and size <= limits.SQL_ONE_TASK

    def may_broadcast(self, relation: Relation) -> bool:
        return self.size(relation) < self.broadcast_limit

    def partitions_for(self, *relations: Relation) -> int:
        size, slots = int(sum(map(self.size, relations))), self.session.parallelism
        wanted = self.forced or max(slots, partition_count(size, slots, limits.SQL_PARTITION))
        return min(wanted, _MOST_PARTITIONS)

    def reading(self, given: Input, columns: Sequence[str], work: Work) -> Relation:
        name = f"__input{next(self._names)}"
        casts = {column: typed(column, self.columns.types[column]) for column in columns}
        table = f"{name} __t({', '.join(columns)})" if columns else name
        partitions = None if given.whole else given.operator.partitions
        sql = f"SELECT {select_list(columns, casts)} FROM {table}"
        return Relation(sql, list(columns), {name: given}, partitions, given.rows, work)

    def fragment(self, relation: Relation, sql: str | None = None, spread: int = 1) -> Fragment:
        width = self.columns.width(relation.columns)
        rows = min(_BATCH_ROWS * max(1, spread // 16), int(limits.SQL_BATCH // width) + 1)
        return Fragment(
            self.session.new_operator(),
            relation.work.name,
            sql or relation.sql,
            relation.inputs,
            self.columns.setting,
            partitions=relation.partitions or 1,
            size=min(int(self.size(relation)), 1 << 60),
            batch_rows=rows,
        )

    def _written(self, relation: Relation, sql: str, by: Partitioner, ending: str) -> Relation:
        fragment = self.fragment(relation, sql, by.partitions)
        stage = Stage(fragment, WriteShuffle(by), "")
        operator: Operator = ReadCache(stage, fragment)
        if isinstance(by, ByLastColumn):
            operator = ReadShuffle(stage, by.partitions, fragment.size, hashed=False)
        operator.name = ""
        whole = relation.local and isinstance(by, Whole)
        rows = min(int(relation.rows), 1 << 60)
        given = Input(operator, self.columns.schema(relation.columns), rows, whole)
        work = self.report.add(stage, relation.work, ending)
        read = self.reading(given, relation.columns, work)
        return replace(read, rows=relation.rows, stage=stage, size=relation.size, repeatable=True)

    def stored(self, relation: Relation) -> Relation:
        """The same partitions, computed once and kept on their nodes."""
        if relation.stage:
            return relation
        sql = f"SELECT {self.columns.moving(relation.columns)} FROM ({relation.sql})"
        return replace(self._written(relation, sql, Whole(), "keep"), keys=relation.keys)

    def repeatable(self, relation: Relation) -> Relation:
        return relation if relation.repeatable else self.stored(relation)

    def measured(self, relation: Relation) -> Relation:
        """With its real size, unless that is known or too small to matter."""
        if relation.size is not None or (relation.local and relation.repeatable):
            return relation
        relation = self.stored(relation)
        assert relation.stage
        if self.dry:
            return replace(relation, size=int(self.size(relation)))
        rows, size = measure(self.session, relation.stage)
        self.report.measured(relation.stage, rows, size)
        inputs = {name: replace(given, rows=rows) for name, given in relation.inputs.items()}
        return replace(relation, rows=rows, size=size, inputs=inputs)

    def gathered(self, relation: Relation, reason: str = "", *, unsplit: bool = False) -> Relation:
        """All of it in one task, in partition order. `unsplit` is for work that is not small."""
        if relation.local:
            return relation
        relation = self.stored(relation)
        (given,) = relation.inputs.values()
        operator = given.operator
        if isinstance(operator, ReadCache):
            # It fetches with one request to each node, where a cache makes one for each task.
            operator = ReadShuffle(operator.stage, 1, operator.size, hashed=False)
        work = relation.work
        if reason:
            work = work.noting(f"{'cannot be split' if unsplit else 'one task'}: {reason}")
        whole = replace(given, operator=operator, whole=True)
        read = self.reading(whole, relation.columns, work)
        return replace(read, stage=relation.stage, size=relation.size, repeatable=True)

    def settled(self, relation: Relation) -> Relation:
        """In one task, if it turns out to be small."""
        if relation.local or self.forced:
            return relation
        relation = self.measured(relation)
        if self.is_small(size := self.size(relation)):
            return self.gathered(relation, f"its input is only {amount(size)}")
        return relation

    def broadcast(self, relation: Relation) -> Relation:
        """All of it in every task that reads it."""
        return self.repeatable(self.gathered(relation))

    def routed(self, relation: Relation, target: str, partitions: int, ending: str) -> Relation:
        """Each row in the partition that the expression `target` gives."""
        listed = f"{self.columns.moving(relation.columns)}, CAST({target} AS USMALLINT)"
        sql = f"SELECT {listed} FROM ({relation.sql})"
        return self._written(relation, sql, ByLastColumn(partitions), ending)

    def shuffled(self, relation: Relation, keys: Sequence[tuple[str, str]], count: int) -> Relation:
        """Divided by the hash of these expressions, each cast to its type."""
        divided = tuple(Key(frozenset([text]), kind) for text, kind in keys)
        if relation.divided_by(keys, count):
            return relation
        values = (
            text if kind == '"NULL"' else f"TRY_CAST({text} AS {kind})" for text, kind in keys
        )
        # Hashed twice, because DuckDB's own tables use the bits of the first hash.
        target = f"hash(hash({', '.join(values)})) % {count}::UBIGINT"
        ending = f"shuffle by {', '.join(text for text, _ in keys)}"
        return replace(self.routed(relation, target, count, ending), keys=divided)

    def grouped(self, relation: Relation, columns: Sequence[str]) -> Relation:
        """With the rows that agree on these columns in one task."""
        if relation.grouped_by(columns):
            return relation
        keys = [(column, hashed_as(self.columns.types[column])) for column in columns]
        return self.shuffled(relation, keys, self.partitions_for(relation))
