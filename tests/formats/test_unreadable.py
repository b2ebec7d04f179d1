"""Records that a reader cannot parse are named, or set aside."""

import gzip

import pytest

import shoal

# Each has its bad records on lines 2 and 5, and a 0 on line 6.
SPOILT = {
    "a.txt": (b"1\n\xff\n2\n3\n\xe9\n0\n", [b"\xff", b"\xe9"], "is not utf-8"),
    "a.jsonl": (b'\n{"n": \n{"n": 1}\n{"n": 5}\n{n}\n{"n": 0}', ['{"n": ', "{n}"], "is not JSON"),
    "a.csv.gz": (gzip.compress(b'n,t\n7\n6,"two\nlines"\n1,2,3\n0,x\n'), ["7", "1,2,3"], "fields"),
}


def number(record):
    return int(record) if isinstance(record, str) else record["n"]


@pytest.mark.parametrize("name", SPOILT)
def test_unreadable_records_are_set_aside_once_with_file_line_and_error(cluster, tmp_path, name):
    data, records, error = SPOILT[name]
    (path := tmp_path / name).write_bytes(data)
    method = {"a.txt": "read_text", "a.jsonl": "read_json", "a.csv.gz": "read_csv"}[name]
    with cluster.connect(max_bad_records=3) as sc:
        numbers = getattr(sc, method)(path, 2).map(number)
        assert numbers.sum() == sum(numbers.sort_by(abs).collect()) == 6
        numbers.foreach(lambda n: 1 / n)
        bad = sc.bad_records().collect()
    assert [each["origin"] for each in bad] == [f"{path}, line {n}" for n in (2, 5, 6)]
    assert [each["record"] for each in bad] == [*records, 0]
    assert [error in each["error"] for each in bad] == [True, True, False]


def test_rows_of_many_files_are_set_aside_in_sql_too_and_count_for_the_whole_job(cluster, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for n in range(20):
        (folder / f"{n}.csv").write_text(f"n,t\n{n},x\n" + {3: "?!,y\n", 18: "1,2,3\n"}.get(n, ""))
    with cluster.connect(max_bad_records=2) as sc:
        rows = sc.read_csv(folder, 2, types={"n": int})
        assert sc.sql("SELECT sum(n) AS n FROM t", t=rows).collect() == [{"n": 190}]
        assert rows.count() == 20
        places = [each["origin"] for each in sc.bad_records()]
        assert places == [f"{folder}/{n}.csv, line 3" for n in (3, 18)]
    with cluster.connect(max_bad_records=1) as sc:
        with pytest.raises(shoal.OutputError, match="has 2 bad records"):
            sc.read_csv(folder, 2, types={"n": int}).write_parquet(tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_without_the_option_the_error_names_it(sc, tmp_path):
    (tmp_path / "a.jsonl").write_text("1\n2\noops\n")
    with pytest.raises(
        shoal.InputError, match=r"a\.jsonl, line 3: it is not JSON.*max_bad_records"
    ):
        sc.read_json(tmp_path / "a.jsonl").count()
