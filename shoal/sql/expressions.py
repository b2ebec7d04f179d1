"""Expressions over the planner's columns, and what is known of each column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb
import pyarrow as pa

from shoal.sql import duck, syntax
from shoal.sql.syntax import COLUMN_PREFIX, Tree, UnsplittableError

_COLUMN = re.compile(rf"\b{COLUMN_PREFIX}\d+\b")
_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
_MOMENTS = {"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}
# Arrow has no form from which these come back unchanged.
_STAYING = re.compile(
    r"\b(BIT|TIME WITH TIME ZONE|UHUGEINT|BIGNUM|VARIANT|UNION|GEOMETRY|AGGREGATE_STATE|TUPLE)\b"
)
_INTERVAL = re.compile(r"""(?<!["'])\bINTERVAL\b(?!["'])""")


@dataclass(frozen=True)
class Expr:
    tree: Tree

    @classmethod
    def of(cls, column: str) -> Expr:
        return cls(syntax.column(column))

    @cached_property
    def sql(self) -> str:
        return syntax.text_of(self.tree)

    @cached_property
    def columns(self) -> frozenset[str]:
        return syntax.columns_in(self.tree)

    @cached_property
    def volatile(self) -> bool:
        return syntax.calls(self.tree, duck.functions().volatile)

    @cached_property
    def expands(self) -> bool:
        return syntax.calls(self.tree, duck.functions().expanding)

    @cached_property
    def sides(self) -> tuple[Expr, Expr] | None:
        """What it compares, if it is an equality."""
        if self.tree["type"] in ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM"):
            return Expr(self.tree["left"]), Expr(self.tree["right"])
        return None

    def renamed(self, names: Mapping[str, str]) -> Expr:
        def rename(tree: Tree) -> Tree:
            if syntax.is_column(tree):
                return syntax.column(names[tree["column_names"][0]]) | {"alias": tree["alias"]}
            return syntax.with_operands(tree, rename)

        return Expr(rename(self.tree))


def columns_of(expressions: Iterable[Expr]) -> frozenset[str]:
    return frozenset().union(*(expression.columns for expression in expressions))


def all_of(conditions: Iterable[Expr]) -> str:
    return " AND ".join(condition.sql for condition in conditions) or "true"


def select_list(columns: Iterable[str], defined: Mapping[str, str] | None = None) -> str:
    """SQL needs a column even where only the number of rows matters."""
    defined = defined or {}
    items = [f"{defined[name]} AS {name}" if name in defined else name for name in columns]
    return ", ".join(items) or "false AS __nothing"


def is_number(kind: str) -> bool:
    decimal = kind.startswith("DECIMAL(") and kind.endswith(")")
    return decimal or kind in _INTEGERS or kind in ("UBIGINT", "HUGEINT", "FLOAT", "DOUBLE")


def is_nested(kind: str) -> bool:
    return kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))


def hashed_as(kind: str) -> str:
    return "BIGINT" if kind in _INTEGERS else kind


def typed(sql: str, kind: str) -> str:
    return "NULL" if kind == '"NULL"' else f"CAST({sql} AS {kind})"


class Columns:
    """Every column of one query. Only DuckDB ever decides a type."""

    def __init__(self, connection: duck.Cursor, setting: duck.Setting) -> None:
        self.connection = connection
        self.setting = setting
        self.types: dict[str, str] = {}
        self.labels: dict[str, str] = {}
        # For columns of tables, roughly: their rows, the most values that they can have, and the
        # bytes that one takes.
        self.tables: dict[str, float] = {}
        self.domains: dict[str, float] = {}
        self.widths: dict[str, float] = {}

    def new(self, label: str, kind: str) -> str:
        name = f"{COLUMN_PREFIX}{len(self.types) + 1}"
        self.types[name], self.labels[name] = kind, self.readable(label)
        return name

    def copy(self, column: str) -> str:
        name = self.new(self.labels[column], self.types[column])
        for known in (self.tables, self.domains, self.widths):
            if column in known:
                known[name] = known[column]
        return name

    def define(self, expressions: Sequence[Expr]) -> list[str]:
        texts = [expression.sql for expression in expressions]
        kinds = self.types_of(texts, columns_of(expressions))
        return [self.new(text, kind) for text, kind in zip(texts, kinds, strict=True)]

    def stub(self, columns: Iterable[str]) -> str:
        """A query with no rows that has these columns."""
        names = sorted(columns)
        nulls = {name: typed("NULL", self.types[name]) for name in names}
        return f"SELECT {select_list(names, nulls)} WHERE false"

    def bind(self, sql: str) -> duckdb.DuckDBPyRelation:
        try:
            return self.setting.relation(self.connection, sql)
        except duckdb.Error as error:
            raise UnsplittableError(f"a part of it does not stand alone ({error})") from None

    def types_of(self, texts: Sequence[str], columns: Iterable[str]) -> list[str]:
        if all(text in self.types for text in texts):
            return [self.types[text] for text in texts]
        kinds = self.bind(f"SELECT {', '.join(texts)} FROM ({self.stub(columns)})").types
        if len(kinds) != len(texts):
            raise UnsplittableError("one expression gives several columns")
        return [str(kind) for kind in kinds]

    def value_of(self, sql: str) -> Any:
        return self.bind(f"SELECT {sql}").fetchall()[0][0]

    def moving(self, columns: Sequence[str]) -> str:
        """A select list for rows that leave a task. Intervals go as text, since in Arrow those of
        more than 292 years in hours, such as the total within an average, silently overflow."""
        casts = {
            name: typed(name, _INTERVAL.sub("VARCHAR", self.types[name]))
            for name in columns
            if _INTERVAL.search(self.types[name])
        }
        return select_list(columns, casts)

    def schema(self, columns: Sequence[str]) -> pa.Schema:
        sql = f"SELECT {self.moving(columns)} FROM ({self.stub(columns)})"
        return self.bind(sql).to_arrow_table().schema

    def check_movable(self) -> None:
        for kind in self.types.values():
            if found := _STAYING.search(kind):
                raise UnsplittableError(f"values of type {found[0]} cannot move between tasks")

    def key_type(self, left: Expr, right: Expr) -> str | None:
        """A type in which values that compare equal have one hash, if that is certain."""
        one, other = self.types_of([left.sql, right.sql], left.columns | right.columns)
        if hashed_as(one) == hashed_as(other):
            return hashed_as(one)
        if {one, other} <= _MOMENTS or (is_number(one) and is_number(other)):
            common = f"coalesce(NULL::{one}, NULL::{other})"
            return hashed_as(self.types_of([common], ())[0])
        return None

    def width(self, columns: Iterable[str]) -> float:
        return 1 + sum(self.widths.get(name) or width_of(self.types[name]) for name in columns)

    def readable(self, text: str) -> str:
        return _COLUMN.sub(lambda found: self.labels.get(found[0], found[0]), text)


def width_of(kind: str) -> int:
    if is_nested(kind):
        return 64
    return 24 if kind in ("VARCHAR", "BLOB", "JSON") else 16 if "DECIMAL" in kind else 8
