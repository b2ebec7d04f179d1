import os
import sqlite3
from contextlib import closing

import pytest

import shoal
from shoal.storage.inputs import InputFile
from tests.support.blocks import put
from tests.support.needs import need


def test_a_later_job_reads_only_new_files(cluster, folders):
    def run():
        with cluster.connect() as sc:
            doubled = sc.watch(folders.input, "json", max_files=2).map(lambda n: 2 * n)
            return doubled.write_json(folders.output, until_idle=0)

    for number in range(3):
        folders.drop(number, number + 10)
    assert (run().batches, folders.written()) == (2, [0, 20, 2, 22, 4, 24])
    folders.drop(50)
    (folders.input / "upload.json.part").write_text("{")
    progress = run()
    assert (progress.batches, progress.records, progress.lag) == (3, 7, 0)
    assert folders.written()[6:] == [100]
    assert not list(folders.output.parent.glob(".shoal*"))


def test_bad_records_of_every_batch_are_kept_outside_the_jobs_limit(cluster, folders):
    for number in range(3):
        (folders.input / f"{number}.jsonl").write_text(f"1\noops {number}\n0\n")
    with cluster.connect(max_bad_records=1) as sc:
        inverses = sc.watch(folders.input, "json", max_files=1).map(lambda n: 1 / n)
        inverses.write_json(folders.output, until_idle=0)
        assert sc.parallelize(["1", "x"]).map(int).sum() == 1
        bad = sc.bad_records().collect()
        assert sc.counter("bad records").value == 7
    assert [each["record"] for each in bad] == ["x", "oops 0", 0, "oops 1", 0, "oops 2", 0]
    assert bad[-1]["origin"] == f"{folders.input}/2.jsonl, line 3"
    assert folders.written() == [1, 1, 1]
    with cluster.connect() as later:
        assert later.bad_records(sc.job_id).collect() == bad


def test_added_lines_are_read_and_a_rewritten_file_is_refused(sc, folders):
    log, lines = folders.input / "log", sc.watch(folders.input)
    log.write_text("one\n")
    lines.write_json(folders.output, until_idle=0)
    log.write_text("one\ntwo\n")
    lines.write_json(folders.output, until_idle=0)
    log.write_text("other\nlines\n")
    with pytest.raises(shoal.InputError, match="changed after the stream had read it"):
        lines.write_json(folders.output, until_idle=0)
    assert folders.written() == ["one", "two"]


def test_rotated_logs_are_read_once_and_touched_ones_not_again(sc, folders):
    need(InputFile(str(folders.input), 0, "").identity(), "a file system that keeps birth times")
    log, first, second = (folders.input / f"log{suffix}" for suffix in ("", ".1", ".2"))

    def run():
        sc.watch(folders.input).write_json(folders.output, until_idle=0)
        return folders.written()

    log.write_text("start\n")
    run()
    with log.open("a") as file:
        file.write("last words\n")
    log.rename(first)
    log.write_text("start\n")
    assert run() == ["start", "start", "last words"]
    first.rename(second)
    log.rename(first)
    os.utime(second, (1, 1))
    assert run()[3:] == []
    # It may well get the inode of the file that has gone, and it has the same contents.
    first.unlink()
    (folders.input / "other").write_text("start\n")
    assert run()[3:] == ["start"]
    second.write_text("START\nlast words\n")
    with pytest.raises(shoal.InputError, match=r"log\.2 was changed"):
        run()


def test_a_stored_folder_may_be_emptied_and_the_stream_lets_go_of_its_files(sc, cluster):
    first, batches = put(cluster, "emptied/a", b"a\n"), []

    def tidy(batch, number):
        batches.append(batch.collect())
        if number == 1:
            cluster.api.post("/files/emptied/a", json={"to": "emptied/b"}).raise_for_status()
            put(cluster, "emptied/c", b"a\n")
        else:
            cluster.api.delete("/files/emptied", params={"recursive": True}).raise_for_status()

    for _ in range(2):
        sc.watch("shoal://emptied").foreach_batch(tidy, name="emptied", until_idle=0)
    assert batches == [["a"], ["a"]]
    with closing(sqlite3.connect(cluster.home / "shoal.sqlite3", timeout=60)) as database:
        held = database.execute("SELECT * FROM cluster_hold WHERE file_id = ?", [first])
        assert held.fetchall() == []


def test_a_glob_may_match_nothing_also_on_a_distant_node(sc, folders, monkeypatch):
    monkeypatch.setattr("shoal.storage.paths.is_loopback", lambda url: False)
    monkeypatch.setattr(sc._session.client.blocks.link, "here", "a node")
    assert sc.watch(folders.input / "*.log").write_text(folders.output, until_idle=0).batches == 0


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_tables_in_and_out(sc, folders, format):
    rows = [{"day": "a", "n": 1}, {"day": "b", "n": 2}]
    getattr(sc.parallelize(rows), f"write_{format}")(folders.input / "first")
    write = getattr(sc.watch(folders.input, format), f"write_{format}")
    write(folders.output, partition_by="day", until_idle=0)
    assert getattr(sc, f"read_{format}")(folders.output).collect() == rows


def test_the_block_store_in_and_out(sc):
    sc.parallelize(["a", "b"]).write_text("shoal://watched/1")
    lines = sc.watch("shoal://watched")
    lines.write_text("shoal://copied", until_idle=0)
    sc.parallelize(["c"]).write_text("shoal://watched/2")
    lines.write_text("shoal://copied", until_idle=0)
    assert sc.read_text("shoal://copied").collect() == ["a", "b", "c"]


def test_redis_batches_are_bounded_and_report_their_lag(sc, source):
    source.add("bounded", *({"n": n} for n in range(25)))
    batches, lags = [], []
    sc.read_stream(source.url, "bounded", max_records=10, id_field="id").foreach_batch(
        lambda batch, _: batches.append(batch.collect()),
        name="bounded",
        until=lambda progress: lags.append(progress.lag),
        until_idle=0,
    )
    assert [len(batch) for batch in batches] == [10, 10, 5]
    assert [int(record["n"]) for batch in batches for record in batch] == list(range(25))
    assert len({record["id"] for batch in batches for record in batch}) == 25
    assert lags == [0, 15, 5, 0]


def test_entries_trimmed_before_they_were_read_are_not_passed_over(sc, source, folders):
    def run(**options):
        numbers = sc.read_stream(source.url, "trimmed", **options).map(lambda e: int(e["n"]))
        numbers.write_json(folders.output, until_idle=0)

    source.add("trimmed", {"n": 0})
    run()
    source.add("trimmed", {"n": 1})
    source.client.xtrim("trimmed", 1, approximate=False)
    run()
    source.add("trimmed", {"n": 2}, {"n": 3}, {"n": 4})
    source.client.xtrim("trimmed", 1, approximate=False)
    with pytest.raises(shoal.InputError, match=r"2 entries .* were trimmed"):
        run()
    run(skip_trimmed=True)
    assert folders.written() == [0, 1, 4]


def test_bad_sources_are_refused(sc, source, folders):
    source.client.set("text", "x")
    for stream in (sc.read_stream(source.url, "text"), sc.watch(folders.input / "missing")):
        with pytest.raises(shoal.InputError):
            stream.write_text(folders.output)
    for call in (
        lambda: sc.read_stream("localhost", "key"),
        lambda: sc.watch(folders.input, "xml"),
        lambda: sc.watch(folders.input).write_text(folders.output, untill=1),
        lambda: sc.watch(folders.input).window(10, 20, time=float),
        lambda: sc.watch(folders.input).window(0, time=float),
        lambda: sc.watch(folders.input).join(sc.range(1), refresh=1),
    ):
        with pytest.raises(shoal.UsageError):
            call()
