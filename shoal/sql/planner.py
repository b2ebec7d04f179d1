"""From a query's steps to fragments. It runs a stage early when its size decides what follows."""

from __future__ import annotations

from dataclasses import replace

from shoal.sql import aggregates, logical, scans, sorting, subqueries, unions
from shoal.sql.explaining import Work
from shoal.sql.expressions import Expr, all_of
from shoal.sql.joins import Joins
from shoal.sql.logical import Node
from shoal.sql.relations import Mover, Relation

# Guesses, which only choose what to measure first.
_KEPT_BY_EQUALITY = 0.1
_KEPT_BY_OTHERS = 0.4
_UNNESTED = 8


class Planner:
    def __init__(self, mover: Mover) -> None:
        self.mover, self.joins = mover, Joins(mover)
        self._shared: dict[Node, Relation] = {}

    def plan(self, node: Node) -> Relation:
        mover = self.mover
        match node:
            case logical.Scan():
                return scans.scan(mover, node, [])
            case logical.Filter(children=[logical.Scan() as table]):
                return self._filter(node, scans.scan(mover, table, node.conditions))
            case logical.Reuse():
                return self._reuse(node)
            case logical.Subquery() | logical.Lateral():
                return subqueries.dependent(self.joins, self.plan, node)
        children = [self.plan(child) for child in node.children]
        match node:
            case logical.Filter():
                return self._filter(node, *children)
            case logical.Window():
                return self._window(node, *children)
            case logical.Project():
                return self._project(node, *children)
            case logical.Aggregate():
                return aggregates.aggregate(mover, node, *children)
            case logical.Join(kind="INNER"):
                return self.joins.inner(node, children)
            case logical.Join():
                return self.joins.join(node, *children)
            case logical.SetOperation():
                return unions.set_operation(mover, node, children)
            case logical.Order():
                return sorting.order(mover, node, *children)
        assert isinstance(node, logical.Verbatim)
        return self._verbatim(node, children)

    def _filter(self, node: logical.Filter, child: Relation) -> Relation:
        kept = child.then(node.sql(child.sql), node.columns, "filter", all_of(node.conditions))
        rows = child.rows
        for condition in node.conditions:
            rows *= _KEPT_BY_EQUALITY if condition.sides else _KEPT_BY_OTHERS
        return replace(kept, rows=rows, repeatable=_repeats(child, node.conditions))

    def _project(self, node: logical.Project, child: Relation) -> Relation:
        expressions = list(node.defined.values())
        projected = child.then(node.sql(child.sql), node.columns)
        if any(each.expands for each in expressions):
            work = projected.work.then("unnest")
            return replace(projected, rows=child.rows * _UNNESTED, work=work)
        keys = tuple(
            replace(
                key, texts=key.texts.union(n for n, e in node.defined.items() if e.sql in key.texts)
            )
            for key in child.keys
        )
        return replace(projected, keys=keys, repeatable=_repeats(child, expressions))

    def _window(self, node: logical.Window, child: Relation) -> Relation:
        if not node.defined:
            return child.then(node.sql(child.sql), node.columns)
        calls = ", ".join(call.sql for call in node.defined.values())
        if node.keys:
            child = self.mover.grouped(child, node.keys)
        else:
            child = self.mover.gathered(child, "a window has no PARTITION BY", unsplit=True)
        return child.then(node.sql(child.sql), node.columns, "window", calls)

    def _reuse(self, node: logical.Reuse) -> Relation:
        if node.shared not in self._shared:
            self._shared[node.shared] = self.mover.stored(self.plan(node.shared))
        shared = self._shared[node.shared]
        return replace(shared.then(node.sql(shared.sql), node.columns), keys=(), repeatable=True)

    def _verbatim(self, node: logical.Verbatim, children: list[Relation]) -> Relation:
        # A scan is read where it is needed: storing a copy first would not make it any smaller.
        inputs = [
            child.whole() if isinstance(table, logical.Scan) else self.mover.gathered(child)
            for table, child in zip(node.children, children, strict=True)
        ]
        work = Work().noting(node.reason) if node.reason else Work()
        rows = max((each.rows for each in inputs), default=1)
        relation = Relation("", [], {}, None, rows, work).beside(*inputs)
        sql = node.sql(*(each.sql for each in inputs))
        return relation.then(sql, node.columns, "query" if node.reason else "generate rows")


def _repeats(child: Relation, expressions: list[Expr]) -> bool:
    return child.repeatable and not any(each.volatile for each in expressions)
