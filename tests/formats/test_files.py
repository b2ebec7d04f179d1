"""Files as people save them, cut at any point."""

import bz2
import gzip
import json
import pickle
from contextlib import contextmanager

import pyarrow as pa
import pytest

import shoal
from shoal.formats import Reader, Writer
from shoal.formats.csv.rows import CsvRows
from shoal.formats.csv.survey import CsvSurvey
from shoal.formats.json import JsonReader
from shoal.formats.text import TextReader
from tests.formats.reading import read


def test_every_line_once_at_any_cut(cut):
    for pieces in cut("\ufeffé€\r\n\r\na\u2028b\fc\n\nlast".encode()):
        assert read(TextReader(), pieces) == ["é€", "", "a\u2028b\fc", "", "last"]


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize(
    "reader", [TextReader(), JsonReader(), CsvSurvey(CsvRows(), {}, None, None)]
)
def test_utf16_without_a_mark_names_its_encoding(cut, reader, order):
    with pytest.raises(shoal.Error, match=f"encoding='utf-16-{order}'"):
        read(reader, cut('"a"\n1\n'.encode(f"utf-16-{order}"))[0])


@pytest.mark.parametrize("indent", [None, 2, "lines"])
def test_json_lines_and_documents(cut, indent):
    records = [{"a": [1, "]\n"]}, 2**70, float("inf"), "é"]
    lines = indent == "lines"
    text = "\r\n\n".join(map(json.dumps, records)) if lines else json.dumps(records, indent=indent)
    for pieces in cut(f"\ufeff{text}".encode()):
        assert read(JsonReader(), pieces) == records
    with pytest.raises(shoal.Error, match=r"line \d+: it is not JSON"):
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


def test_short_rows_are_read_when_asked_in_python_and_in_sql(sc, tmp_path):
    (path := tmp_path / "a.csv").write_text("a,n\nx,1\ny")
    rows = [{"a": "x", "n": 1}, {"a": "y", "n": None}]
    assert sc.read_csv(path, ragged=True).collect() == rows
    assert sc.sql(f"FROM read_csv('{path}', null_padding = true) ORDER BY a").collect() == rows


def test_joined_text_files_lose_each_byte_order_mark(cut):
    for pieces in cut("\ufeffa\n\ufeffb\ufeff\n".encode()):
        assert read(TextReader(), pieces) == ["a", "b\ufeff"]
