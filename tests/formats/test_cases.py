"""The faults of other engines with files, on two nodes, with and without spilling."""

import csv
import gzip
import io
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import shoal
from shoal.formats import BadRecord, Reader
from tests.support.spilling import held


def test_lines_of_text(either, tmp_path):
    data = "\ufeffé€\r\n\r\na\u2028b\fc\n\nlast".encode()
    (tmp_path / "part-2").write_bytes(data)
    (tmp_path / "part-10.gz").write_bytes(gzip.compress(b"one\ntw") + gzip.compress(b"o\n"))
    for name, text in {"_SUCCESS": "?", ".hidden": "?", "part-3": ""}.items():
        (tmp_path / name).write_text(text)
    lines = ["é€", "", "a\u2028b\fc", "", "last"]
    assert held(either.read_text(tmp_path / "part-2", len(data))).collect() == lines
    assert held(either.read_text(tmp_path, 3)).collect() == [*lines, "one", "two"]
    assert held(either.read_text(tmp_path / "part-3", 3)).collect() == []


def test_rows_of_csv(either, tmp_path):
    quoted = "code,note,n\n" + '00123,"a\n7,b,2\nc",1\n8,5" disk,2\n' * 8
    (tmp_path / "1.csv").write_text(quoted)
    (tmp_path / "2.csv").write_text("Our stock\n\nn;code;note\n;;\n3;9;x\n")
    (tmp_path / "3.csv").write_text("note\tn\tcode\ny\t1.5\t10\n")
    rows = [row | {"n": float(row["n"])} for row in csv.DictReader(io.StringIO(quoted))]
    rows += [{"code": "9", "note": "x", "n": 3.0}, {"code": "10", "note": "y", "n": 1.5}]
    assert repr(held(either.read_csv(tmp_path, 12)).collect()) == repr(rows)


def test_a_fraction_after_a_million_whole_numbers_makes_them_all_floats(either, tmp_path):
    (tmp_path / "a.csv").write_text("n\n0\n" + "7\n" * 1_000_000 + "1.5\n")
    odd = either.read_csv(tmp_path / "a.csv", 2).filter(lambda row: row["n"] != 7)
    assert repr(held(odd).collect()) == repr([{"n": 0.0}, {"n": 1.5}])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("b", b"good\ncaf\xe9\n", r"b, line 2: byte 0xe9 is not utf-8.*encoding="),
        ("b.gz", gzip.compress(b"good\n")[:-3], "is cut short"),
    ],
    ids=["encoding", "truncated"],
)
def test_a_file_that_goes_wrong_after_others_were_read(either, tmp_path, name, data, cause):
    (tmp_path / "a").write_text("good\n" * 10)
    (tmp_path / name).write_bytes(data)
    lines = either.read_text(tmp_path / "a") + either.read_text(tmp_path / name, 1)
    with pytest.raises(shoal.InputError, match=cause):
        list(held(lines))


@pytest.mark.refused
@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"a,b\n1,2\n3,caf\xe9\n", r"a\.csv, line 3: byte 0xe9 is not utf-8.*encoding="),
        ("a.csv", b"a,b;c\nx,y;z\n", "pass delimiter="),
        ("a.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-3], "is cut short"),
        ("b.csv", b"", "matches no file"),
    ],
    ids=["encoding", "separator", "truncated", "glob"],
)
def test_input_that_is_refused(either, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(shoal.InputError, match=cause):
        held(either.read_csv(tmp_path / "a.*", 3)).count()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_keys_of_later_records_are_columns_of_every_part(either, tmp_path, kind):
    records = held(either.parallelize([{"a": 1}, {"a": 2}, {"a": 1.5, "b": "x"}], 3))
    getattr(records.repartition(2), f"write_{kind}")(tmp_path / "out")
    parts = [getattr(either, f"read_{kind}")(part) for part in tmp_path.glob("out/part-*")]
    rows = sorted((row for part in parts for row in part.collect()), key=lambda row: row["a"])
    assert rows == [{"a": 1, "b": None}, {"a": 1.5, "b": "x"}, {"a": 2, "b": None}]


@pytest.mark.refused
def test_an_output_that_exists_is_refused(either, tmp_path):
    rows = held(either.range(4, partitions=2)).sort_by(abs).map(lambda n: {"n": n})
    with pytest.raises(shoal.OutputError, match="already exists"):
        rows.write_csv(tmp_path)


def test_an_output_replaces_its_own_input_only_whole(either, tmp_path):
    either.parallelize([{"n": 1}, {"n": 2}], 2).write_csv(out := tmp_path / "out")
    before = held(either.read_csv(out, 2))
    doubled = before.map(lambda row: {"n": 2 * row["n"]})
    with pytest.raises(shoal.TaskError):
        before.map(lambda row: 1 / (row["n"] - 2)).write_text(out, overwrite=True)
    doubled.write_csv(out, overwrite=True)
    assert either.read_csv(out).collect() == [{"n": 2}, {"n": 4}]


def test_an_input_that_changes(either, tmp_path):
    (path := tmp_path / "in").write_text("1\n2\n")
    before = either.read_text(path, 2)
    path.write_text("3\n4\n5\n")
    with pytest.raises(shoal.InputError, match="changed while the job was using it"):
        held(before).collect()
    assert held(either.read_text(path, 2)).collect() == ["3", "4", "5"]


def test_a_table_gets_every_row_or_none(either, tmp_path):
    url, numbers = f"sqlite:///{tmp_path}/a.db", held(either.range(9, partitions=3))
    numbers.map(lambda n: {"id": n}).write_database(url, "t", key="id")
    with pytest.raises(shoal.OutputError, match="no value for key 'id'"):
        numbers.map(lambda n: {"id": n - 8 or None}).write_database(url, "t", "upsert", key="id")
    assert either.read_database(url, "t").collect() == [{"id": n} for n in range(9)]


def test_a_driver_that_dies_just_after_a_commit_writes_nothing_twice(cluster, budget, tmp_path):
    source = """
        import os
        def die_once(note):
            if not os.path.exists(note):
                os.mkdir(note)
                os._exit(1)

        def main(sc, folder: str):
            rows = sc.range(4, partitions=2).sort_by(lambda n: (n, "k" * 999), partitions=2)
            rows.map(lambda n: {"n": n}).write_database(f"sqlite:///{folder}/db", "t", "append")
            die_once(f"{folder}/after the table")
            rows.write_text(f"{folder}/out")
            die_once(f"{folder}/after the folder")
            table = [row["n"] for row in sc.read_database(f"sqlite:///{folder}/db", "t")]
            return table, sc.read_text(f"{folder}/out").map(int).collect()
    """
    job = cluster.run(source, budget, folder=tmp_path)
    assert job["result"] == [[0, 1, 2, 3]] * 2, job["error"]


class Fixed(Reader):
    """Each record is a number in four bytes."""

    def splits(self, file):
        return True

    def read(self, piece):
        with piece.file.open() as file:
            for at in range(-(-piece.start // 4) * 4, piece.stop, 4):
                file.seek(at)
                text = file.read(4)
                yield [int(text)] if text.isdigit() else BadRecord(text, f"byte {at}", "no number")


def test_a_source_of_the_users_own(cluster, tmp_path):
    (tmp_path / "in").write_text("000100020003oops0005")
    with cluster.connect(max_bad_records=1) as sc:
        assert sc.read(Fixed(), tmp_path / "in", 3).glom().collect() == [[1, 2], [3], [5]]
        assert [(b["record"], b["origin"]) for b in sc.bad_records()] == [(b"oops", "byte 12")]


@dataclass
class OneFile:
    target: str

    def staging(self, commit_id):
        return Path(f"{self.target}.{commit_id}")

    def prepare(self, commit_id):
        if Path(self.target).exists():
            raise shoal.OutputError("it is taken")
        self.staging(commit_id).mkdir()

    def stage(self, commit_id, partition, attempt, batches):
        part = self.staging(commit_id) / f"{partition}.{attempt}"
        part.write_text(json.dumps([record for batch in batches for record in batch]))
        if part.name == "1.1":
            raise OSError("the first attempt fails after it has staged its part")
        return part

    def commit(self, commit_id, attempt, receipts):
        Path(self.target).write_text("".join(part.read_text() for part in receipts))
        self.abort(commit_id)

    def abort(self, commit_id):
        shutil.rmtree(self.staging(commit_id))


def test_a_sink_of_the_users_own_gets_each_record_once_or_none(sc, tmp_path):
    numbers, sink = sc.range(4, partitions=2), OneFile(str(tmp_path / "out"))
    with pytest.raises(shoal.TaskError, match="ZeroDivisionError"):
        numbers.map(lambda n: 1 / n).write_to(sink)
    assert list(tmp_path.iterdir()) == []
    numbers.write_to(sink)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[0, 1][2, 3]"]
    with pytest.raises(shoal.OutputError, match="it is taken"):
        numbers.write_to(sink)
