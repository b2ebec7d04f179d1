"""The tables and columns that a syntax tree may use, for a query that is not taken apart."""

from collections.abc import Iterator
from typing import Any

from shoal.sql import syntax
from shoal.sql.syntax import Tree


def is_plain(table: Tree) -> bool:
    return not (table["schema_name"] or table["catalog_name"] or table["at_clause"])


def tables(tree: Any, defined: frozenset[str] = frozenset()) -> Iterator[Tree]:
    """Its table functions, and its named tables other than its own `WITH` queries."""
    if isinstance(tree, list):
        for item in tree:
            yield from tables(item, defined)
    elif isinstance(tree, dict):
        kind = tree.get("type")
        if kind == "RECURSIVE_CTE_NODE":
            defined |= {tree["cte_name"].lower()}
        for entry in tree.get("cte_map", {}).get("map", ()):
            yield from tables(entry["value"], defined)
            defined |= {entry["key"].lower()}
        if kind == "TABLE_FUNCTION" or (
            kind == "BASE_TABLE" and tree["table_name"].lower() not in defined
        ):
            yield tree
        yield from tables([value for key, value in tree.items() if key != "cte_map"], defined)


def table_names(tree: Tree) -> list[str]:
    named = [table for table in tables(tree) if table["type"] == "BASE_TABLE" and is_plain(table)]
    return sorted({table["table_name"].lower() for table in named})


def column_names(tree: Tree) -> set[str] | None:
    """In lower case. None where it may use columns that it does not name."""
    names: set[str] = set()
    lone: set[str] = set()
    table_aliases: set[str] = set()
    for part in syntax.walk(tree):
        kind = part.get("type")
        if kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT", "SHOW_REF"):
            return None
        if part.get("ref_type") == "NATURAL" or (kind == "JOIN" and part["alias"]):
            return None
        if kind == "BASE_TABLE":
            if part["column_name_alias"]:
                return None
            table_aliases.add((part["alias"] or part["table_name"]).lower())
        path = [name.lower() for name in part.get("column_names", ())]
        names.update(path, map(str.lower, part.get("using_columns", ())))
        lone.update(path[-1:])
        if part.get("class") == "FUNCTION":
            # `price.round()` calls a function on a column.
            prefix = [name.lower() for name in part["qualified_name"]["path"][:-1]]
            names.update(prefix)
            lone.update(prefix[-1:])
    # A table's name may stand for its whole row.
    return None if lone & table_aliases else names
