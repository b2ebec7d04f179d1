"""Subqueries and lateral joins.

A subquery keeps its text, so DuckDB decides what it means. The planner only makes sure that each
row's task holds every row that the subquery could read for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from shoal.sql import logical, syntax
from shoal.sql.expressions import Expr, is_nested
from shoal.sql.joins import Joins, Pair
from shoal.sql.logical import Node
from shoal.sql.relations import Relation


def _tables(node: Node, conditions: list[Expr]) -> Iterator[tuple[Node, list[Expr]]]:
    """The largest parts that depend on no outer row, each with the filter that is right on it."""
    if not node.free():
        yield node, conditions
    else:
        for child in node.children:
            yield from _tables(child, node.conditions if isinstance(node, logical.Filter) else [])


def _text(node: Node, tables: dict[Node, Relation]) -> str:
    if node in tables:
        return tables[node].sql
    return node.sql(*(_text(child, tables) for child in node.children))


def dependent(
    joins: Joins, plan: Callable[[Node], Relation], node: logical.Subquery | logical.Lateral
) -> Relation:
    mover, inner = joins.mover, node.children[1]
    outer = plan(node.children[0])
    verb = "subquery" if isinstance(node, logical.Subquery) else "lateral join"
    if isinstance(node, logical.Subquery) and not inner.free():
        outer, rows, how = _independent(joins, node, outer, plan(inner))
        return outer.beside(rows).then(node.sql(outer.sql, rows.sql), node.columns, verb, how)
    filters = dict(_tables(inner, []))
    tables, how = {table: plan(table) for table in filters}, ""
    pairs = {table: joins.pairs(filters[table], outer, tables[table]) for table in tables}
    # Only one table can decide how the outer rows are divided.
    for rank, table in enumerate(sorted(tables, key=lambda each: -mover.size(tables[each]))):
        outer, rows = joins.reduced(outer, tables[table], pairs[table])
        outer, tables[table], way = joins.together(outer, rows, [] if rank else pairs[table])
        how = how or way
    sql = node.sql(outer.sql, _text(inner, tables))
    return outer.beside(*tables.values()).then(sql, node.columns, verb, how)


def _independent(
    joins: Joins, node: logical.Subquery, outer: Relation, rows: Relation
) -> tuple[Relation, Relation, str]:
    mover = joins.mover
    if outer.local and rows.local:
        return outer, rows, "in one task"
    if node.operand is None:
        # Two rows are enough to show that there are too many.
        first = rows.then(f"SELECT * FROM ({rows.sql}) LIMIT 2", rows.columns)
        return outer, mover.broadcast(replace(first, rows=1)), "by broadcast of its value"
    pairs: list[Pair] = []
    value = node.selected[0]
    if node.kind == "=" and len(node.selected) == 1 and not is_nested(mover.columns.types[value]):
        equal = Expr(syntax.expression(f"{node.operand.sql} = {value}"))
        pairs = joins.pairs([equal], outer, rows)
    outer, rows, how = joins.together(outer, rows, pairs)
    if not rows.local:
        # `IN` is NULL rather than false if any row is NULL, or if its own value is NULL and there
        # is any row. So every task also gets one row of each other task: a NULL if there is one.
        rows = mover.repeatable(rows)
        sql = f"SELECT * FROM ({rows.sql}) ORDER BY {value} NULLS FIRST LIMIT 1"
        witnesses = mover.broadcast(replace(rows.then(sql, rows.columns, "find NULL"), rows=1))
        both = (
            f"(SELECT {value} FROM ({rows.sql})) UNION ALL (SELECT {value} FROM ({witnesses.sql}))"
        )
        rows = rows.beside(witnesses).then(both, [value])
    return outer, rows, how
