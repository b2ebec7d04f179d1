"""Files as people save them, cut at any point."""

import bz2
import csv
import datetime as dt
import gzip
import io
import json
import pickle
from contextlib import contextmanager

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shoal
from shoal.formats import Piece, Reader, Writer
from shoal.formats.csv import CsvSurvey
from shoal.formats.csv_layout import Dialect
from shoal.formats.csv_rows import CsvRows
from shoal.formats.json import JsonReader
from shoal.formats.text import TextReader
from shoal.storage.paths import list_inputs


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    """The two pieces of a file, for every point at which it can be cut."""
    path = tmp_path_factory.mktemp("cut") / "file"

    def pieces(data):
        path.write_bytes(data)
        (file,) = list_inputs(path, None)
        whole = [[Piece(file, 0, file.size)]]
        return whole + [
            [Piece(file, 0, at), Piece(file, at, file.size)] for at in range(1, len(data))
        ]

    return pieces


def read(reader, pieces):
    return [record for piece in pieces for batch in reader.read(piece) for record in batch]


def read_csv(pieces, types=None, **dialect):
    survey = CsvSurvey(CsvRows(dialect=Dialect(**dialect)), {}, types, None)
    reader = survey.decide(read(survey, pieces))
    batches = (batch for piece in pieces for batch in reader.scan(piece, [*reader.columns], ()))
    return [row for batch in batches for row in batch.to_pylist()]


def test_every_line_once_at_any_cut(cut):
    for pieces in cut("\ufeffé€\r\n\r\na\u2028b\fc\n\nlast".encode()):
        assert read(TextReader(), pieces) == ["é€", "", "a\u2028b\fc", "", "last"]


FIELD = st.sampled_from(["a", '5" disk', 'x""', '"a\nb"', '"\n"', '",\n,"', '"""\r\n"""', '"q"r"s'])


@given(st.lists(st.tuples(FIELD, FIELD).map(",".join), min_size=1, max_size=3))
def test_csv_at_any_cut_is_what_one_sequential_reader_gives(cut, rows):
    text = "\n".join(["one,two", *rows])
    expected = list(csv.DictReader(io.StringIO(text, newline="")))
    for pieces in cut(text.encode()):
        assert read_csv(pieces, str, delimiter=",", header=1) == expected


CLEAN = [
    {"code": "00123", "price": 1234.5, "day": dt.date(2024, 1, 31), "ok": True},
    {"code": "7", "price": None, "day": dt.date(2024, 2, 1), "ok": False},
]
SAVED = [
    "code,price,day,ok\n00123,1234.5,2024-01-31,true\n7,,2024-02-01,false\n",
    "\ufeffcode;price;day;ok\r\n00123;1.234,5;31.01.2024;TRUE\r\n;;;\r\n7;;01.02.2024;FALSE\r\n",
    "All sales\n\ncode\tprice\tday\tok\n00123\t1,234.5\t1/31/2024\tTrue\n7\tN/A\t2/1/2024\tFalse",
    "Sales,,,\ncode, price, day, ok\n00123, 1234.5, 2024-01-31, true\n \n7, , 2024-02-01, false\n",
    "code,price,day,ok\n00123,1234.5,2024-01-31,true\ncode,price,day,ok\n7,,2024-02-01,false\n",
]


@pytest.mark.parametrize("text", SAVED)
def test_csv_as_people_save_it(cut, text):
    for pieces in cut(text.encode())[::9]:
        assert read_csv(pieces) == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,day\nx,01/02/2024\n", "'01/02/2024', can be read in two ways.*%d/%m/%Y"),
        ("a;n\nx;1.234\n", "'1.234', can be read in two ways.*decimal="),
        ("1,x\n2,y\n", "line 1 looks like data"),
        ("a,b\n1,2\n3,4\n5\n", "line 4 has 1 fields"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote opens"),
        ("id,name,n\n1,x,2\nTotal,,2\n", "a row of totals"),
        ("a,a\nx,y\n", "two columns are named 'a'"),
        ("a,b;c\nx,y;z\n", "could be separated by ',' or by ';'"),
        ("a,b\n1,caf\xe9\n", "line 2: byte 0xe9 is not utf-8.*encoding="),
    ],
)
def test_csv_that_is_ambiguous_or_broken_names_the_cause(cut, text, cause):
    with pytest.raises(shoal.Error, match=cause):
        read_csv(cut(text.encode("latin-1"))[0])


@pytest.mark.parametrize("indent", [None, 2, "lines"])
def test_json_lines_and_documents(cut, indent):
    records = [{"a": [1, "]\n"]}, 2**70, float("inf"), "é"]
    lines = indent == "lines"
    text = "\r\n\n".join(map(json.dumps, records)) if lines else json.dumps(records, indent=indent)
    for pieces in cut(f"\ufeff{text}".encode()):
        assert read(JsonReader(), pieces) == records
    with pytest.raises(shoal.Error, match=r"line \d+ is not JSON"):
        read(JsonReader(), cut(text.replace("Infinity", "oops").encode())[0])


def test_types_and_columns_are_settled_for_the_whole_input(sc, tmp_path):
    (tmp_path / "part-10.csv").write_text("Name,n\nlast,1.5\n")
    (tmp_path / "part-2.csv").write_text("n,name\n" + "1,x\n" * 1_000_000)
    for skipped in ("_SUCCESS", ".hidden"):
        (tmp_path / skipped).write_text("?")
    rows = sc.read_csv(tmp_path, 5)
    assert repr(rows.first()) == "{'n': 1.0, 'name': 'x'}"
    assert rows.filter(lambda row: row["n"] != 1).collect() == [{"n": 1.5, "name": "last"}]
    with pytest.raises(shoal.Error, match=r"part-10.csv, line 2: '1.5' in column 'n' is not int"):
        sc.read_csv(tmp_path / "part-10.csv", types={"n": int}).collect()
    with pytest.raises(shoal.Error, match="matches no file"):
        sc.read_csv(tmp_path / "*.tsv")


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("zst", zstd)]
)
def test_every_member_is_read_and_a_cut_file_is_an_error(sc, tmp_path, suffix, pack):
    data = pack(b"one\ntw") + pack(b"o\nthree\n")
    (tmp_path / f"whole.{suffix}").write_bytes(data)
    (tmp_path / f"cut.{suffix}").write_bytes(data[:-3])
    assert sc.read_text(tmp_path / "whole.*", 3).collect() == ["one", "two", "three"]
    with pytest.raises(shoal.Error, match=f"cut.{suffix} is cut short"):
        sc.read_text(tmp_path / "cut.*").collect()


def test_other_encodings_and_whole_files(sc, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "wide").write_bytes(wide := "a\tb\r\né\t1\r\n".encode("utf-16"))
    assert sc.read_csv(tmp_path, 3, encoding="utf-16").collect() == [{"a": "é", "b": 1}]
    with pytest.raises(shoal.Error, match="encoding='utf-16'"):
        sc.read_text(tmp_path).collect()
    assert sc.read_files(tmp_path).values().collect() == [b"", wide]


def test_an_error_names_the_line_of_its_record(cluster, tmp_path):
    (tmp_path / "a.csv").write_text('A title\nn,t\n1,"two\nlines"\n\n0,x\n')
    (tmp_path / "a.jsonl").write_text('{"n": 1}\n\n{"n": 0}\n')
    with cluster.connect(retries=0) as sc:
        with pytest.raises(shoal.TaskError, match=r"a\.csv, line 6"):
            sc.read_csv(tmp_path / "a.csv").map(lambda row: 1 / row["n"]).collect()
        with pytest.raises(shoal.TaskError, match=r"a\.jsonl, line 3"):
            sc.read_json(tmp_path / "a.jsonl").map(lambda row: 1 / row["n"]).collect()


def test_an_output_may_replace_its_own_input_but_only_when_asked(sc, tmp_path):
    sc.parallelize([{"n": 1}, {"n": 2}], 2).write_csv(out := tmp_path / "out")
    before = sc.read_csv(out)
    doubled = before.map(lambda row: {"n": 2 * row["n"]})
    with pytest.raises(shoal.Error, match="already exists"):
        doubled.write_csv(out)
    doubled.write_csv(out, overwrite=True)
    assert sc.read_csv(out).collect() == [{"n": 2}, {"n": 4}]
    with pytest.raises(shoal.Error, match=r"changed|cannot read"):
        before.collect()


class PickleReader(Reader):
    def read(self, piece):
        with piece.file.open() as file:
            while file.tell() < piece.file.size:
                yield pickle.load(file)


class PickleWriter(Writer):
    suffix = ".pickle"

    @contextmanager
    def open(self, file):
        yield lambda batch: pickle.dump(batch, file)


def test_a_format_of_the_users_own(sc, tmp_path):
    sc.parallelize([{1}, {2}, {3}], 2).write(PickleWriter(), tmp_path / "out")
    assert sc.read(PickleReader(), tmp_path / "out").collect() == [{1}, {2}, {3}]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_json_document_in_another_encoding_names_the_argument(sc, tmp_path, encoding):
    (path := tmp_path / "a.json").write_text('[\n"café"\n]', encoding)
    with pytest.raises(shoal.Error, match=rf"a\.json, line .*encoding='{encoding}'"):
        sc.read_json(str(path)).collect()
    assert sc.read_json(str(path), encoding=encoding).collect() == ["café"]
