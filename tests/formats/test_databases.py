"""SQLite and PostgreSQL: read from one snapshot, written exactly once."""

import datetime as dt
import sqlite3
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from uuid import UUID

import numpy as np
import psycopg
import pytest

import shoal
from shoal.formats.databases import database_at
from shoal.formats.databases.base import SNAPSHOT_LOST, Query, Write
from shoal.formats.databases.values import kinds_in, settle
from tests.support.spilling import held
from tests.support.waiting import Gate, until


class Db:
    def __init__(self, url):
        self.url = url
        self.is_sqlite = url.startswith("sqlite")

    def run(self, statement):
        if self.is_sqlite:
            connection = sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None)
        else:
            connection = psycopg.connect(self.url, autocommit=True)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def tables(self):
        if self.is_sqlite:
            found = self.run("SELECT name FROM sqlite_master WHERE type = 'table'")
        else:
            found = self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {name for (name,) in found} - {"_shoal_commits"}


@pytest.fixture
def pg(postgres):
    return Db(postgres.new_database())


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("pg")
    return Db(f"sqlite:///{tmp_path}/a b?.db")


def test_each_mode(sc, db, tmp_path):
    def write(pairs, *mode, **options):
        records = sc.parallelize([{"id": id, "day": day} for id, day in pairs], 2)
        records.write_database(db.url, "t", *mode, **options)
        return db.run("SELECT id, day FROM t ORDER BY id")

    assert write([(1, "a"), (2, "b")], key="id") == [(1, "a"), (2, "b")]
    with pytest.raises(shoal.Error, match="already exists"):
        write([(3, "c")])
    assert write([(3, "b")], "append") == [(1, "a"), (2, "b"), (3, "b")]
    assert write([(4, "b")], "replace", where={"day": "b"}) == [(1, "a"), (4, "b")]
    assert write([(5, "c")], "replace", where="day LIKE 'a%'") == [(4, "b"), (5, "c")]
    twice = [(4, "x"), (4, "y"), (6, "z"), (4, "last")]
    assert write(twice, "upsert", key="id") == [(4, "last"), (5, "c"), (6, "z")]
    assert write([], "replace") == []
    assert db.tables() == {"t"}
    assert not list(tmp_path.glob(".shoal*"))


def test_names_and_values_stay_text(sc, db):
    record = {'a"; DROP TABLE x; --%s': "'); --\t\\N\n", "select": np.int64(3), "j": {"k": [1]}}
    sc.parallelize([record, {"later": 1.5}]).write_database(db.url, 'odd"name')
    first, second = sorted(
        sc.read_database(db.url, '"odd""name"').collect(), key=lambda row: row["later"] or 0
    )
    assert first == record | {"later": None} | ({"j": '{"k":[1]}'} if db.is_sqlite else {})
    assert second == dict.fromkeys(record) | {"later": 1.5}


def test_postgres_keeps_types(sc, pg):
    record = {"d": Decimal("1.10"), "big": 2**70, "day": dt.date(2024, 2, 29), "u": UUID(int=5)}
    record |= {"at": dt.datetime(2024, 1, 1, tzinfo=dt.UTC), "b": b"\0", "ok": True}
    sc.parallelize([record]).write_database(pg.url, "public.t")
    assert sc.read_database(pg.url, "t").collect() == [record]


def test_a_failure_halfway_or_at_the_commit_leaves_the_table_as_it_was(
    cluster, budget, db, tmp_path
):
    db.run("CREATE TABLE t (id integer PRIMARY KEY)")
    db.run("INSERT INTO t VALUES (-1)")
    with cluster.connect(retries=0, **budget) as sc:
        numbers = held(sc.range(4000, partitions=2))
        halfway = numbers.map(lambda n: {"id": n if n < 3900 else None})
        with pytest.raises(shoal.Error, match="no value for key 'id'"):
            halfway.write_database(db.url, "t", "upsert", key="id")
        with pytest.raises(shoal.Error, match=r"(?i)unique"):
            sc.parallelize([{"id": 1}] * 2, 2).write_database(db.url, "t", "replace")
        with pytest.raises(shoal.Error, match="has no column 'other'"):
            sc.parallelize([{"other": 1}]).write_database(db.url, "t", "append")
    assert db.run("SELECT id FROM t") == [(-1,)]
    assert db.tables() == {"t"}
    assert not list(tmp_path.glob(".shoal*"))


@dataclass
class Freezing:
    """A real sink. One attempt is given up halfway, but its writer lives on, frozen at the gate."""

    sink: object
    gate: Gate

    def __getattr__(self, name):
        if name.startswith("_") or name == "sink":
            raise AttributeError(name)
        return getattr(self.sink, name)

    def stage(self, commit_id, partition, attempt, batches):
        if (partition, attempt) == (1, 1):
            writer = partial(self.freeze, commit_id, partition, attempt, list(batches))
            threading.Thread(target=writer).start()
            self.gate.wait_for()
            raise TimeoutError("it has frozen")
        receipt = self.sink.stage(commit_id, partition, attempt, batches)
        if (partition, attempt) == (1, 2):
            raise ConnectionError("its report was lost")
        return receipt

    def freeze(self, commit_id, partition, attempt, batches):
        def halting():
            # Enough to fill the buffers on the way, so that rows have arrived and locks are held.
            yield from batches * 100
            self.gate.hold()
            yield from batches

        with suppress(shoal.Error):
            self.sink.stage(commit_id, partition, attempt, halting())
        (self.gate.folder / "ended").touch()

    def commit(self, commit_id, attempt, receipts):
        self.sink.commit(commit_id, attempt, receipts)
        if attempt == 1:
            self.gate.open()
            until((self.gate.folder / "ended").exists)
            raise ConnectionError("its report was lost")


def test_a_writer_that_freezes_is_replaced_and_wakes_adds_no_row(
    cluster, budget, db, gate, tmp_path
):
    sink = database_at(db.url, None).sink(Write("t", "append", columns={"n": "int"}))
    with cluster.connect(retries=2, **budget) as sc:
        held(sc.range(1000, partitions=2)).map(lambda n: {"n": n}).write_to(Freezing(sink, gate))
    assert (gate.folder / "ended").exists()
    assert db.run("SELECT count(*), count(DISTINCT n) FROM t") == [(1000, 1000)]
    assert db.tables() == {"t"}
    assert not list(tmp_path.glob(".shoal*"))


def test_a_dataset_keeps_the_rows_of_one_moment_in_their_order(sc, db):
    sc.range(10_000).map(lambda n: {"n": n}).write_database(db.url, "t")
    query = f"SELECT n FROM t WHERE n >= {'?' if db.is_sqlite else '%s'} ORDER BY n DESC;"
    rows = sc.read_database(db.url, query, 3, params=[10])
    db.run("DELETE FROM t")
    assert [row["n"] for row in rows.collect()] == list(range(9_999, 9, -1))
    assert rows.map_partitions(lambda each: [sum(1 for _ in each)]).collect() == pytest.approx(
        [3330] * 3, abs=5
    )


@pytest.mark.parametrize("query", [Query("t"), Query("SELECT * FROM t -- all", split_by="k")])
def test_shares_of_postgres_see_one_snapshot(pg, query):
    pg.run(
        "CREATE TABLE t AS SELECT n, nullif(n % 7, 3)::text AS k FROM generate_series(1, 5000) n"
    )
    with database_at(pg.url, None).snapshot(query, 4) as shares:
        found = []
        for share in shares:
            pg.run("UPDATE t SET n = -n, k = 'moved'")
            found.append([row["n"] for batch in share.read() for row in batch])
    assert len(found) == 4
    assert all(found)
    assert sorted(n for share in found for n in share) == list(range(1, 5001))
    with pytest.raises(shoal.Error, match=SNAPSHOT_LOST):
        until(lambda: not list(shares[0].read()))


def test_a_query_cannot_write_and_its_errors_are_named(sc, db):
    db.run("CREATE TABLE t AS SELECT 1 AS n")
    for query, cause in [
        ("SELECT missing FROM t", "missing"),
        ("SELECT n, n FROM t", "two columns named 'n'"),
        ("DELETE FROM t RETURNING n", "readonly|DELETE"),
    ]:
        with pytest.raises(shoal.Error, match=cause):
            sc.read_database(db.url, query)
    assert db.run("SELECT n FROM t") == [(1,)]


def test_no_error_or_target_shows_the_password(sc, pg):
    url = pg.url.replace("shoal@", "shoal:hunter2@")
    assert "hunter2" not in database_at(url, None).sink(Write("t")).target
    for broken in [url + "_absent", url + "?no_such=1", url.replace("postgresql", "mysql")]:
        with pytest.raises(shoal.Error) as raised:
            sc.read_database(broken, "t")
        assert "hunter2" not in str(raised.value)


def test_a_date_beside_a_time_does_not_hide_its_zone():
    noon = dt.datetime(2024, 1, 2, 12, tzinfo=dt.UTC)
    with pytest.raises(shoal.Error, match="holds date and zoned"):
        settle([kinds_in([{"at": noon.date()}, {"at": noon}])])


def test_a_quoted_name_that_is_no_column_is_refused_and_nothing_is_lost(sc, db):
    db.run("""CREATE TABLE t AS SELECT 1 AS a, '"b"' AS "odd""`name" """)
    with pytest.raises(shoal.Error, match=r'no such column: b|column "b" does not exist'):
        sc.parallelize([{"a": 5}]).write_database(db.url, "t", "replace", where='"b" <> 1')
    for query in ['SELECT "b" FROM t', """SELECT a /* it's */ FROM t WHERE "b" <> 'x'"""]:
        with pytest.raises(shoal.Error, match=r'no such column: b|column "b" does not exist'):
            sc.read_database(db.url, query)
    query = """SELECT "a" FROM "t" -- "b"\n WHERE "odd""`name" = '"b"'"""
    assert sc.read_database(db.url, query).collect() == [{"a": 1}]
    sc.parallelize([{"a": 5}]).write_database(db.url, "t", "replace", where='"a" = 1')
    assert db.run("SELECT a FROM t") == [(5,)]


def test_a_table_is_read_by_the_name_that_it_was_written_with(sc, db):
    names = ["order", "my-t", "My Table", "Mixed", 'odd"name', "public.user"]
    if not db.is_sqlite:
        names.append("mixed")
    for name in names:
        sc.parallelize([{"name": name}]).write_database(db.url, name)
    for name in names:
        assert sc.read_database(db.url, name).collect() == [{"name": name}]


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_whole_number_is_never_rounded_to_a_float(sc, db, partitions):
    def write(numbers, table):
        records = sc.parallelize([{"a": number} for number in numbers], partitions)
        records.write_database(db.url, table, "append")
        return db.run(f"SELECT a FROM {table} ORDER BY a")

    odd = 2**53 + 1
    with pytest.raises(shoal.OutputError, match=f"column 'a' .* would round {odd}"):
        write([odd, 0.5], "t")
    with pytest.raises(shoal.OutputError, match="column 'a' holds decimal and float"):
        write([0.5, 0.5, 2**70], "t")
    assert write([2**53, 0.5], "t") == [(0.5,), (2**53,)]
    with pytest.raises(shoal.OutputError, match=f"would round {odd}"):
        write([odd], "t")
    db.run("CREATE TABLE exact (a numeric)")
    assert write([odd, 0.5], "exact") == [(0.5,), (odd,)]


def test_text_beside_nested_values_stays_as_it_is(sc, db):
    records = sc.parallelize([{"a": "x"}, {"a": [1]}, {"a": dt.date(2024, 1, 2)}], 1)
    records.write_database(db.url, "new")
    db.run("CREATE TABLE old (a text)")
    records.write_database(db.url, "old", "append")
    assert db.run("SELECT a FROM old") == [("x",), ("[1]",), ("2024-01-02",)]
    nested = "[1]" if db.is_sqlite else [1]
    assert db.run("SELECT a FROM new") == [("x",), (nested,), ("2024-01-02",)]


def test_text_is_not_split_into_an_array(sc, pg):
    pg.run("CREATE TABLE t (a text[])")
    sc.parallelize([{"a": ("x", "y")}]).write_database(pg.url, "t", "append")
    with pytest.raises(shoal.OutputError, match="cannot store 'xy' in a column of arrays"):
        sc.parallelize([{"a": ["x"]}, {"a": "xy"}]).write_database(pg.url, "t", "append")
    assert pg.run("SELECT a FROM t") == [(["x", "y"],)]


def test_a_domain_is_written_as_the_type_that_it_rests_on(sc, pg):
    for name, base in {"j": "jsonb", "a": "int[]", "r": "real"}.items():
        pg.run(f"CREATE DOMAIN {name}1 AS {base}")
        pg.run(f"CREATE DOMAIN {name}2 AS {name}1")
    pg.run("CREATE TABLE t (j j2, a a2, r r2)")
    records = [{"j": "12", "a": [1], "r": 2**24}, {"j": [1], "a": [], "r": 1}]
    sc.parallelize(records, 1).write_database(pg.url, "t", "append")
    with pytest.raises(shoal.OutputError, match="would round 16777217"):
        sc.parallelize([{"r": 2**24 + 1}]).write_database(pg.url, "t", "append")
    assert pg.run("SELECT j, a, r::int FROM t") == [("12", [1], 2**24), ([1], [], 1)]


def test_nan_never_becomes_null(sc, db):
    records = sc.parallelize([{"a": 1}, {"a": None}, {"a": np.float32("nan")}])
    if db.is_sqlite:
        with pytest.raises(shoal.OutputError, match="column 'a' holds NaN"):
            records.write_database(db.url, "t")
        assert db.tables() == set()
    else:
        records.write_database(db.url, "t")
        assert db.run("SELECT a::text FROM t ORDER BY a") == [("1",), ("NaN",), (None,)]


def test_parameters_compare_as_the_values_that_they_are(sc, db):
    def found(test, params):
        if not db.is_sqlite:
            test = test.replace("?", "%s").replace(":least", "%(least)s")
        rows = sc.read_database(db.url, f"SELECT n FROM t WHERE {test} ORDER BY n", params=params)
        return [row["n"] for row in rows.collect()]

    prices = enumerate(map(Decimal, ["1.10", "9.50", "10.00"]))
    records = [{"n": n, "price": price, "u": UUID(int=n)} for n, price in prices]
    sc.parallelize(records).write_database(db.url, "t")
    if db.is_sqlite:
        with pytest.raises(shoal.InputError, match=r"no decimals; pass str\(Decimal"):
            found("price IN (?)", [Decimal("1.10")])
        assert found("price IN (?)", [str(Decimal("1.10"))]) == [0]
    else:
        assert found("price IN (?)", [Decimal("1.10")]) == [0]
    assert found("n > :least", {"least": np.int64(1)}) == [2]
    assert found("n < ? AND n * 2 > ?", [np.int64(2), 1.5]) == [1]
    assert found("u = ?", [UUID(int=1)]) == [1]


def test_columns_match_in_any_letter_case(sc, db):
    def write(records, *mode, **options):
        sc.parallelize(records).write_database(db.url, "t", *mode, **options)
        return db.run("SELECT * FROM t ORDER BY id")

    write([{"id": 1, "Day": "a"}], key="id")
    assert write([{"ID": 2, "day": "b"}], "append") == [(1, "a"), (2, "b")]
    assert write([{"ID": 2, "DAY": "c"}], "upsert", key="ID") == [(1, "a"), (2, "c")]
    assert write([{"Id": 3}], "replace", where={"day": "a"}) == [(2, "c"), (3, None)]
    with pytest.raises(shoal.OutputError, match="'id' and 'ID' are one column"):
        write([{"id": 4, "ID": 5}], "append")
