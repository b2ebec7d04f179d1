"""Records that a reader cannot parse are named, or set aside."""

import gzip
import io

import pyarrow as pa
import pytest

import shoal
from shoal.formats import BadRecord, Piece, lines
from shoal.formats.json import JsonReader
from shoal.formats.json_table import JsonColumns
from shoal.formats.text import TextReader
from shoal.runtime.bad_records import sift
from shoal.storage.paths import list_inputs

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


@pytest.mark.parametrize(
    ("reader", "form", "spoilt"),
    [(TextReader(), b"%d\n", b"\xe9\n"), (JsonReader(), b"%d\n\n", b"{\n\n")],
)
def test_many_bad_lines_leave_the_good_ones_in_few_batches(tmp_path, reader, form, spoilt):
    (tmp_path / "a").write_bytes(b"".join(form % n if n % 50 != 9 else spoilt for n in range(5000)))
    (file,) = list_inputs(tmp_path, None)
    found = list(reader.read(Piece(file, 0, file.size)))
    good = list(sift(iter(found), 100, None, gaps := []))
    assert [int(n) for batch in good for n in batch] == [n for n in range(5000) if n % 50 != 9]
    assert gaps == list(range(9, 4900, 49))
    assert [each.origin for each in found if isinstance(each, BadRecord)] == [
        f"{file.path}, line {1 + n * form.count(10):,}" for n in range(9, 5000, 50)
    ]
    assert len(good) < 20


def test_a_misfit_among_bad_json_lines_is_named_by_its_own_line(tmp_path):
    rows = ['{"n": 1}', "{"] * 20
    rows[30] = '{"n": "x"}'
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    (file,) = list_inputs(tmp_path, None)
    with pytest.raises(shoal.InputError, match="line 31: the field 'n' holds"):
        list(JsonColumns(JsonReader()).scan(Piece(file, 0, file.size), None, ()))


def test_pieces_with_bad_lines_do_not_each_reread_the_file(tmp_path, monkeypatch):
    read = []

    class Watched(io.BytesIO):
        def read(self, size):
            read.append(len(data := super().read(size)))
            return data

    data = (b"line\n" * 99 + b"caf\xe9\n") * 50
    (tmp_path / "a").write_bytes(data)
    (file,) = list_inputs(tmp_path, None)
    monkeypatch.setattr(lines, "_STRETCH", 64)
    monkeypatch.setattr(type(file), "open", lambda _: Watched(data))
    pieces = [Piece(file, at, at + 500) for at in reversed(range(0, len(data), 500))]
    found = [each for piece in pieces for each in TextReader().read(piece)]
    assert [each.origin for each in found if isinstance(each, BadRecord)] == [
        f"{file.path}, line {n:,}" for n in range(5000, 0, -100)
    ]
    assert sum(read) < 3 * len(data)


def test_without_the_option_the_error_names_it(sc, tmp_path):
    (tmp_path / "a.jsonl").write_text("1\n2\noops\n")
    with pytest.raises(
        shoal.InputError, match=r"a\.jsonl, line 3: it is not JSON.*max_bad_records"
    ):
        sc.read_json(tmp_path / "a.jsonl").count()


@pytest.mark.parametrize("before", [b"{n}", b"NaN", b"1"])
def test_two_json_values_on_one_line_are_read_whatever_is_near_them(tmp_path, before):
    (path := tmp_path / "a.jsonl").write_bytes(b"0\n" + before + b'\n{"n": 1}{"n": 2}\n')
    (file,) = list_inputs([str(path)], None)
    read = JsonReader().values(Piece(file, 0, file.size))
    values = [value for batch in read if isinstance(batch, list) for value in batch]
    assert values[-2:] == [{"n": 1}, {"n": 2}]


def test_records_after_a_line_with_two_are_named_by_their_own_lines(tmp_path):
    lines = ['{"n": 0}', '{"n": 1}{"n": 2}', "", "{", '{"n": "}{"}', "3 4", '{"n": 5}']
    (path := tmp_path / "a.jsonl").write_text("\n".join(lines))
    (file,) = list_inputs(path, None)
    named = [JsonReader().line_of(Piece(file, 0, file.size), index) for index in range(7)]
    assert named == [1, 2, 2, 4, 5, 6, 7]


@pytest.mark.parametrize("schema", [None, pa.schema({"n": pa.int64()})])
def test_a_json_record_over_two_lines_is_refused_wherever_the_file_is_cut(tmp_path, schema):
    (path := tmp_path / "a.jsonl").write_text('{"n": 0}\n{"n":\n1}\n{"n": 2}\n')
    (file,) = list_inputs(path, None)
    reader = JsonColumns(JsonReader(), schema)
    for cut in range(1, file.size + 1):
        pieces = Piece(file, 0, cut), Piece(file, cut, file.size)
        found = [each for piece in pieces for each in reader.scan(piece, ["n"], ())]
        bad = [each for each in found if isinstance(each, BadRecord)]
        assert [each.origin for each in bad] == [f"{file.path}, line {n}" for n in (2, 3)]
        assert "must end on the line where it begins" in bad[0].error
