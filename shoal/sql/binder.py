"""From a query's syntax tree to its steps: `WITH`, `FROM`, and set operations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from shoal.sql import duck, logical, mentions, syntax
from shoal.sql.blocks import Block, has_subquery
from shoal.sql.expressions import Columns, Expr, typed
from shoal.sql.logical import Node
from shoal.sql.scopes import Bound, Named, Outer, Scope
from shoal.sql.selects import Modifiers, bind_select
from shoal.sql.sources import Source
from shoal.sql.syntax import Tree, UnsplittableError

_JOINS = {"INNER": "INNER", "LEFT": "LEFT", "RIGHT": "LEFT", "FULL": "FULL", "OUTER": "FULL"}
_JOINS |= {"SEMI": "SEMI", "ANTI": "ANTI"}
_RECURSIVE = UnsplittableError("it is recursive")


@dataclass(frozen=True)
class Binder:
    columns: Columns
    # For each name in lower case, what gives a fresh use of that table.
    tables: Mapping[str, Callable[[], Bound]]

    @classmethod
    def over(cls, columns: Columns, sources: Mapping[str, Source]) -> Binder:
        scans = {name: functools.partial(_scan, columns, s) for name, s in sources.items()}
        return cls(columns, scans)

    def query(self, tree: Tree, outer: Outer) -> Bound:
        try:
            bound = self._with(tree, outer)._body(tree, outer)
            if not bound.node.free() <= outer.columns():
                raise UnsplittableError("it uses a column that it does not plainly group by")
            return bound
        except UnsplittableError as error:
            return self._unsplit(tree, error)

    def _unsplit(self, tree: Tree, error: UnsplittableError) -> Bound:
        """Leave this query to DuckDB, but still split the `WITH` queries and the subquery in its
        `FROM`. If it depends on an enclosing query, that one is left to DuckDB instead."""
        binder = self
        if not any(part.get("type") == "RECURSIVE_CTE_NODE" for part in syntax.walk(tree)):
            binder = self._with(tree, Outer())
            tree = tree | {"cte_map": {"map": []}}
        table = tree.get("from_table")
        if table and table["type"] == "SUBQUERY" and "__from" not in binder.tables:
            inner = binder.query(table["subquery"]["node"], Outer())
            binder = replace(binder, tables={**binder.tables, "__from": lambda: inner})
            named = syntax.parse("FROM __from")["from_table"]
            kept = {key: table[key] for key in ("alias", "sample", "column_name_alias")}
            tree = tree | {"from_table": named | kept}
        try:
            return binder.verbatim(tree, syntax.query_text(tree), error.note)
        except UnsplittableError:
            raise error from None

    def verbatim(self, tree: Tree, text: str, reason: str) -> Bound:
        """The text as it is, over those columns of its tables that it may use."""
        used = mentions.column_names(tree)
        children, tables = [], []
        for name in mentions.table_names(tree):
            if name not in self.tables:
                raise UnsplittableError(f"{name} is not plainly a table")
            bound = self.tables[name]()
            offered = bound.as_table([])
            if any(each.name is None for each in offered):
                raise UnsplittableError(f"a column of {name} has no alias")
            kept = [each for each in offered if used is None or str(each.name).lower() in used]
            children.append(bound.node)
            names = {duck.quoted(str(each.name)): each.column for each in kept}
            tables.append((duck.quoted(name), names))
        stubs = [self.columns.stub(names.values()) for _, names in tables]
        prefix = logical.Verbatim([], [], text, [], tables).with_tables(*stubs)
        described = self.columns.bind(f"{prefix} SELECT * FROM ({text}\n)")
        outputs = list(map(self.columns.new, described.columns, map(str, described.types)))
        node = logical.Verbatim(children, list(outputs), text, outputs, tables, reason)
        return Bound(node, list(map(Named, described.columns, outputs)))

    def _with(self, tree: Tree, outer: Outer) -> Binder:
        binder = self
        for entry in tree["cte_map"]["map"]:
            name, body = entry["key"].lower(), entry["value"]["query_node"]
            if body["type"] == "RECURSIVE_CTE_NODE":
                body = syntax.parse("WITH a AS (SELECT 1) FROM a")
                body["cte_map"]["map"], body["from_table"]["table_name"] = [entry], entry["key"]
                body["from_table"]["qualified_name"] = {"path": [entry["key"]]}
                bound = binder.verbatim(body, syntax.query_text(body), _RECURSIVE.note)
            else:
                bound = binder.query(body, outer)
                if bound.node.free():
                    raise UnsplittableError(f"{name} depends on an enclosing query")
                bound = Bound(bound.node, bound.as_table(entry["value"]["aliases"]))
            use = functools.partial(_reuse, self.columns, bound)
            binder = replace(binder, tables={**binder.tables, name: use})
        return binder

    def _block(self, node: Node, scope: Scope, outer: Outer) -> Block:
        return Block(self.columns, node, scope, outer, self.query, {})

    def _body(self, tree: Tree, outer: Outer) -> Bound:
        if tree["type"] == "SELECT_NODE":
            return bind_select(self._block(*self._from(tree["from_table"], outer), outer), tree)
        if tree["type"] != "SET_OPERATION_NODE":
            raise UnsplittableError("it is not a plain SELECT")
        bound = self._set_operation(tree, [self.query(child, outer) for child in tree["children"]])
        names = [output.name for output in bound.outputs]
        columns = [output.column for output in bound.outputs]
        block = self._block(bound.node, Scope(), Outer())
        modifiers = Modifiers(block, tree["modifiers"], names, list(map(syntax.column, columns)))
        if modifiers.extra:
            raise UnsplittableError("a set operation is ordered by an expression")
        return modifiers.apply(columns)

    def _set_operation(self, tree: Tree, branches: list[Bound]) -> Bound:
        kind = tree["setop_type"]
        if kind == "UNION_BY_NAME":
            kind, branches = "UNION", self._by_name(branches)
        if kind != "UNION" and len(branches) != 2:
            raise UnsplittableError(f"{kind} has more than two sides")
        rows = [[output.column for output in branch.outputs] for branch in branches]
        stubs = [f"SELECT {', '.join(row)} FROM ({self.columns.stub(set(row))})" for row in rows]
        kinds = [str(kind) for kind in self.columns.bind(" UNION ALL ".join(stubs)).types]
        labels = [self.columns.labels[column] for column in rows[0]]
        outputs = list(map(self.columns.new, labels, kinds))
        children, names = [], []
        for branch, row in zip(branches, rows, strict=True):
            block = self._block(branch.node, Scope(), Outer())
            casts = [
                column if self.columns.types[column] == kind else typed(column, kind)
                for column, kind in zip(row, kinds, strict=True)
            ]
            cast = block.project([syntax.expression(text) for text in casts])
            children.append(block.node)
            names.append(dict(zip(outputs, cast, strict=True)))
        spelled = f"{kind} ALL" if tree["setop_all"] or kind == "UNION" else kind
        node: Node = logical.SetOperation(children, list(outputs), spelled, names)
        if kind == "UNION" and not tree["setop_all"]:
            node = logical.Aggregate([node], list(outputs), list(outputs), {})
        return Bound(node, list(map(Named, (o.name for o in branches[0].outputs), outputs)))

    def _by_name(self, branches: list[Bound]) -> list[Bound]:
        names: dict[str, str] = {}
        for output in (output for branch in branches for output in branch.outputs):
            if output.name is None:
                raise UnsplittableError("UNION BY NAME has a column with no alias")
            names.setdefault(output.name.lower(), output.name)
        aligned = []
        for branch in branches:
            block = self._block(branch.node, Scope(branch.outputs), Outer())
            found = (block.scope.find([name]) for name in names)
            row = block.project([syntax.expression(each[0] if each else "NULL") for each in found])
            aligned.append(Bound(block.node, list(map(Named, names.values(), row))))
        return aligned

    def _from(self, table: Tree, outer: Outer) -> tuple[Node, Scope]:
        kind, alias = table["type"], table["alias"]
        if table["sample"]:
            raise UnsplittableError("it takes a sample")
        if kind == "EMPTY":
            return self._generated("SELECT true", frozenset()).node, Scope()
        if kind == "JOIN" and not alias:
            return self._join(table, outer)
        if kind == "BASE_TABLE" and mentions.is_plain(table):
            if (use := self.tables.get(table["table_name"].lower())) is None:
                raise UnsplittableError(f"{table['table_name']} is not plainly a table")
            bound, alias = use(), alias or table["table_name"]
        elif kind == "SUBQUERY":
            bound = self.query(table["subquery"]["node"], outer)
        elif kind in ("TABLE_FUNCTION", "EXPRESSION_LIST") and not has_subquery(table):
            block = self._block(logical.Node([], []), Scope(), outer)
            resolved = syntax.with_operands(table, block.resolve)
            text = f"SELECT * FROM {syntax.table_text(resolved)}"
            bound = self._generated(text, syntax.columns_in(resolved))
            alias = alias or syntax.function_name(table.get("function", {}))
            return bound.node, Scope.of(alias, bound.outputs)
        else:
            raise UnsplittableError(f"its FROM has a {kind.lower().replace('_', ' ')}")
        return bound.node, Scope.of(alias, bound.as_table(table["column_name_alias"]))

    def _generated(self, text: str, outer: frozenset[str]) -> Bound:
        """Rows that come from no table."""
        stub = self.columns.stub(outer)
        described = self.columns.bind(f"SELECT __q.* FROM ({stub}), LATERAL ({text}) __q")
        outputs = list(map(self.columns.new, described.columns, map(str, described.types)))
        node = logical.Verbatim([], list(outputs), text, outputs, outer=outer)
        return Bound(node, list(map(Named, described.columns, outputs)))

    def _join(self, table: Tree, outer: Outer) -> tuple[Node, Scope]:
        kind, form = _JOINS.get(table["join_type"]), table["ref_type"]
        if kind is None or form not in ("REGULAR", "CROSS", "NATURAL", "ASOF"):
            raise UnsplittableError(f"it has a {form.lower()} join")
        left, left_scope = self._from(table["left"], outer)
        right, right_scope = self._from(table["right"], outer.within(left_scope))
        scope = Scope(left_scope.star + right_scope.star, left_scope.tables + right_scope.tables)
        using = table["using_columns"]
        if form == "NATURAL":
            if any(each.name is None for each in scope.star):
                raise UnsplittableError("a natural join has a column with no alias")
            using = [each.name for each in left_scope.star if right_scope.find([str(each.name)])]
        pairs = [(_using(left_scope, name), _using(right_scope, name)) for name in using]
        flipped, lateral = table["join_type"] == "RIGHT", right.free() & set(left.columns)
        if form == "ASOF":
            if pairs or lateral or flipped or kind not in ("INNER", "LEFT"):
                raise UnsplittableError("it has an unusual ASOF join")
            kind = f"ASOF {kind}"
        children = [right, left] if flipped else [left, right]
        block = self._block(
            logical.Join(children, left.columns + right.columns, kind, []), scope, outer
        )
        parts = [syntax.expression(f"{one} = {other}") for one, other in pairs]
        parts += syntax.parts_of("AND", table["condition"] and block.resolve(table["condition"]))
        if kind == "INNER":
            if lateral:
                block.node = logical.Lateral(children, block.node.columns, kind, [])
            block.filter(syntax.connected("AND", parts) if parts else None)
        else:
            conditions = list(map(Expr, parts))
            if any(has_subquery(each.tree) or each.volatile for each in conditions):
                raise UnsplittableError("the condition of an outer join has a subquery or chance")
            if lateral and (flipped or kind != "LEFT"):
                raise UnsplittableError("it has an unusual lateral join")
            columns = list(left.columns) if kind in ("SEMI", "ANTI") else block.node.columns
            step = logical.Lateral if lateral else logical.Join
            block.node = step(children, columns, kind, conditions)
        if kind in ("SEMI", "ANTI"):
            return block.node, left_scope
        # A column of USING is listed once, where the left side has it.
        merged = {one: other if flipped else one for one, other in pairs}
        if kind == "FULL":
            either = [syntax.expression(f"coalesce({one}, {other})") for one, other in pairs]
            merged = dict(zip(merged, block.project(either), strict=True))
        star = [_merged(each, merged, using) for each in left_scope.star]
        star += [each for each in right_scope.star if not any(map(each.has, using))]
        return block.node, Scope(star, scope.tables)


def _merged(each: Named, merged: dict[str, str], using: list[str]) -> Named:
    return Named(each.name, merged[each.column]) if any(map(each.has, using)) else each


def _using(scope: Scope, name: str) -> str:
    if (found := scope.find([name])) is None:
        raise UnsplittableError(f"{name} is not plainly a column")
    return found[0]


def _scan(columns: Columns, source: Source) -> Bound:
    names = {columns.new(name, kind): name for name, kind in source.types.items()}
    for column, name in names.items():
        columns.tables[column] = columns.domains[column] = source.rows
        columns.widths[column] = source.width(name)
    node = logical.Scan([], list(names), source, names)
    return Bound(node, [Named(name, column) for column, name in names.items()])


def _reuse(columns: Columns, bound: Bound) -> Bound:
    names = {columns.copy(output.column): output.column for output in bound.outputs}
    node = logical.Reuse([], list(names), bound.node, names)
    return Bound(node, list(map(Named, (output.name for output in bound.outputs), names)))
