"""Syntax trees from DuckDB's own parser, and their way back to text."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import msgspec

from shoal.sql import duck

Tree: TypeAlias = dict[str, Any]
# The sign of each type of comparison, less its `COMPARE_`.
SIGNS = {"EQUAL": "=", "NOTEQUAL": "<>", "LESSTHAN": "<", "GREATERTHAN": ">"}
SIGNS |= {"LESSTHANOREQUALTO": "<=", "GREATERTHANOREQUALTO": ">="}


class UnsplittableError(Exception):
    """The planner is not sure of what this part means, so DuckDB is to run it in one task."""

    @property
    def note(self) -> str:
        return f"cannot be split: {self}"


class SyntaxProblemError(Exception):
    """`position` counts bytes."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


def _call(function: str, argument: str) -> str:
    with duck.cursor() as connection:
        rows = connection.execute(f"SELECT {function}(?)", [argument]).fetchall()
    return str(rows[0][0])


def statements(text: str) -> list[Tree]:
    answer = msgspec.json.decode(_call("json_serialize_sql", text))
    if answer["error"]:
        position = answer.get("position")
        raise SyntaxProblemError(answer["error_message"], position and int(position))
    return [statement["node"] for statement in answer["statements"]]


def parse(text: str) -> Tree:
    return statements(text)[0]


def query_text(query: Tree) -> str:
    statements = {"error": False, "statements": [{"node": query}]}
    return _call("json_deserialize_sql", msgspec.json.encode(statements).decode())


def check_printable(query: Tree) -> None:
    """Fragments are written from trees, so the query's must come back the same from its text."""
    try:
        same = _essence(parse(query_text(query))) == _essence(query)
    except SyntaxProblemError:
        same = False
    if not same:
        raise UnsplittableError("DuckDB does not write it back as it read it")


def _essence(tree: Any) -> Any:
    """Without the ways in which one query may be written."""
    if isinstance(tree, list):
        return [_essence(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    table = tree.get("from_table")
    if table and table["type"] == "EXPRESSION_LIST":
        return _essence(table["values"])
    if table and table["type"] == "SUBQUERY" and table["alias"] == "valueslist":
        return _essence(table["subquery"]["node"])
    return {k: _essence(v) for k, v in tree.items() if "query_location" not in k}


@functools.cache
def _select() -> Tree:
    tree: Tree = bare(parse("SELECT 1"))
    return tree


def text_of(expression: Tree) -> str:
    """With every operator in brackets, so that it can stand anywhere."""
    if expression["class"] == "COLUMN_REF" and is_column(expression):
        return str(expression["column_names"][0])
    query = _select() | {"select_list": [expression | {"alias": ""}]}
    return query_text(query).removeprefix("SELECT ")


def table_text(table: Tree) -> str:
    return query_text(_select() | {"from_table": table}).removeprefix("SELECT 1 FROM ")


def expression(text: str) -> Tree:
    tree: Tree = bare(parse(f"SELECT {text}"))["select_list"][0]
    return tree


def bare(tree: Any) -> Any:
    """Without positions, so that equal trees compare equal."""
    if isinstance(tree, dict):
        return {key: bare(value) for key, value in tree.items() if "query_location" not in key}
    return [bare(item) for item in tree] if isinstance(tree, list) else tree


def walk(tree: Any) -> Iterator[Tree]:
    """Every part of a tree, in no particular order."""
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield part
            pending.extend(part.values())
        elif isinstance(part, list):
            pending.extend(part)


def with_operands(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    """A copy in which each expression directly inside this one has been changed."""

    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return [visit(item) for item in part]
        if not isinstance(part, dict) or part.get("class") == "TYPE":
            return part
        if "class" in part:
            return change(part)
        return {key: visit(value) for key, value in part.items()}

    return {key: visit(value) for key, value in tree.items()}


# The planner names every column once, in a way that queries do not.
COLUMN_PREFIX = "__c"


def column(name: str) -> Tree:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": [name]}


def is_column(tree: Tree) -> bool:
    return tree.get("class") == "COLUMN_REF" and tree["column_names"][0].startswith(COLUMN_PREFIX)


def columns_in(tree: Tree) -> frozenset[str]:
    return frozenset(part["column_names"][0] for part in walk(tree) if is_column(part))


def function_name(tree: Tree) -> str:
    return str(tree["function_name"]).lower() if tree.get("class") == "FUNCTION" else ""


def calls(tree: Tree, names: frozenset[str]) -> bool:
    return any(function_name(part) in names for part in walk(tree))


def arguments(call: Tree) -> list[Tree]:
    return [argument["expression"] for argument in call["arguments"]]


def is_aggregate(tree: Tree) -> bool:
    return tree["type"] == "GROUPING_FUNCTION" or function_name(tree) in duck.functions().aggregates


def connected(kind: str, parts: list[Tree]) -> Tree:
    """The parts joined by `AND` or `OR`."""
    whole = {"class": "CONJUNCTION", "type": f"CONJUNCTION_{kind}", "alias": "", "children": parts}
    return whole if len(parts) > 1 else parts[0]


def parts_of(kind: str, tree: Tree | None) -> list[Tree]:
    """What `AND` or `OR` joins."""
    if tree is None or tree["type"] != f"CONJUNCTION_{kind}":
        return [tree] if tree else []
    return [part for child in tree["children"] for part in parts_of(kind, child)]
