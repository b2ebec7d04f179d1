"""How two relations are brought together, and in what order several are."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from shoal.sql import logical
from shoal.sql.explaining import amount
from shoal.sql.expressions import Expr, all_of, columns_of, select_list, typed
from shoal.sql.relations import Key, Mover, Relation
from shoal.sql.unions import concatenated


@dataclass(frozen=True)
class Pair:
    """An equality between the two sides, whose values can be hashed as `type`."""

    left: Expr
    right: Expr
    type: str
    condition: Expr


def _sides(condition: Expr, left: Iterable[str], right: Iterable[str]) -> tuple[Expr, Expr] | None:
    if condition.sides and not condition.volatile:
        for one, other in (condition.sides, condition.sides[::-1]):
            if set() < one.columns <= set(left) and set() < other.columns <= set(right):
                return one, other
    return None


class Joins:
    def __init__(self, mover: Mover) -> None:
        self.mover, self.columns = mover, mover.columns

    def pairs(self, conditions: Iterable[Expr], left: Relation, right: Relation) -> list[Pair]:
        return [
            Pair(*sides, kind, condition)
            for condition in conditions
            if (sides := _sides(condition, left.columns, right.columns))
            and (kind := self.columns.key_type(*sides))
        ]

    def _domain(self, sides: Iterable[Expr], otherwise: float) -> float:
        """How many values a key can have: no more than the smallest table with it has rows."""
        known = self.columns.domains
        return max(1, min((known[c] for c in columns_of(sides) if c in known), default=otherwise))

    def together(
        self, left: Relation, right: Relation, pairs: Sequence[Pair], *, may_broadcast: bool = True
    ) -> tuple[Relation, Relation, str]:
        """Both sides, moved so that each left row's task has every right row that it matches."""
        mover = self.mover
        if left.local and right.local:
            return left, right, "in one task"
        keys, count = self._keys(left, right, pairs)
        by_left = [(pair.left.sql, pair.type) for pair in keys]
        by_right = [(pair.right.sql, pair.type) for pair in keys]
        if keys and left.divided_by(by_left, count) and right.divided_by(by_right, count):
            return left, right, "where they are, since both sides are divided by the key"
        if may_broadcast:
            if keys and right.size is None and not mover.may_broadcast(right):
                # It is probably large, so it is measured as it is shuffled.
                right = mover.shuffled(right, by_right, count)
            right = mover.measured(right)
            size = amount(mover.size(right))
            if not keys and left.local and not mover.may_broadcast(right):
                reason = "no equality divides the rows that it compares"
                return left, mover.gathered(right, reason, unsplit=True), "in one task"
            if not keys:
                return left, mover.broadcast(right), f"by broadcast of {size}, for lack of a key"
            if mover.may_broadcast(right) and (not left.local or mover.is_small(mover.size(right))):
                return left, mover.broadcast(right), f"by broadcast of {size}"
        how = "by shuffle"
        if may_broadcast:
            how += f", since {amount(mover.size(right))} is too much to broadcast"
        return mover.shuffled(left, by_left, count), mover.shuffled(right, by_right, count), how

    def _keys(
        self, left: Relation, right: Relation, pairs: Sequence[Pair]
    ) -> tuple[list[Pair], int]:
        """The equalities to divide by: those by which a large side is divided already, if any."""
        options = [(left, [p.left.sql for p in pairs]), (right, [p.right.sql for p in pairs])]
        total = self.mover.size(left) + self.mover.size(right)
        for side, texts in sorted(options, key=lambda option: -self.mover.size(option[0])):
            matches = [
                [p for p, text in zip(pairs, texts, strict=True) if key.is_of(text, p.type)]
                for key in side.keys
            ]
            if side.partitions and matches and all(matches) and 8 * self.mover.size(side) >= total:
                return [found[0] for found in matches], side.partitions
        return list(pairs), self.mover.partitions_for(left, right)

    def reduced(
        self, left: Relation, right: Relation, pairs: Sequence[Pair]
    ) -> tuple[Relation, Relation]:
        """Where few left rows remain, drop the right rows that match none before moving them."""
        mover = self.mover
        if not pairs or right.local or mover.size(left) > 2 * mover.size(right):
            return left, right
        keys = max(self._domain([pair.left, pair.right], right.rows) for pair in pairs)
        if left.size is None and mover.size(left) < 8 * mover.broadcast_limit:
            left = mover.measured(left)
        if 2 * left.rows > keys or not mover.may_broadcast(left):
            return left, right
        left = mover.repeatable(left)
        wanted, conditions = mover.broadcast(left), [pair.condition for pair in pairs]
        sql = logical.Join([], right.columns, "SEMI", conditions).sql(right.sql, wanted.sql)
        kept = right.beside(wanted).then(sql, right.columns, "keep matches", all_of(conditions))
        return left, replace(kept, rows=right.rows * left.rows / keys)

    def join(self, node: logical.Join, left: Relation, right: Relation) -> Relation:
        """`left` stays where it is, if anything does."""
        kind, pairs = node.kind, self.pairs(node.conditions, left, right)
        if kind == "FULL" and not pairs and not (left.local and right.local):
            return self._full_without_key(node, left, right)
        if kind not in ("INNER", "FULL"):
            left, right = self.reduced(left, right, pairs)
        left, right, how = self.together(left, right, pairs, may_broadcast=kind != "FULL")
        detail = f"on {all_of(node.conditions)}, {how}"
        sql = node.sql(left.sql, right.sql)
        joined = left.beside(right).then(sql, node.columns, f"{kind.lower()} join", detail)
        if kind == "FULL":
            return replace(joined, keys=(), rows=left.rows + right.rows)
        if kind == "INNER":
            keys = tuple(_widened(key, pairs) for key in left.keys)
            return replace(joined, keys=keys, rows=self._rows(left, right, node.conditions))
        if kind == "SEMI" and pairs:
            share = right.rows / self._domain([pairs[0].left, pairs[0].right], left.rows)
            return replace(joined, rows=left.rows * min(1, share))
        if kind == "LEFT":
            return replace(joined, rows=max(left.rows, self._rows(left, right, node.conditions)))
        return joined

    def _full_without_key(self, node: logical.Join, left: Relation, right: Relation) -> Relation:
        """A left join, and then the right rows that match nothing."""
        left, right = self.mover.repeatable(left), self.mover.repeatable(right)
        matched = self.join(replace(node, kind="LEFT"), left, right)
        own = [name for name in node.columns if name in right.columns]
        alone = self.join(replace(node, kind="ANTI", columns=own), right, left)
        nulls = {c: typed("NULL", self.columns.types[c]) for c in node.columns if c not in own}
        sql = f"SELECT {select_list(node.columns, nulls)} FROM ({alone.sql})"
        return concatenated(self.mover, [matched, alone.then(sql, node.columns)])

    def _rows(self, left: Relation, right: Relation, conditions: Iterable[Expr]) -> float:
        found = [s for each in conditions if (s := _sides(each, left.columns, right.columns))]
        smaller = max(1, min(left.rows, right.rows))
        domains = [self._domain(sides, smaller) for sides in found]
        # Several keys together are taken to pick one row of the smaller table.
        tables = [self._table_rows(side) for side in zip(*found, strict=True)]
        keys = min(math.prod(domains), max([*domains, min(tables, default=1)]))
        return left.rows * right.rows / keys

    def _table_rows(self, sides: Iterable[Expr]) -> float:
        return max(self.columns.tables.get(name, 1) for name in columns_of(sides))

    def inner(self, node: logical.Join, relations: list[Relation]) -> Relation:
        """Greedily: the two whose result looks smallest go next, and the smaller is moved."""
        mover, conditions = self.mover, list(node.conditions)
        self._share_domains(conditions)
        if not all(relation.local for relation in relations):
            largest = max(relations, key=mover.size)
            relations = [
                each if each is largest or not mover.may_broadcast(each) else mover.measured(each)
                for each in relations
            ]

        def cost(indexes: tuple[int, int]) -> tuple[bool, float]:
            one, other = (relations[index] for index in indexes)
            linked = any(_sides(each, one.columns, other.columns) for each in conditions)
            return not linked, self._rows(one, other, conditions)

        while len(relations) > 1:
            chosen = min(itertools.combinations(range(len(relations)), 2), key=cost)
            right, left = sorted((relations[index] for index in chosen[::-1]), key=mover.size)
            if left.local and not right.local and mover.may_broadcast(left):
                left, right = right, left
            have = left.columns + right.columns
            now = [each for each in conditions if each.columns <= set(have)]
            conditions = [each for each in conditions if not each.columns <= set(have)]
            needed = columns_of(conditions).union(node.columns)
            step = logical.Join([], [name for name in have if name in needed], "INNER", now)
            joined = self.join(step, left, right)
            if all(each.local and each.repeatable for each in (left, right)):
                joined = replace(joined, repeatable=mover.is_small(16 * mover.size(joined)))
            relations = [joined, *(r for index, r in enumerate(relations) if index not in chosen)]
        return relations[0]

    def _share_domains(self, conditions: list[Expr]) -> None:
        """Columns that are equal through a chain of joins can have only the same values."""
        equal = [each.sides for each in conditions if each.sides and len(each.columns) == 2]
        for sides in equal * 2:
            if all(side.sql in self.columns.domains for side in sides):
                fewest = self._domain(sides, 1)
                self.columns.domains |= {side.sql: fewest for side in sides}


def _widened(key: Key, pairs: Sequence[Pair]) -> Key:
    """After an inner join, the right side's key is as good as the left's."""
    equal = (pair.right.sql for pair in pairs if key.is_of(pair.left.sql, pair.type))
    return Key(key.texts.union(equal), key.type)
