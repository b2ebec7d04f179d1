"""Scans, and the conditions that let a reader skip files and row groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import duckdb

from shoal.formats.tables import Condition
from shoal.sql import logical, syntax
from shoal.sql.explaining import Work, amount
from shoal.sql.expressions import Columns, Expr, hashed_as
from shoal.sql.fragments import Input
from shoal.sql.relations import Mover, Relation
from shoal.sql.syntax import Tree

_MIRRORED = str.maketrans("<>", "><")
# Arrow and DuckDB order these alike. They differ on NaN, for one.
_COMPARABLE = ("BIGINT", "VARCHAR", "DATE", "TIMESTAMP", "BOOLEAN")
_MOST_VALUES = 64


def scan(mover: Mover, node: logical.Scan, filters: Sequence[Expr]) -> Relation:
    source, names = node.source, [node.names[column] for column in node.columns]
    conditions: list[Condition] = []
    for column, operator, trees in (found for each in filters for found in _bounds(each.tree)):
        if column in node.names and (values := _values(mover.columns, column, trees)):
            value = values if operator == "in" else values[0]
            conditions.append((node.names[column], operator, value))
    operator_, schema = source.scan(names, conditions, mover.forced)
    size = int(source.rows * mover.columns.width(node.columns))
    given = Input(operator_, schema, source.rows, whole=mover.is_small(size))
    detail = f"({', '.join(names)}), about {amount(size)}"
    if conditions:
        detail += f", skipping by {', '.join(dict.fromkeys(name for name, *_ in conditions))}"
    relation = mover.reading(given, node.columns, Work().then(f"scan {source.name}", detail))
    return replace(relation, size=size, repeatable=not operator_.parents)


def _bounds(tree: Tree) -> Iterator[tuple[str, str, list[Tree]]]:
    """Each comparison of a column that the condition makes."""
    kind = tree["type"].removeprefix("COMPARE_")
    compared: list[tuple[Tree, str, list[Tree]]] = []
    if kind == "BETWEEN":
        compared = [(tree["input"], ">=", [tree["lower"]]), (tree["input"], "<=", [tree["upper"]])]
    elif kind == "IN":
        compared = [(tree["children"][0], "in", tree["children"][1:])]
    elif (operator := syntax.SIGNS.get(kind)) and operator != "<>":
        compared = [(tree["left"], operator, [tree["right"]])]
        compared.append((tree["right"], operator.translate(_MIRRORED), [tree["left"]]))
    for column, operator, values in compared:
        if syntax.is_column(column):
            yield column["column_names"][0], operator, values


def _values(columns: Columns, column: str, trees: list[Tree]) -> list[object] | None:
    """The constants as values of the column's own type, if they are exactly that."""
    kind, constants = columns.types[column], list(map(Expr, trees))
    if hashed_as(kind) not in _COMPARABLE or len(trees) > _MOST_VALUES:
        return None
    if any(each.columns or each.volatile for each in constants):
        return None
    values = []
    for constant in constants:
        (own,) = columns.types_of([constant.sql], ())
        if (
            own != "VARCHAR"
            and hashed_as(own) != hashed_as(kind)
            and {own, kind} != {"DATE", "TIMESTAMP"}
        ):
            return None
        cast = f"TRY_CAST({constant.sql} AS {kind})"
        # Python has no infinite dates, nor any before the year 1.
        usual = f"year({cast}) BETWEEN 1 AND 9999" if kind in ("DATE", "TIMESTAMP") else "true"
        try:
            value = columns.value_of(
                f"CASE WHEN {cast} = {constant.sql} AND {usual} THEN {cast} END"
            )
        except (duckdb.Error, syntax.UnsplittableError):
            return None
        if value is None:
            return None
        values.append(value)
    return values
