"""Set operations."""

from dataclasses import replace

from shoal.runtime.combining import Union
from shoal.sql import logical
from shoal.sql.explaining import Work
from shoal.sql.expressions import hashed_as, select_list
from shoal.sql.fragments import Input
from shoal.sql.relations import Mover, Relation


def concatenated(mover: Mover, parts: list[Relation]) -> Relation:
    """The partitions of relations that have the same columns, one after another."""
    columns, rows = parts[0].columns, sum(part.rows for part in parts)
    local = all(part.local for part in parts)
    listed = select_list(columns) if local else mover.columns.moving(columns)
    texts = [f"SELECT {listed} FROM ({part.sql})" for part in parts]
    if local:
        sql = " UNION ALL ".join(f"({text})" for text in texts)
        return replace(parts[0].beside(*parts[1:]).then(sql, columns, "union"), rows=rows)
    operator = Union(*map(mover.fragment, parts, texts))
    given = Input(operator, mover.columns.schema(columns), min(int(rows), 1 << 60))
    lines = tuple(line for part in parts for line in part.work.lines)
    return mover.reading(given, columns, Work(lines=(*lines, "union, each part in its own tasks")))


def set_operation(mover: Mover, node: logical.SetOperation, sides: list[Relation]) -> Relation:
    if node.kind == "UNION ALL":
        named = [side.then(node.branch(n, side.sql), node.columns) for n, side in enumerate(sides)]
        return concatenated(mover, named)
    if not all(side.local for side in sides):
        count, types = mover.partitions_for(*sides), mover.columns.types
        sides = [
            mover.shuffled(side, [(names[c], hashed_as(types[c])) for c in node.columns], count)
            for side, names in zip(sides, node.names, strict=True)
        ]
    sql = node.sql(*(side.sql for side in sides))
    return replace(sides[0].beside(*sides[1:]).then(sql, node.columns, node.kind.lower()), keys=())
