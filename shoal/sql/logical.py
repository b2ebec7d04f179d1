"""A query as a tree of steps. Each can write itself as SQL over the SQL of its children.

No two columns of a query share a name, so a step means the same wherever it is moved.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shoal.sql.expressions import Expr, all_of, columns_of, select_list

if TYPE_CHECKING:
    from shoal.sql.sources import Source


@dataclass(eq=False)
class Node:
    children: list[Node]
    columns: list[str]

    def uses(self) -> frozenset[str]:
        """The columns that it reads, besides those that it passes on."""
        return frozenset()

    def narrow(self, needed: frozenset[str]) -> None:
        self.columns = [name for name in self.columns if name in needed]

    def sql(self, *children: str) -> str:
        raise NotImplementedError

    def free(self) -> frozenset[str]:
        """The columns of enclosing queries that it depends on."""
        read = self.uses().union(*(child.free() for child in self.children))
        return read.difference(*(child.columns for child in self.children))

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(eq=False)
class Scan(Node):
    source: Source
    # The source's own name for each column.
    names: dict[str, str]


@dataclass(eq=False)
class Reuse(Node):
    """One use of a `WITH` query that has several, and is computed once."""

    shared: Node
    # The shared query's name for each column.
    names: dict[str, str]

    def sql(self, *children: str) -> str:
        return f"SELECT {select_list(self.columns, self.names)} FROM ({children[0]})"


@dataclass(eq=False)
class Verbatim(Node):
    """A query that the planner does not look into. Its children stand for its tables."""

    text: str
    outputs: list[str]
    # For each child: the table's name, and its column for each name that the text may use.
    tables: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    reason: str = ""
    outer: frozenset[str] = frozenset()

    def uses(self) -> frozenset[str]:
        return self.outer.union(*(names.values() for _, names in self.tables))

    def with_tables(self, *children: str) -> str:
        tables = ", ".join(
            f"{table} AS (SELECT {select_list(names, names)} FROM ({child}))"
            for (table, names), child in zip(self.tables, children, strict=True)
        )
        return tables and f"WITH {tables}"

    def sql(self, *children: str) -> str:
        table = f"({self.text}\n) __q({', '.join(self.outputs)})"
        return f"{self.with_tables(*children)} SELECT {select_list(self.columns)} FROM {table}"


@dataclass(eq=False)
class Filter(Node):
    conditions: list[Expr]

    def uses(self) -> frozenset[str]:
        return columns_of(self.conditions)

    def sql(self, *children: str) -> str:
        listed = select_list(self.columns)
        return f"SELECT {listed} FROM ({children[0]}) WHERE {all_of(self.conditions)}"


@dataclass(eq=False)
class Project(Node):
    defined: dict[str, Expr]

    def uses(self) -> frozenset[str]:
        return columns_of(self.defined.values())

    def narrow(self, needed: frozenset[str]) -> None:
        super().narrow(needed.union(name for name, e in self.defined.items() if e.expands))
        self.defined = {name: e for name, e in self.defined.items() if name in self.columns}

    def sql(self, *children: str) -> str:
        texts = {name: expression.sql for name, expression in self.defined.items()}
        return f"SELECT {select_list(self.columns, texts)} FROM ({children[0]})"


@dataclass(eq=False)
class Window(Project):
    """Window functions that all have the same `PARTITION BY`."""

    keys: list[str]

    def uses(self) -> frozenset[str]:
        return super().uses().union(self.keys)


@dataclass(eq=False)
class Aggregate(Node):
    """With no calls, it is `DISTINCT`."""

    keys: list[str]
    calls: dict[str, Expr]
    sets: list[list[str]] | None = None

    def uses(self) -> frozenset[str]:
        return columns_of(self.calls.values()).union(self.keys)

    def narrow(self, needed: frozenset[str]) -> None:
        super().narrow(needed)
        self.calls = {name: call for name, call in self.calls.items() if name in needed}

    def sql(self, *children: str) -> str:
        return self.computing({name: call.sql for name, call in self.calls.items()}, children[0])

    def computing(self, calls: dict[str, str], child: str) -> str:
        groups = ", ".join(self.keys) or "()"
        if self.sets is not None:
            sets = ", ".join(f"({', '.join(keys)})" for keys in self.sets)
            groups = f"GROUPING SETS ({sets})"
        return f"SELECT {select_list(self.columns, calls)} FROM ({child}) GROUP BY {groups}"


@dataclass(eq=False)
class Join(Node):
    """`kind` is as SQL spells it. `INNER` takes any number of children, and the others two."""

    kind: str
    conditions: list[Expr]
    # Whether it is worth doing before the inner joins on its left.
    early: bool = False

    def uses(self) -> frozenset[str]:
        return columns_of(self.conditions)

    def sql(self, *children: str) -> str:
        listed, conditions = select_list(self.columns), all_of(self.conditions)
        if self.kind == "INNER":
            tables = ", ".join(f"({child})" for child in children)
            return f"SELECT {listed} FROM {tables} WHERE {conditions}"
        return (
            f"SELECT {listed} FROM ({children[0]}) {self.kind} JOIN ({children[1]}) ON {conditions}"
        )


@dataclass(eq=False)
class Lateral(Node):
    """A join whose right side depends on the row on its left."""

    kind: str
    conditions: list[Expr]

    def uses(self) -> frozenset[str]:
        return columns_of(self.conditions) | self.children[1].free()

    def sql(self, *children: str) -> str:
        joined = f"({children[0]}) {self.kind} JOIN LATERAL ({children[1]})"
        return f"SELECT {select_list(self.columns)} FROM {joined} ON {all_of(self.conditions)}"


@dataclass(eq=False)
class Subquery(Node):
    """Adds to its first child's rows one column, from the subquery that is its second child."""

    output: str
    # SCALAR, EXISTS, or the comparison of `operand` with ANY row.
    kind: str
    operand: Expr | None
    selected: list[str]

    def uses(self) -> frozenset[str]:
        own = self.operand.columns if self.operand else frozenset()
        return own.union(self.selected, self.children[1].free())

    def value(self, subquery: str) -> str:
        rows = f"(SELECT {select_list(self.selected)} FROM ({subquery}))"
        if self.operand:
            return f"({self.operand.sql} {self.kind} ANY {rows})"
        return f"EXISTS {rows}" if self.kind == "EXISTS" else rows

    def sql(self, *children: str) -> str:
        listed = select_list(self.columns, {self.output: self.value(children[1])})
        return f"SELECT {listed} FROM ({children[0]})"


@dataclass(eq=False)
class SetOperation(Node):
    """`UNION ALL`, `INTERSECT` or `EXCEPT`, over children whose types are already the same."""

    kind: str
    # For each child, its column for each of this step's.
    names: list[dict[str, str]]

    def uses(self) -> frozenset[str]:
        return frozenset(names[name] for names in self.names for name in self.columns)

    def narrow(self, needed: frozenset[str]) -> None:
        if self.kind == "UNION ALL":
            super().narrow(needed)

    def branch(self, index: int, child: str) -> str:
        return f"SELECT {select_list(self.columns, self.names[index])} FROM ({child})"

    def sql(self, *children: str) -> str:
        branches = (f"({self.branch(*child)})" for child in enumerate(children))
        return f" {self.kind} ".join(branches)


@dataclass(eq=False)
class Order(Node):
    """`ORDER BY`, `LIMIT` or both."""

    # Each column with its direction, such as `DESC NULLS LAST`.
    keys: list[tuple[str, str]]
    limit: int | None = None
    offset: int = 0

    def uses(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.keys)

    def sql(self, *children: str) -> str:
        text = f"SELECT {select_list(self.columns)} FROM ({children[0]})"
        if self.keys:
            text += " ORDER BY " + ", ".join(map(" ".join, self.keys))
        if self.limit is not None:
            text += f" LIMIT {self.limit}"
        return f"{text} OFFSET {self.offset}" if self.offset else text


def filtered(child: Node, conditions: list[Expr]) -> Node:
    return Filter([child], list(child.columns), conditions) if conditions else child
