"""The clauses of one `SELECT` after its `FROM`, as steps."""

from collections.abc import Callable
from typing import Any

from shoal.sql import logical, syntax
from shoal.sql.blocks import Block, has_subquery
from shoal.sql.expressions import Expr
from shoal.sql.scopes import Bound, Named
from shoal.sql.syntax import Tree, UnsplittableError

_MOST_ROWS = 1 << 61


def bind_select(block: Block, select: Tree) -> Bound:
    if select["sample"]:
        raise UnsplittableError("it takes a sample")
    written = select["select_list"]
    for item in written:
        if alias := item["alias"].lower():
            block.aliases[alias] = None if alias in block.aliases else item
    block.filter(select["where_clause"] and block.resolve(select["where_clause"]))
    listed = [pair for item in written for pair in _items(block, item)]
    names, items = [name for name, _ in listed], [tree for _, tree in listed]
    modifiers = Modifiers(block, select["modifiers"], names, items)
    groups = _groups(block, select, names, items)
    block.grouped = {key["column_names"][0] for key in groups if syntax.is_column(key)}
    having = select["having"] and block.resolve(select["having"])
    block.grouped = None
    qualify = select["qualify"] and block.resolve(select["qualify"])
    later = [having, qualify, *items, *modifiers.extra]
    if having or select["group_sets"] or groups or any(map(_has_aggregate, filter(None, later))):
        later = _aggregate(block, groups, select["group_sets"], later)
    block.filter(later[0])
    qualify, *results = _windows(block, later[1:])
    block.filter(qualify)
    return modifiers.apply(block.project(results))


def _items(block: Block, item: Tree) -> list[tuple[str | None, Tree]]:
    if item["class"] != "STAR":
        name = item["alias"] or None
        if item["class"] == "COLUMN_REF":
            name = name or item["column_names"][-1]
        return [(name, block.item(item))]
    if item["columns"] or item["qualified_exclude_list"] or item["rename_list"] or item["alias"]:
        raise UnsplittableError("it picks or renames columns by pattern")
    table = item["relation_name"]
    columns = block.scope.table(table) if table else block.scope.star
    if columns is None or (table and not set(columns) <= set(block.scope.star)):
        raise UnsplittableError(f"{table}.* is not plainly a table's columns")
    replaced = {each["key"]: each["value"] for each in item["replace_list"]}
    for name in [*item["exclude_list"], *replaced]:
        if sum(each.has(name) for each in columns) != 1:
            raise UnsplittableError(f"{name} is not plainly one column")
    listed = []
    for each in columns:
        if not any(map(each.has, item["exclude_list"])):
            new = [block.resolve(tree) for name, tree in replaced.items() if each.has(name)]
            listed.append(
                (each.name, new[0] | {"alias": ""} if new else syntax.column(each.column))
            )
    return listed


def _position(tree: Tree) -> int | None:
    if tree["class"] == "CONSTANT" and tree["literal"]["kind"] == "INTEGER":
        return int(tree["literal"]["text"]) - 1
    return None


def _named(tree: Tree, names: list[str | None], items: list[Tree]) -> int | None:
    """The item of the select list that a lone name means."""
    if tree["class"] != "COLUMN_REF" or len(tree["column_names"]) > 1:
        return None
    wanted = tree["column_names"][0].lower()
    found = [index for index, name in enumerate(names) if name and name.lower() == wanted]
    if any(items[index] != items[found[0]] for index in found):
        raise UnsplittableError(f"several columns are named {wanted}")
    return found[0] if found else None


def _groups(block: Block, select: Tree, names: list[str | None], items: list[Tree]) -> list[Tree]:
    if select["aggregate_handling"] == "FORCE_AGGREGATES":
        groups = [item for item in items if not _has_aggregate(item) and syntax.columns_in(item)]
        others = [item for item in items if not _has_aggregate(item) and item not in groups]
        if block.outer.scopes or any(has_subquery(o) or Expr(o).volatile for o in others):
            raise UnsplittableError("it is not plain what GROUP BY ALL groups by")
        if not groups and not any(map(_has_aggregate, items)):
            raise UnsplittableError("GROUP BY ALL has nothing to group by")
        return groups
    groups = []
    for tree in select["group_expressions"]:
        index = _position(tree)
        if tree["class"] == "COLUMN_REF" and not block.scope.find(tree["column_names"]):
            index = None if block.outer.find(tree["column_names"]) else _named(tree, names, items)
        groups.append(block.resolve(tree) if index is None else items[index])
    return groups


def _has_aggregate(tree: Tree) -> bool:
    return any("class" in part and syntax.is_aggregate(part) for part in syntax.walk(tree))


def _replacing(trees: list[Any], replace: Callable[[Tree], str | None]) -> list[Any]:
    """The trees with a column in place of each outermost part for which `replace` gives one."""

    def visit(tree: Tree) -> Tree:
        if column := replace(tree | {"alias": ""}):
            return syntax.column(column) | {"alias": tree["alias"]}
        return syntax.with_operands(tree, visit)

    return [tree and visit(tree) for tree in trees]


def _over_columns(block: Block, calls: list[Tree]) -> dict[str, Expr]:
    """Define a column for each call, whose operands are computed first unless constant."""
    operands: list[Tree] = []

    def note(operand: Tree) -> Tree:
        varies = syntax.columns_in(operand) or has_subquery(operand) or Expr(operand).volatile
        if varies and operand | {"alias": ""} not in operands:
            operands.append(operand | {"alias": ""})
        return operand

    def replace(operand: Tree) -> Tree:
        if (plain := operand | {"alias": ""}) in operands:
            return syntax.column(columns[operands.index(plain)]) | {"alias": operand["alias"]}
        return operand

    for call in calls:
        syntax.with_operands(call, note)
    columns = block.project(operands)
    simple = [Expr(syntax.with_operands(call, replace)) for call in calls]
    return {block.columns.define([call])[0]: call for call in simple}


def _aggregate(block: Block, groups: list[Tree], sets: list[list[int]], later: list[Any]) -> Any:
    distinct = [tree for index, tree in enumerate(groups) if tree not in groups[:index]]
    keys = block.project(distinct)
    several = len(sets) > 1
    if several and (distinct != groups or not all(map(syntax.columns_in, groups))):
        raise UnsplittableError("its grouping sets repeat a key, or have a constant one")
    if any(Expr(tree).expands for tree in groups):
        raise UnsplittableError("it groups by unnest")
    found: list[Tree] = []

    def key_of(tree: Tree) -> str | None:
        # A literal is left alone, because it takes its type from where it stands.
        literal = tree["class"] in ("CONSTANT", "PARAMETER")
        return keys[distinct.index(tree)] if tree in distinct and not literal else None

    def note(tree: Tree) -> str | None:
        if syntax.is_aggregate(tree) and tree not in found:
            found.append(tree)
        return "noted" if syntax.is_aggregate(tree) else None

    _replacing(later, note)
    own = set(block.node.columns)
    if any((used := syntax.columns_in(call)) and not used & own for call in found):
        raise UnsplittableError("an aggregate belongs to an enclosing query")
    if block.outer.scopes and any(map(has_subquery, found)):
        raise UnsplittableError("an aggregate may belong to an enclosing query")
    calls = _over_columns(block, [call for call in found if call["class"] == "FUNCTION"])
    names = iter(list(calls))
    outputs = []
    for call in found:
        if call["class"] == "FUNCTION":
            outputs.append(next(names))
        else:
            outputs.append(block.columns.new("grouping", "BIGINT"))
            calls[outputs[-1]] = Expr(_replacing([call], key_of)[0])
    grouping = [[keys[index] for index in each] for each in sets] if several else None
    keys_once = list(dict.fromkeys(keys))
    block.node = logical.Aggregate([block.node], [*keys_once, *calls], keys_once, calls, grouping)
    return _replacing(later, lambda t: outputs[found.index(t)] if t in found else key_of(t))


def _windows(block: Block, trees: list[Any]) -> list[Any]:
    found: list[Tree] = []
    for part in syntax.walk(trees):
        if part.get("class") == "WINDOW" and part | {"alias": ""} not in found:
            found.append(part | {"alias": ""})
    if not found:
        return trees
    if any(Expr(call).expands for call in found):
        raise UnsplittableError("a window function uses unnest")
    calls = _over_columns(block, found)
    by_keys: dict[tuple[str, ...], dict[str, Expr]] = {}
    for name, call in calls.items():
        keys = {key["column_names"][0] for key in call.tree["partitions"] if syntax.is_column(key)}
        by_keys.setdefault(tuple(sorted(keys)), {})[name] = call
    # Those with no keys come first, while the rows are in the order that they were read in.
    for together in sorted(by_keys, key=len):
        _add_window(block, list(together), by_keys[together])
    names = list(calls)
    return _replacing(trees, lambda tree: names[found.index(tree)] if tree in found else None)


def _add_window(block: Block, keys: list[str], calls: dict[str, Expr]) -> None:
    block.node = logical.Window([block.node], [*block.node.columns, *calls], calls, keys)


class Modifiers:
    """`DISTINCT`, `ORDER BY` and `LIMIT`. `extra` has what they need beyond the select list."""

    def __init__(
        self, block: Block, written: list[Tree], names: list[str | None], items: list[Tree]
    ) -> None:
        self._block, self._names, self._items = block, names, items
        self.extra: list[Tree] = []
        self._distinct: list[int] | None = None
        self._orders: list[tuple[int, str]] = []
        self._limit: int | None = None
        self._offset = 0
        kinds = [modifier["type"].removesuffix("_MODIFIER") for modifier in written]
        if kinds != [kind for kind in ("DISTINCT", "ORDER", "LIMIT") if kind in kinds]:
            raise UnsplittableError("it has an unusual ORDER BY or LIMIT")
        for kind, modifier in zip(kinds, written, strict=True):
            if kind == "DISTINCT":
                self._distinct = [self._index(tree) for tree in modifier["distinct_on_targets"]]
            elif kind == "ORDER":
                self._orders = [key for order in modifier["orders"] for key in self._keys(order)]
            elif modifier["limit_type"] != "ROW_COUNT":
                raise UnsplittableError("its LIMIT is a percentage")
            else:
                self._limit = self._count(modifier["limit"])
                self._offset = self._count(modifier["offset"]) or 0

    def _index(self, tree: Tree) -> int:
        index = _position(tree)
        index = _named(tree, self._names, self._items) if index is None else index
        if index is not None:
            return index
        resolved = self._block.resolve(tree)
        if resolved not in [*self._items, *self.extra]:
            self.extra.append(resolved)
        return [*self._items, *self.extra].index(resolved)

    def _keys(self, order: Tree) -> list[tuple[int, str]]:
        direction = "DESC" if order["type"] == "DESCENDING" else "ASC"
        direction += " NULLS FIRST" if "FIRST" in order["null_order"] else " NULLS LAST"
        tree = order["expression"]
        if tree["class"] == "STAR" and tree == syntax.expression("COLUMNS(*)"):
            return [(index, direction) for index in range(len(self._items))]
        return [(self._index(tree), direction)]

    def _count(self, tree: Tree | None) -> int | None:
        if tree is None:
            return None
        if has_subquery(tree) or Expr(tree).volatile:
            raise UnsplittableError("its LIMIT or OFFSET is not a constant")
        count: int | None = self._block.columns.value_of(f"CAST({Expr(tree).sql} AS BIGINT)")
        if count is not None and not 0 <= count < _MOST_ROWS:
            raise UnsplittableError("its LIMIT or OFFSET is out of range")
        return count

    def apply(self, columns: list[str]) -> Bound:
        block = self._block
        keys = [(columns[index], direction) for index, direction in self._orders]
        if self._distinct:
            self._first_of_each([columns[index] for index in self._distinct], keys)
        elif self._distinct is not None:
            if self.extra:
                raise UnsplittableError("with DISTINCT, it orders by what it does not select")
            once = list(dict.fromkeys(columns))
            block.node = logical.Aggregate([block.node], once, list(once), {})
        if keys or self._limit is not None or self._offset:
            node = block.node
            block.node = logical.Order([node], list(node.columns), keys, self._limit, self._offset)
        return Bound(block.node, list(map(Named, self._names, columns)))

    def _first_of_each(self, groups: list[str], keys: list[tuple[str, str]]) -> None:
        block = self._block
        order = " ORDER BY " + ", ".join(map(" ".join, keys)) if keys else ""
        number = syntax.expression(f"row_number() OVER (PARTITION BY {', '.join(groups)}{order})")
        column = block.columns.new("row_number", "BIGINT")
        _add_window(block, list(dict.fromkeys(groups)), {column: Expr(number)})
        block.filter(syntax.expression(f"{column} = 1"))
