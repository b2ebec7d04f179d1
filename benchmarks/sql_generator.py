"""Seeded tables and queries that press on the ways in which splitting a query could go wrong."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

SIZES = {"a": 120, "b": 70, "c": 9, "e": 0}
KEYS = ["i", "l", "m", "f"]


def write_tables(folder, seed):
    """Keys of four numeric types that often match, with NULLs in all but `id`."""
    chance = random.Random(seed)

    def column(size, kind, make):
        return pa.array([None if chance.random() < 0.12 else make() for _ in range(size)], kind)

    def half():
        return chance.randrange(-4, 24) / 2

    for name, size in SIZES.items():
        columns = {
            "id": pa.array(range(size), pa.int64()),
            "i": column(size, pa.int32(), lambda: chance.randrange(-2, 12)),
            "l": column(size, pa.int64(), lambda: chance.randrange(0, 30)),
            "m": column(size, pa.decimal128(9, 2), lambda: Decimal(half())),
            "f": column(size, pa.float64(), lambda: chance.choice([half(), half(), half(), -0.0])),
            "v": column(
                size, pa.decimal128(14, 3), lambda: Decimal(chance.randrange(10**7)) / 1000
            ),
            "s": column(size, pa.string(), lambda: chance.choice(["", "x", "X", "yy", "é", "z'"])),
            "d": column(
                size, pa.date32(), lambda: date(2024, 1, 1) + timedelta(chance.randrange(9))
            ),
        }
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", row_group_size=size // 6 + 1)


class Generator:
    """Each query has one right answer, up to the order of its rows unless it sorts them."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pick = lambda *choices: self.chance.choice(choices)

    def query(self):
        """The text, and whether its rows are ordered."""
        shapes = [self.grouped] * 3 + [self.joined] * 3 + [self.with_subquery] * 4
        text = self.pick(*shapes, self.sets, self.windowed, self.shared, self.distinct)()
        if self.chance.random() < 0.7:
            return text, False
        direction = self.pick("", " DESC", " NULLS FIRST", " DESC NULLS FIRST")
        limit = self.pick("", "", " LIMIT 7", " LIMIT 20 OFFSET 5")
        return f"SELECT * FROM ({text}) ORDER BY ALL{direction}{limit}", True

    def key(self, table):
        return f"{table}.{self.pick(*KEYS)}"

    def table(self, alias):
        name = self.pick(*"aaabbbce")
        whole = f"(SELECT * FROM {name} t WHERE {self.condition('t')})"
        both = f"(SELECT * FROM {name} UNION ALL SELECT * REPLACE (id + 1000 AS id) FROM c)"
        return f"{self.pick(name, name, name, name, whole, whole, both)} {alias}"

    def condition(self, table):
        key, number = self.key(table), self.chance.randrange(10)
        return self.pick(
            f"{key} {self.pick('<', '>', '<=', '<>', '=')} {number}",
            f"{key} IS {self.pick('', 'NOT ', 'NOT ')}NULL",
            f"{key} {self.pick('', 'NOT ')}IN (1, 2.5, {number}{self.pick('', ', NULL')})",
            f"{table}.id BETWEEN {number} AND {number * 9}",
            f"({table}.s LIKE '%x' OR {key} > 4)",
            f"{table}.d >= '2024-01-0{number or 1}'",
            f"coalesce({key}, 0) < 6",
        )

    def link(self, one, other):
        equal = f"{self.key(one)} = {self.key(other)}"
        return self.pick(
            *[equal] * 4,
            f"{equal} AND {one}.s = {other}.s",
            f"{equal} AND {self.condition(self.pick(one, other))}",
            f"{equal} AND {one}.v < {other}.v",
            f"{self.key(one)} IS NOT DISTINCT FROM {self.key(other)}",
            f"{self.key(one)} + 1 = {self.key(other)}",
            f"({equal} AND {self.condition(one)} OR {equal} AND {self.condition(other)})",
            f"{self.key(one)} > {self.key(other)} + 8",
        )

    def tables(self, most):
        """A FROM clause with its WHERE, and the tables that it offers."""
        text, offered = self.table("x"), ["x"]
        for alias in "yz"[: self.chance.randrange(most)]:
            kind = self.pick("", "", "LEFT", "LEFT", "RIGHT", "FULL", "FULL", "SEMI", "ANTI")
            text += f" {kind} JOIN {self.table(alias)} ON {self.link(self.pick(*offered), alias)}"
            offered += [] if kind in ("SEMI", "ANTI") else [alias]
        where = self.pick("true", self.condition(self.pick(*offered)))
        return f"{text} WHERE {where}", offered

    def aggregate(self, table, *, grouped=True):
        key = self.key(table)
        call = self.pick(
            "count(*)",
            f"count({key})",
            f"count(DISTINCT {self.pick(key, f'{table}.s')})",
            f"count(DISTINCT {key})",
            f"{self.pick('sum', 'avg')}(DISTINCT {key})",
            f"{self.pick('sum', 'avg')}({table}.v * {table}.m)",
            f"{self.pick('sum', 'avg', 'min', 'max', 'var_pop')}({key})",
            f"{self.pick('min', 'max')}({table}.{self.pick('s', 'd')})",
            f"bool_or({key} > 9)",
            f"count_if({key} > 3)",
            f"median({self.pick(key, f'{table}.v')})" if grouped else f"sum({table}.i)",
            f"string_agg({table}.s, ',' ORDER BY {table}.s)" if grouped else f"avg({table}.l)",
        )
        return call + self.pick("", "", "", f" FILTER ({self.condition(table)})")

    def grouped(self):
        tables, offered = self.tables(2)
        table = self.pick(*offered)
        choices = [f"{table}.s", f"{table}.d", self.key(table), f"{table}.l % 3", "x.id"]
        keys = self.chance.sample(choices, self.pick(0, 1, 1, 2))
        # Without keys, a median needs one task, so it is asked for less often.
        whole = bool(keys) or self.chance.random() < 0.3
        calls = [self.aggregate(self.pick(*offered), grouped=whole) for _ in range(self.pick(1, 3))]
        listed = ", ".join(keys)
        group = self.pick(listed, listed, listed, "ALL", f"ROLLUP ({listed})") if keys else "()"
        having = self.pick("", "", " HAVING count(*) > 2")
        return f"SELECT {', '.join(keys + calls)} FROM {tables} GROUP BY {group}{having}"

    def joined(self):
        if self.chance.random() < 0.2:
            kind, keys = self.pick("", "LEFT", "RIGHT", "FULL"), self.pick("i", "m, s", "f")
            return f"SELECT * FROM {self.table('x')} {kind} JOIN {self.table('y')} USING ({keys})"
        tables, offered = self.tables(3)
        return f"SELECT {', '.join(f'{t}.id, {self.key(t)}' for t in offered)} FROM {tables}"

    def with_subquery(self):
        tables, offered = self.tables(2)
        outer, inner = self.pick(*offered), self.table("q")
        near, negation = self.link(outer, "q"), self.pick("", "NOT ")
        where = self.pick("true", "q.l IS NOT NULL", self.condition("q"), near)
        rows = f"(SELECT {self.pick(self.key('q'), 'q.l')} FROM {inner} WHERE {where})"
        total = self.pick("count(*)", "max(q.m)", "sum(q.i)", "count(DISTINCT q.s)")
        test = self.pick(
            f"{self.key(outer)} NOT IN {rows}",
            f"{self.key(outer)} NOT IN {rows}",
            f"{self.key(outer)} IN {rows}",
            f"{self.key(outer)} {self.pick('>', '<>')} {self.pick('ANY', 'ALL')} {rows}",
            f"{negation}EXISTS (SELECT * FROM {inner} WHERE {near})",
            f"{negation}EXISTS (SELECT 1 FROM {inner} WHERE {where})",
            f"{self.key(outer)} >= (SELECT {total} FROM {inner} WHERE {self.pick(near, where)})",
        )
        if self.chance.random() < 0.4:
            return f"SELECT x.id, {test} AS answer FROM {tables}"
        return (
            f"SELECT x.id, {outer}.s FROM {tables} AND ({test}{self.pick('', '', ' OR x.i = 1')})"
        )

    def sets(self):
        kind = self.pick("UNION", "INTERSECT", "EXCEPT") + self.pick("", " ALL")
        one, other = (f"SELECT {self.key('x')} AS k, x.s FROM {self.tables(2)[0]}" for _ in "12")
        return f"SELECT * FROM ({one} {kind} {other}) WHERE {self.pick('true', 'k < 5')}"

    def windowed(self):
        def over():
            return f"PARTITION BY {self.pick(self.key('x'), 'x.s', 'x.d, x.i % 2')} ORDER BY x.id"

        calls = ["row_number()", "lag(x.v)", "sum(x.m)", "count(DISTINCT x.s)", "median(x.l)"]
        listed = ", ".join(f"{self.pick(*calls)} OVER ({over()}) AS w{n}" for n in (1, 2))
        qualify = self.pick("", f" QUALIFY rank() OVER ({over()} DESC) < 3")
        inner = f"SELECT x.*, {listed} FROM {self.table('x')}{qualify}"
        return f"SELECT id, w1, w2 FROM ({inner}) t WHERE {self.condition('t')}"

    def shared(self):
        body = f"SELECT {self.key('x')} AS k, count(*) AS n FROM {self.tables(2)[0]} GROUP BY k"
        return f"WITH w AS ({body}) " + self.pick(
            "SELECT * FROM w WHERE n = (SELECT max(n) FROM w)",
            "SELECT p.k, q.k FROM w p LEFT JOIN w q ON p.k = q.n",
            f"SELECT n, count(*) FROM w JOIN {self.table('y')} ON k = {self.key('y')} GROUP BY 1",
        )

    def distinct(self):
        key = self.key("x")
        if self.chance.random() < 0.5:
            return f"SELECT DISTINCT ON ({key}) x.id FROM {self.table('x')} ORDER BY x.v, x.id"
        return f"SELECT DISTINCT {key}, x.s FROM {self.tables(3)[0]}"
