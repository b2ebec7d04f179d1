"""Find the tables that a query names, and check the query against their columns."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from shoal.dataset import Dataset
from shoal.dataset.table_reading import TableStep
from shoal.errors import UsageError
from shoal.protocol.tables import NamedTable
from shoal.sql import duck, files, mentions, named, syntax
from shoal.sql.expressions import Expr
from shoal.sql.sources import Source
from shoal.sql.statement import Statement
from shoal.sql.syntax import Tree

_MISSING_COLUMN = re.compile(r"Referenced (column|table)|does not have a column|does not exist")


@dataclass
class Table:
    label: str
    dataset: Dataset[Any]
    stored: NamedTable | None = None

    def outline(self) -> Source:
        """Its columns, if they can be had without reading its rows; else none."""
        step = self.dataset._step
        return Source(self.label, step.outline() if isinstance(step, TableStep) else pa.schema([]))


def find_tables(
    readers: files.Readers, statement: Statement, given: Mapping[str, Any], setting: duck.Setting
) -> dict[str, Table]:
    """By name in lower case. Files get names of their own in the statement's text."""
    tables: dict[str, Table] = {}
    given = {name.lower(): value for name, value in given.items()}
    for part in syntax.walk(statement.tree()):
        if part.get("show_type") in ("SHOW_SPECIAL", "SHOW_FROM"):
            # DuckDB would list its own, which are none.
            known = ", ".join(sorted({*given, *named.names(readers._session)})) or "none"
            raise UsageError(f"SHOW cannot list things here; the tables are: {known}")
    found = sorted(mentions.tables(statement.tree()), key=lambda table: -table["query_location"])
    for table in found:
        name, file = table.get("table_name", ""), None
        try:
            if table["type"] == "TABLE_FUNCTION":
                file = _from_function(readers, table["function"], setting)
            elif name.lower() in tables or not mentions.is_plain(table):
                continue
            elif name.lower() in given:
                tables[name.lower()] = _given(readers, name, given[name.lower()])
            elif files.looks_like_path(name):
                file = Table(files.alias_of(name), files.read(readers, name, None, {}))
            elif stored := named.look_up(readers._session, name):
                tables[name.lower()] = Table(name, named.read(readers, stored), stored)
            else:
                raise _no_table(name, [*given, *named.names(readers._session)])
        except UsageError as error:
            raise statement.error(str(error), table["query_location"]) from None
        if file:
            tables[own := f"__file{len(tables)}"] = file
            alias = table["alias"] or syntax.function_name(table.get("function", {})) or file.label
            kept = {key: table[key] for key in ("sample", "column_name_alias")}
            renamed = syntax.parse(f"FROM {own}")["from_table"] | kept | {"alias": alias}
            statement.replace(table, f" {syntax.table_text(renamed)} ")
    return tables


def _no_table(name: str, known: list[str]) -> UsageError:
    close = difflib.get_close_matches(name.lower(), known, 1)
    ways = f"pass it to the query, define it by name, or write a folder as '{name}/'"
    advice = f"did you mean {close[0]}?" if close else ways
    return UsageError(f"there is no table {name}; {advice}")


def _given(readers: files.Readers, name: str, value: Any) -> Table:
    if not isinstance(value, Dataset):
        raise UsageError(f"{name} must be a dataset, not {type(value).__name__}")
    if value._session is not readers._session:
        raise UsageError(f"{name} belongs to another job")
    return Table(name, value)


def _from_function(readers: files.Readers, call: Tree, setting: duck.Setting) -> Table | None:
    name = syntax.function_name(call)
    if name not in files.FUNCTIONS:
        return None
    paths, options = [], {}
    with setting.apply(duck.cursor()) as connection:
        for argument in call["arguments"]:
            key, value = argument["name"], argument["expression"]
            if not key and value["type"] == "COMPARE_EQUAL" and "column_names" in value["left"]:
                key, value = value["left"]["column_names"][0], value["right"]
            try:
                (row,) = setting.relation(connection, f"SELECT {Expr(value).sql}").fetchall()
            except (duckdb.Error, ValueError):
                raise UsageError(f"the arguments of {name} must be constants") from None
            if key:
                options[key.lower()] = row[0]
            else:
                paths.append(row[0])
    listed = paths[0] if paths and isinstance(paths[0], list) else paths
    if len(paths) != 1 or not listed or not all(isinstance(path, str) for path in listed):
        raise UsageError(f"{name} takes a path or a list of paths, and then named options")
    format = files.FUNCTIONS[name]
    dataset = files.read(readers, paths[0], format, files.options_from_sql(format, options))
    return Table(files.alias_of(listed[0]), dataset)


def check_names(statement: Statement, tables: Mapping[str, Table], setting: duck.Setting) -> None:
    """Refuse an unknown column before any table is read in full to find its types."""
    sources = {name: table.outline() for name, table in tables.items()}
    if not all(source.schema.names for source in sources.values()) and any(
        map(_makes_columns, syntax.walk(statement.tree()))
    ):
        return
    try:
        describe(statement, sources, setting)
    except UsageError as error:
        if _MISSING_COLUMN.search(str(error).partition("\n")[0]):
            raise


def _makes_columns(part: Tree) -> bool:
    """Whether the columns that it gives may depend on those of a table, or on their types."""
    if part.get("type") == "STAR":
        return bool(part["relation_name"] or part["columns"] or part["expr"] or part["rename_list"])
    return part.get("type") == "PIVOT" or syntax.function_name(part) in duck.functions().expanding


def describe(
    statement: Statement, sources: dict[str, Source], setting: duck.Setting
) -> duckdb.DuckDBPyRelation:
    """Bind the query. A source with no columns, such as an empty dataset, gains those it needs."""
    blank = [name for name, source in sources.items() if not source.schema.names]
    connection = setting.apply(duck.cursor())
    while True:
        for name, source in sources.items():
            connection.register(name, source.empty())
        try:
            return setting.relation(connection, f"SELECT * FROM ({statement.text}\n) LIMIT 0")
        except duckdb.Error as error:
            problem = statement.problem(connection)
            message = problem.get("error_message") or str(error).partition("\n\nLINE")[0]
        position = int(problem["position"]) if "position" in problem else None
        if not (blank and _add_column(statement, sources, blank, message, position)):
            raise statement.error(message, position)


def _add_column(
    statement: Statement, sources: dict[str, Source], blank: list[str], message: str, at: int | None
) -> bool:
    wanted: list[str] = []
    for part in syntax.walk(statement.tree()) if _MISSING_COLUMN.search(message) else ():
        wanted += [name for name in part.get("using_columns", ()) if f'"{name}"' in message]
        if "column_names" in part and part["query_location"] == at:
            wanted += part["column_names"][::-1]
    for column in wanted:
        for name in blank:
            if column.lower() not in map(str.lower, sources[name].schema.names):
                sources[name] = sources[name].with_column(column)
                return True
    return False
