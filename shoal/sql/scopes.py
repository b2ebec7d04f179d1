"""Which column a name means. Where DuckDB's choice is not plain, there is no guess."""

from __future__ import annotations

from dataclasses import dataclass, field

from shoal.sql.logical import Node
from shoal.sql.syntax import UnsplittableError


@dataclass(frozen=True)
class Named:
    """`name` is None for an expression with no alias, which DuckDB names after its text."""

    name: str | None
    column: str

    def has(self, name: str) -> bool:
        return self.name is not None and self.name.lower() == name.lower()


@dataclass
class Bound:
    """A query's steps, and its result's columns in order."""

    node: Node
    outputs: list[Named]

    def as_table(self, aliases: list[str]) -> list[Named]:
        """Its columns as an enclosing query sees them."""
        names = [*aliases, *(output.name for output in self.outputs[len(aliases) :])]
        if len(aliases) > len(self.outputs):
            raise UnsplittableError("a table has more aliases than columns")
        lowered = [name and name.lower() for name in names]
        for index, name in enumerate(names):
            if name is not None and (earlier := lowered[:index].count(name.lower())):
                names[index] = f"{name}_{earlier}"
                if f"{name}_{earlier}".lower() in lowered or aliases:
                    raise UnsplittableError(f"a subquery has several columns named {name}")
        return [Named(name, out.column) for name, out in zip(names, self.outputs, strict=True)]


@dataclass
class Scope:
    """What a `FROM` clause offers."""

    # As `*` lists them, which is once for a column of `USING`.
    star: list[Named] = field(default_factory=list)
    tables: list[tuple[str, list[Named]]] = field(default_factory=list)

    @classmethod
    def of(cls, table: str, columns: list[Named]) -> Scope:
        return cls(columns, [(table.lower(), columns)])

    def columns(self) -> set[str]:
        listed = [self.star, *(columns for _, columns in self.tables)]
        return {each.column for columns in listed for each in columns}

    def table(self, name: str) -> list[Named] | None:
        found = [columns for table, columns in self.tables if table == name.lower()]
        if len(found) > 1:
            raise UnsplittableError(f"several tables are named {name}")
        return found[0] if found else None

    def find(self, path: list[str]) -> tuple[str, list[str]] | None:
        """The column that a dotted name starts with, and the struct fields that follow it."""
        table = self.table(path[0])
        if table is not None and len(path) > 1 and (column := _only(table, path[1])):
            return column, path[2:]
        if (column := _only(self.star, path[0])) and (table is None or len(path) == 1):
            return column, path[1:]
        unnamed = any(each.name is None for each in self.star)
        if table is not None or (unnamed and not all(part.isidentifier() for part in path)):
            raise UnsplittableError(f"{'.'.join(path)} is not plainly a column")
        return None


def _only(columns: list[Named], name: str) -> str | None:
    found = [each.column for each in columns if each.has(name)]
    if len(found) > 1:
        raise UnsplittableError(f"several columns are named {name}")
    return found[0] if found else None


@dataclass(frozen=True)
class Outer:
    """The scopes of the enclosing queries, the nearest first."""

    scopes: tuple[Scope, ...] = ()
    # Their select lists' aliases, which DuckDB sometimes lets a subquery use.
    aliases: frozenset[str] = frozenset()

    def within(self, scope: Scope, aliases: frozenset[str] = frozenset()) -> Outer:
        return Outer((scope, *self.scopes), self.aliases | aliases)

    def find(self, path: list[str]) -> tuple[str, list[str]] | None:
        for depth, scope in enumerate(self.scopes):
            if found := scope.find(path):
                if depth and path[0].lower() in self.aliases:
                    raise UnsplittableError(f"{path[0]} is both an alias and a column")
                return found
        return None

    def columns(self) -> set[str]:
        return {column for scope in self.scopes for column in scope.columns()}
