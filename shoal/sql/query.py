"""`sc.sql`: check a query now, and plan it when its rows are first needed."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from shoal.dataset import Dataset, reading
from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.dataset.steps import Step
from shoal.dataset.table_reading import TableStep
from shoal.errors import UsageError
from shoal.runtime.endings import WriteShuffle
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import Whole
from shoal.sql import catalog, duck, files, logical, named, pushdown, syntax
from shoal.sql.binder import Binder
from shoal.sql.explaining import amount
from shoal.sql.expressions import Columns
from shoal.sql.fragments import Result
from shoal.sql.logical import Node
from shoal.sql.planner import Planner
from shoal.sql.relations import Mover
from shoal.sql.scopes import Bound, Outer
from shoal.sql.sources import Source, measure
from shoal.sql.statement import Statement
from shoal.sql.syntax import UnsplittableError

Params = Mapping[str, Any] | Sequence[Any] | None

_READS_CLOCK = re.compile(r"\b(now|today|ago|\w*current_\w+|local\w+|transaction_\w+)\b", re.I)


class QueryStep(TableStep):
    def __init__(self, query: Query, parents: Sequence[Step]) -> None:
        super().__init__(query.build, lambda: query.schema, *parents)
        self.schema, self.types = query.schema, query.types
        self.lines = query.lines


def sql(
    readers: files.Readers, text: str, params: Params, datasets: Mapping[str, Any]
) -> Dataset[dict[str, Any]]:
    session, statement = readers._session, Statement.of(text)
    setting = _setting(session, statement, params)
    tables = catalog.find_tables(readers, statement, datasets, setting)
    steps = {name: table.dataset._step for name, table in tables.items()}
    earlier = {name: step for name, step in steps.items() if isinstance(step, QueryStep)}
    if not all(step.built or name in earlier for name, step in steps.items()):
        catalog.check_names(statement, tables, setting)
    sources = {}
    for name, table in tables.items():
        if name in earlier:
            sources[name] = Source(table.label, earlier[name].schema)
        else:
            sources[name] = Source.of(session, table.label, table.dataset._plan())
        if table.stored:
            named.note_columns(session, table.stored, sources[name])
    described = catalog.describe(statement, sources, setting)
    types = [str(kind) for kind in described.types]
    schema = pa.schema(
        (column.name, pa.int64() if kind == "HUGEINT" else column.type)
        for column, kind in zip(described.to_arrow_table().schema, types, strict=True)
    )
    query = Query(session, statement.text, setting, sources, list(earlier), types, schema, [])
    if not statement.explain:
        return Dataset(session, QueryStep(query, list(earlier.values())))
    operators = (tables[name].dataset._plan() for name in earlier)
    result = query.build(*operators, dry=not statement.analyze)
    if statement.analyze:
        rows, size = measure(session, Stage(result, WriteShuffle(Whole()), ""))
        query.lines.append(f"  measured {rows:,} rows, {amount(size)}")
    return reading.parallelize(session, [{"plan": line} for line in query.lines], 1)


def _setting(session: Session, statement: Statement, params: Params) -> duck.Setting:
    if isinstance(params, str | bytes) or not isinstance(params, Mapping | Sequence | None):
        raise UsageError("params is a dict for $name in the query, or a list for ? and $1")
    listed = params.items() if isinstance(params, Mapping) else enumerate(params or (), 1)
    values = {str(name).lower(): value for name, value in listed}
    marks = [part for part in syntax.walk(statement.tree()) if part.get("class") == "PARAMETER"]
    for mark in sorted(marks, key=lambda part: part["query_location"]):
        if mark["identifier"].lower() not in values:
            message = f"no value was given for the parameter ${mark['identifier']}"
            raise statement.error(message, mark["query_location"])
    used = {mark["identifier"].lower() for mark in marks}
    if not isinstance(params, Mapping) and len(values) > len(used):
        raise UsageError(f"the query has {len(used)} parameters, but {len(values)} were given")
    now = None
    if _READS_CLOCK.search(statement.text):
        now = session.recorded("the time", lambda: time.time_ns() // 1000)
    timezone = session.client.briefing.options.timezone
    return duck.Setting(timezone, {name: values[name] for name in sorted(used)}, now)


@dataclass
class Query:
    session: Session
    text: str
    setting: duck.Setting
    sources: dict[str, Source]
    # The sources that are other queries' results.
    earlier: list[str]
    types: list[str]
    schema: pa.Schema
    # The plan in words, once there is one.
    lines: list[str]

    def build(self, *operators: Operator, dry: bool = False) -> Operator:
        sources = dict(self.sources)
        for name, operator in zip(self.earlier, operators, strict=True):
            sources[name] = replace(sources[name], operator=operator)
        with self.setting.apply(duck.cursor()) as connection:
            mover = Mover(self.session, Columns(connection, self.setting), dry=dry)
            bound = self._bind(Binder.over(mover.columns, sources), mover, sources)
            outputs = [output.column for output in bound.outputs]
            relation = Planner(mover).plan(pushdown.optimise(bound.node, frozenset(outputs)))
            given = map(_checked, outputs, self.types)
            listed = ", ".join(f"{value} AS __{at}" for at, value in enumerate(given))
            last = mover.fragment(relation, f"SELECT {listed} FROM ({relation.sql})")
        mover.report.finish(last.partitions, relation.work, "give the result")
        self.lines[:] = mover.report.lines()
        return Result(last, self.schema)

    def _bind(self, binder: Binder, mover: Mover, sources: dict[str, Source]) -> Bound:
        tree = syntax.bare(syntax.parse(self.text))
        size = sum(source.operator.size for source in sources.values() if source.operator)
        if mover.is_small(size):
            note = f"one task: its tables are only {amount(size)}, too small to be worth splitting"
            return binder.verbatim(tree, self.text, note)
        try:
            return self._split(binder, tree)
        except RecursionError:
            return binder.verbatim(tree, self.text, UnsplittableError("it is nested too deep").note)
        except UnsplittableError as error:
            return binder.verbatim(tree, self.text, error.note)

    def _split(self, binder: Binder, tree: syntax.Tree) -> Bound:
        """The query as steps, if DuckDB finds that they give columns of the query's own types."""
        columns = binder.columns
        if re.search(r"\bcollate\b", self.text, re.IGNORECASE):
            raise UnsplittableError("a collation decides which texts are equal")
        if re.search(r"(?i)\b__(c\d+|input\d+|\d+|[qt]|row|key|from|nothing)\b", self.text):
            raise UnsplittableError("it has a name like the planner's own")
        syntax.check_printable(tree)
        bound = binder.query(tree, Outer())
        columns.check_movable()
        listed = ", ".join(output.column for output in bound.outputs)
        found = columns.bind(f"SELECT {listed} FROM ({_over_nothing(columns, bound.node)})").types
        if list(map(str, found)) != self.types:
            raise UnsplittableError("its parts have other types than the whole")
        return bound


def _checked(column: str, kind: str) -> str:
    """Arrow holds an interval's hours as nanoseconds, and DuckDB lets those overflow."""
    if "INTERVAL" not in kind:
        return column
    # Inside a list or struct, the value's text shows every interval, however deep.
    found = rf"regexp_extract_all(CAST({column} AS VARCHAR), '(\d+):\d\d:\d\d', 1)"
    hours = f"abs(hour({column}))" if kind == "INTERVAL" else f"list_max({found}::DOUBLE[])"
    refusal = "error('an interval has over 292 years in hours; cast it to text, or use epoch')"
    return f"CASE WHEN {hours} > 2562046 THEN {refusal} ELSE {column} END"


def _over_nothing(columns: Columns, node: Node) -> str:
    if isinstance(node, logical.Scan):
        return columns.stub(node.columns)
    children = [node.shared] if isinstance(node, logical.Reuse) else node.children
    return node.sql(*(_over_nothing(columns, child) for child in children))
