"""What a writer wrote, its reader gives back."""

import datetime as dt
import math
import os
from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shoal
from shoal.dataset.table_reading import as_table

ROWS = [
    {"id": n, "name": f'n,"{n}"\n;é', "share": n / 2, "even": n % 2 == 0, "code": f"{n:05d}"}
    for n in range(50)
]


def by_id(dataset):
    return sorted(dataset.collect(), key=lambda row: row["id"])


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("csv", None), ("csv", "gzip"), ("json", "bzip2"), ("json", "zstd"), ("parquet", "zstd")],
)
def test_records_come_back(sc, tmp_path, kind, compression):
    getattr(sc.parallelize(ROWS, 3), f"write_{kind}")(tmp_path / "out", compression=compression)
    assert getattr(sc, f"read_{kind}")(tmp_path / "out", 4).collect() == ROWS


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_keys_of_later_records_become_columns_of_every_part(sc, tmp_path, kind):
    records = [{"a": 1}] * 5000 + [{"a": 1.5, "b": "x"}, {"c": dt.date(2024, 1, 2), "a": None}]
    getattr(sc.parallelize(records, 3), f"write_{kind}")(tmp_path / "out")
    expected = [{"a": None, "b": None, "c": None} | record for record in records]
    read = getattr(sc, f"read_{kind}")
    assert read(tmp_path / "out").collect() == expected
    assert list(read(tmp_path / "out" / f"part-00000.{kind}").collect()[0]) == ["a", "b", "c"]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_key_folders_are_written_read_and_replaced_one_by_one(sc, tmp_path, kind):
    out = tmp_path / "day=outside" / "out"
    cities = ["a/b", "São Paulo", None, "..", ""]
    rows = [{"id": n, "year": 2020 + n % 2, "city": cities[n % 5]} for n in range(20)]
    getattr(sc.parallelize(rows, 2), f"write_{kind}")(out, partition_by=["year", "city"])
    assert sorted(os.listdir(out)) == ["_SUCCESS", "year=2020", "year=2021"]
    assert by_id(getattr(sc, f"read_{kind}")(out)) == rows

    new = {"id": 99, "year": 2020, "city": "a/b"}
    getattr(sc.parallelize([new]), f"write_{kind}")(out, True, ["year", "city"])
    kept = [row for row in rows if (row["year"], row["city"]) != (2020, "a/b")]
    assert by_id(getattr(sc, f"read_{kind}")(out / "year=*")) == [*kept, new]


def test_text_in_key_folders(sc, tmp_path):
    lines = sc.parallelize([{"level": "warn", "line": "x"}, {"level": "info", "line": "y"}], 1)
    lines.write_text(tmp_path / "out", partition_by="level", compression="gzip")
    assert sc.read_text(tmp_path / "out/level=warn/part-00000.gz").collect() == ["x"]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_a_key_that_was_text_stays_text(sc, tmp_path, kind):
    rows = [{"id": 1, "zip.code": "75001", "day": "2024-01-02", "n": 12}]
    getattr(sc.parallelize(rows), f"write_{kind}")(
        tmp_path / "out", False, ["zip.code", "day", "n"]
    )
    assert os.listdir(tmp_path / "out/zip.code=75001") == ["day=2024-01-02"]
    assert getattr(sc, f"read_{kind}")(tmp_path / "out").collect() == rows


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("values", [["a", b"b"], [{"x": ["a"]}, {"x": [b"b"]}]])
def test_text_beside_bytes_is_refused(sc, tmp_path, values, partitions):
    records = sc.parallelize([{"v": value} for value in [values[0], *values]], partitions)
    with pytest.raises(shoal.Error, match="both text and bytes"):
        records.write_parquet(tmp_path / "out")


def test_columns_are_written_as_the_json_that_their_dicts_give(sc, tmp_path):
    columns = {'a"': [1, None], "plain": ["é", ""], "odd": ['"\n\\', "x"], "some": ["x", None]}
    columns |= {"f": [0.1, math.nan], "day": [dt.date(2024, 1, 2), None], "list": [["\n"], []]}
    pq.write_table(pa.table(columns | {"last": ["y", "z"]}), tmp_path / "in")
    rows = sc.read_parquet(tmp_path / "in")
    rows.write_json(tmp_path / "columns")
    rows.map(dict).write_json(tmp_path / "dicts")
    one, other = (sc.read_files(tmp_path / name).values().first() for name in ("columns", "dicts"))
    assert one == other
    assert one.startswith(b'{"a\\"":1,')


def test_dataclasses_named_tuples_and_tuples_with_names(sc, tmp_path):
    @dataclass
    class Point:
        x: int
        y: int

    sc.parallelize([Point(1, 2), namedtuple("P", "y x")(4, 3)], 1).write_csv(tmp_path / "named")
    sc.parallelize([(1, 2), (3, 4)], 1).write_csv(tmp_path / "plain", columns=["x", "y"])
    for name in ("named", "plain"):
        assert (tmp_path / name / "part-00000.csv").read_text() == "x,y\n1,2\n3,4\n"
    with pytest.raises(shoal.Error, match=r"\(1, 2\) has no column names"):
        sc.parallelize([(1, 2)]).write_csv(tmp_path / "unnamed")


def test_a_column_of_numbers_and_text_suits_csv_but_not_parquet(sc, tmp_path):
    mixed = sc.parallelize([{"a": 1}, {"a": "x"}, {"a": 2**70}, {"a": [1, "b"]}], 2)
    mixed.write_csv(tmp_path / "csv")
    found = [row["a"] for row in sc.read_csv(tmp_path / "csv").collect()]
    assert found == ["1", "x", str(2**70), '[1,"b"]']
    # The two kinds meet within one batch, or only when the parts' schemas are merged.
    within = sc.parallelize([{"a": 1}, {"a": "x"}] * 50, 1)
    with pytest.raises(shoal.Error, match="column 'a', which holds int and"):
        within.write_parquet(tmp_path / "parquet")
    with pytest.raises(shoal.Error, match="a has incompatible types: int64 vs string"):
        sc.parallelize([{"a": 1}, {"a": "x"}], 2).write_parquet(tmp_path / "parquet")
    assert not (tmp_path / "parquet").exists()


def test_formulas_stay_text_in_a_spreadsheet_and_come_back_unchanged(sc, tmp_path):
    rows = [{"n": -1, "t": t} for t in ["=1+1", "'=x", "@SUM(A1)", "@ann", "-5", "it's"]]
    sc.parallelize(rows, 1).write_csv(tmp_path / "out")
    written = (tmp_path / "out/part-00000.csv").read_text().split()[1:]
    assert written == [f"-1,{t}" for t in ["'=1+1", "''=x", "'@SUM(A1)", "@ann", "-5", "it's"]]
    assert sc.read_csv(tmp_path / "out").collect() == rows


@pytest.mark.parametrize("kind", ["text", "csv", "json", "parquet"])
def test_an_empty_dataset_reads_back_empty(sc, tmp_path, kind):
    getattr(sc.parallelize([], 2), f"write_{kind}")(tmp_path / "out")
    (tmp_path / "out" / "empty").touch()
    assert getattr(sc, f"read_{kind}")(tmp_path / "out").collect() == []


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_a_planner_learns_the_schema_and_narrows_the_scan(sc, tmp_path, kind):
    getattr(sc.parallelize(ROWS, 2), f"write_{kind}")(tmp_path / "out", partition_by="even")
    table = as_table(sc._session, getattr(sc, f"read_{kind}")(tmp_path / "out")._plan())
    assert dict(zip(table.schema.names, map(str, table.schema.types), strict=True)) == {
        "id": "int64",
        "name": "string",
        "share": "double",
        "code": "string",
        "even": "bool",
    }
    narrow = table.select(["code"], [("id", "<", 5), ("even", "=", True)])
    assert narrow.size < table.size / 4
    batches = list(sc._session.collect(narrow, "scan"))
    assert pa.Table.from_batches(batches).to_pydict() == {"code": ["00000", "00002", "00004"]}
    assert sum(map(len, sc._session.collect(table.select([]), "count"))) == len(ROWS)


def test_text_that_was_written_from_views_is_filtered_like_other_text(sc, tmp_path):
    rows = [{"s": s, "n": n, "tags": {"t": [s]}} for n, s in enumerate(["a", "b", None])]
    for name, text in {"views": pa.string_view(), "plain": pa.string()}.items():
        schema = pa.schema({"s": text, "n": pa.int64(), "tags": pa.struct({"t": pa.list_(text)})})
        pq.write_table(pa.Table.from_pylist(rows, schema), tmp_path / f"{name}.parquet")
    for wanted in [("s", "=", "b"), ("s", "not in", ["a"]), ("n", "=", 1)]:
        assert sc.read_parquet(tmp_path, filters=[wanted]).collect() == [rows[1]] * 2


def test_row_groups_and_columns_that_are_not_needed_stay_unread(sc, tmp_path):
    path = tmp_path / "data.parquet"
    table = pa.table({"id": range(4000), "text": [f"text {n}" for n in range(4000)]})
    pq.write_table(table, path, row_group_size=1000, write_page_checksum=True)
    assert sc.read_parquet(path, 7).collect() == table.to_pylist()
    data, footer = bytearray(path.read_bytes()), pq.read_metadata(path)
    for group, column in [(0, 0), (3, 1)]:
        data[footer.row_group(group).column(column).data_page_offset + 200] ^= 0xFF
    path.write_bytes(data)
    wanted = sc.read_parquet(path, columns=["id"], filters=[("id", ">=", 3998)])
    assert wanted.collect() == [{"id": 3998}, {"id": 3999}]
    with pytest.raises(shoal.Error, match=r"data\.parquet is damaged"):
        sc.read_parquet(path).collect()


def test_a_record_of_many_small_parquet_files_is_named_by_its_own(cramped, tmp_path):
    for n in range(20):
        pq.write_table(pa.table({"n": [n + 100, n]}), tmp_path / f"{n}.parquet")
    rows = cramped.read_parquet(tmp_path, 2)
    assert cramped.sql("SELECT count(*) AS n FROM t", t=rows).collect() == [{"n": 40}]
    with pytest.raises(shoal.TaskError, match=r"/13\.parquet: <lambda> raised ZeroDivisionError"):
        rows.map(lambda row: 1 / (row["n"] - 13)).count()


NOON = dt.datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    "values",
    [[NOON.date(), NOON], [NOON, NOON.replace(tzinfo=dt.UTC)], [[NOON.date(), NOON]]],
)
def test_dates_and_times_that_one_type_would_change_are_refused(cluster, tmp_path, values):
    with cluster.connect(retries=0) as sc:
        records = sc.parallelize([{"at": value} for value in [None, *values]], 1)
        with pytest.raises(shoal.Error, match="column 'at'"):
            records.write_parquet(str(tmp_path / "out"))
        with pytest.raises(shoal.Error, match=r"fit one type|time zone"):
            records.to_arrow()


@pytest.mark.parametrize(
    ("kind", "values"), [("csv", [0, 1, math.inf, -math.inf]), ("parquet", [0, Decimal("1.5")])]
)
def test_whole_numbers_share_a_column_with_other_numbers(sc, tmp_path, kind, values):
    getattr(sc.parallelize([{"n": n} for n in values], 1), f"write_{kind}")(str(tmp_path / "out"))
    assert [row["n"] for row in getattr(sc, f"read_{kind}")(str(tmp_path / "out"))] == values


def test_a_key_that_begins_with_a_dot_hides_no_folder(sc, tmp_path):
    sc.parallelize([{".k": "a", "v": 1}]).write_json(tmp_path / "out", partition_by=".k")
    assert sc.read_json(tmp_path / "out").collect() == [{".k": "a", "v": 1}]


@pytest.mark.parametrize("partitions", [1, 3])
def test_rows_that_look_like_totals_units_or_a_header_come_back(sc, tmp_path, partitions):
    pairs = [("word", "n"), ("x", "1"), ("y", "2"), ("word", "n"), ("z", "3"), ("Total", "6")]
    rows = [{"word": word, "n": n} for word, n in pairs]
    sc.parallelize(rows, partitions).write_csv(tmp_path / "out")
    assert sc.read_csv(tmp_path / "out").collect() == rows
