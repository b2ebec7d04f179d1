"""The expressions of one `SELECT`: their names resolved, and their subqueries made into steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shoal.sql import duck, logical, pushdown, syntax
from shoal.sql.expressions import Columns, Expr, is_nested
from shoal.sql.logical import Node
from shoal.sql.scopes import Bound, Outer, Scope
from shoal.sql.syntax import Tree, UnsplittableError

_PLAIN = {"BETWEEN", "CASE", "CAST", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION"}
_PLAIN |= {"OPERATOR", "PARAMETER", "WINDOW"}
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
# Their results depend on what their arguments are called.
_NAMING = {"alias", "struct_pack", "struct_insert", "struct_update", "union_value"}


@dataclass
class Block:
    """`node` grows by a step as each clause is taken in."""

    columns: Columns
    node: Node
    scope: Scope
    outer: Outer
    bind_query: Callable[[Tree, Outer], Bound]
    # The select list's items by alias, as written. A repeated alias has None.
    aliases: dict[str, Tree | None]

    def __post_init__(self) -> None:
        self._subqueries: list[Bound] = []
        self._expanding: set[str] = set()
        self.grouped: set[str] | None = None

    def resolve(self, tree: Tree, local: frozenset[str] = frozenset()) -> Tree:
        """The expression over the planner's columns. `local` has the names that lambdas bind."""
        kind = tree["class"]
        if kind == "COLUMN_REF":
            return tree if tree["column_names"][0].lower() in local else self._name(tree)
        if kind == "SUBQUERY" and not local:
            outer = self.outer.within(self.scope, frozenset(self.aliases))
            self._subqueries.append(self.bind_query(tree["subquery"]["node"], outer))
            child = tree["child"] and self.resolve(tree["child"])
            return tree | {"subquery": len(self._subqueries) - 1, "child": child}
        if kind == "LAMBDA" and tree["syntax_type"] == "LAMBDA_KEYWORD":
            names = (p["column_names"][0] for p in syntax.walk(tree["lhs"]) if "column_names" in p)
            return tree | {"expr": self.resolve(tree["expr"], local.union(map(str.lower, names)))}
        if kind not in _PLAIN and kind != "LAMBDA":
            raise UnsplittableError(f"it has a {kind.lower().replace('_', ' ')} expression")
        if kind == "FUNCTION":
            _check_call(tree)
        grouped = self.grouped
        if syntax.is_aggregate(tree):
            self.grouped = None
        resolved = syntax.with_operands(tree, lambda operand: self.resolve(operand, local))
        self.grouped = grouped
        return resolved

    def _name(self, tree: Tree) -> Tree:
        path = tree["column_names"]
        name = path[0].lower()
        aliased = name in self.aliases and name not in self._expanding
        found = self.scope.find(path)
        if found and aliased and self.grouped is not None and found[0] not in self.grouped:
            # In HAVING, an alias comes before a column that is not grouped.
            found = None if len(path) == 1 else found
        if found is None and aliased:
            if len(path) > 1 or self.outer.find(path):
                raise UnsplittableError(f"{name} is both an alias and a column")
            return self._alias(name)
        if found := found or self.outer.find(path):
            resolved = syntax.column(found[0])
            if found[1]:
                resolved = syntax.expression(
                    ".".join([f"({found[0]})", *map(duck.quoted, found[1])])
                )
                if syntax.is_column(resolved):
                    raise UnsplittableError(f"{'.'.join(path)} is not plainly a column")
            return resolved | {"alias": tree["alias"]}
        if name in _CLOCK_WORDS and len(path) == 1 and name not in self.outer.aliases:
            return tree
        raise UnsplittableError(f"{'.'.join(path)} is not plainly a column")

    def _alias(self, name: str) -> Tree:
        item = self.aliases[name]
        if item is None:
            raise UnsplittableError(f"several columns are named {name}")
        grouped, self.grouped = self.grouped, None
        resolved = self.item(item)
        self.grouped = grouped
        if Expr(resolved).volatile or Expr(resolved).expands:
            raise UnsplittableError(f"{name} is used twice, and may differ each time")
        return resolved

    def item(self, tree: Tree) -> Tree:
        """Resolve an item of the select list, inside which its own alias means nothing."""
        before = self._expanding
        self._expanding = before | {tree["alias"].lower()}
        resolved = self.resolve(tree | {"alias": ""})
        self._expanding = before
        return resolved

    def lift(self, tree: Tree) -> Tree:
        """Add a step for each subquery in the expression, and use its column instead."""
        tree = syntax.with_operands(tree, self.lift)
        if tree["class"] != "SUBQUERY":
            return tree
        bound = self._take(tree)
        kind, operand = tree["subquery_type"], tree["child"] and Expr(tree["child"])
        selected = [] if kind == "EXISTS" else [output.column for output in bound.outputs]
        if kind == "ANY":
            kind = syntax.SIGNS.get(tree["comparison_type"].removeprefix("COMPARE_"), "")
        if kind not in ("SCALAR", "EXISTS", *syntax.SIGNS.values()):
            raise UnsplittableError("it has an unusual kind of subquery")
        result = self.columns.types[selected[0]] if kind == "SCALAR" else "BOOLEAN"
        output = self.columns.new("(subquery)", result)
        columns = [*self.node.columns, output]
        self.node = logical.Subquery(
            [self.node, bound.node], columns, output, kind, operand, selected
        )
        return syntax.column(output) | {"alias": tree["alias"]}

    def _take(self, tree: Tree) -> Bound:
        bound = self._subqueries[tree["subquery"]]
        if any(bound.node is node for node in self.node.walk()):
            raise UnsplittableError("a subquery is used twice")
        return bound

    def filter(self, condition: Tree | None) -> None:
        """Keep the rows that meet a resolved condition."""
        parts = syntax.parts_of("AND", condition)
        hard = [part for part in parts if has_subquery(part)]
        easy = [Expr(part) for part in parts if not has_subquery(part)]
        self.node = logical.filtered(self.node, easy)
        for part in hard:
            if not self._as_join(part):
                lifted = Expr(self.lift(part))
                self.node = logical.filtered(self.node, [lifted])

    def _as_join(self, condition: Tree) -> bool:
        """Make a join of `IN`, `EXISTS` or `NOT EXISTS`, where they mean just that."""
        negated = condition["type"] == "OPERATOR_NOT"
        tree = condition["children"][0] if negated else condition
        if tree["class"] != "SUBQUERY" or (tree["child"] and has_subquery(tree["child"])):
            return False
        bound = self._take(tree)
        right = bound.node
        if tree["subquery_type"] == "EXISTS":
            while type(right) is logical.Project and not any(
                expression.expands for expression in right.defined.values()
            ):
                right = right.children[0]
            if not isinstance(right, logical.Filter):
                return False
            conditions, right = right.conditions, right.children[0]
            conditions = [part for each in conditions for part in pushdown.factored(each)]
            if not logical.filtered(right, conditions).free():
                return False
        elif tree["comparison_type"] == "COMPARE_EQUAL" and not negated and len(bound.outputs) == 1:
            column = bound.outputs[0].column
            if is_nested(self.columns.types[column]):
                return False
            equal = {"class": "COMPARISON", "type": "COMPARE_EQUAL", "alias": ""}
            conditions = [Expr(equal | {"left": tree["child"], "right": syntax.column(column)})]
        else:
            return False
        kind, early = "ANTI" if negated else "SEMI", tree["subquery_type"] == "ANY"
        join = logical.Join([self.node, right], list(self.node.columns), kind, conditions, early)
        if join.free() or right.free() or any(each.volatile for each in conditions):
            return False
        self.node = join
        return True

    def project(self, trees: Sequence[Tree]) -> list[str]:
        """A column for each resolved expression."""
        lifted = [Expr(self.lift(tree)) for tree in trees]
        have = set(self.node.columns)
        fresh = [e for e in lifted if not (syntax.is_column(e.tree) and e.columns <= have)]
        if fresh:
            defined = dict(zip(self.columns.define(fresh), fresh, strict=True))
            self.node = logical.Project([self.node], [*self.node.columns, *defined], defined)
            names = {id(expression): name for name, expression in defined.items()}
            return [names.get(id(expression)) or expression.sql for expression in lifted]
        return [expression.sql for expression in lifted]


def has_subquery(tree: Tree) -> bool:
    return any(part.get("class") == "SUBQUERY" for part in syntax.walk(tree))


def _check_call(call: Tree) -> None:
    name, given = syntax.function_name(call), call["arguments"]
    unnamed = [each for each in given[name != "struct_pack" :] if not each["name"]]
    if call["schema"] not in ("", "main") or call["catalog"] or call["export_state"]:
        raise UnsplittableError(f"it calls {name} in an unusual way")
    if name == "alias" or (name in _NAMING and unnamed):
        raise UnsplittableError(f"{name} depends on the names of columns")
    if name == "age" and len(given) == 1:
        raise UnsplittableError("age reads the clock")
