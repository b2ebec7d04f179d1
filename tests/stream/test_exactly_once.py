import base64
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import shoal
from shoal.protocol import limits
from tests.support.waiting import until

DYING = """
    import os
    from shoal.stream import runs

    def die_once(method, folder):
        original = getattr(runs._Run, method)
        def dying(run, *args):
            marker = os.path.join(folder, method)
            # `_save` has a batch's staged output, and `_publish` comes after it was saved.
            is_batch = len(args) > 1 if method == "_save" else args
            if is_batch and run.point.progress.batches == 2 and not os.path.exists(marker):
                open(marker, "w").close()
                os._exit(1)
            return original(run, *args)
        setattr(runs._Run, method, dying)

    def main(sc, input: str, output: str, markers: str):
        die_once("_save", markers)
        die_once("_publish", markers)
        seen = sc.counter("seen")
        names = sc.parallelize([("a", "A")]).group_by_key().map_values(list)
        before = sc.range(3).count()
        numbers = sc.watch(input, "json", max_files=1).map(lambda n: seen.add() or ("a", n))
        totals = numbers.update_state_by_key(lambda new, total: (total or 0) + sum(new))
        rows = totals.join(names).map(lambda pair: {"total": pair[1][0]})
        if output.startswith("sqlite"):
            progress = rows.write_database(output, "totals", until_idle=0)
        else:
            progress = rows.write_json(output, until_idle=0)
        after = names.collect()
        if not os.path.exists(marker := os.path.join(markers, "end")):
            open(marker, "w").close()
            os._exit(1)
        return before, progress.records, seen.value, after
"""


@pytest.mark.parametrize("sink", ["files", "database"])
def test_a_driver_dies_before_a_save_after_one_and_after_the_stream(
    cluster, folders, tmp_path, sink
):
    for number in (1, 10, 100, 1000):
        folders.drop(number)
    output = folders.output if sink == "files" else f"sqlite:///{tmp_path}/out.db"
    job = cluster.run(DYING, input=folders.input, output=output, markers=tmp_path)
    assert job["result"] == [3, 4, 4, [["a", ["A"]]]], job["error"]
    assert all((tmp_path / marker).exists() for marker in ("_save", "_publish", "end"))
    if sink == "files":
        totals = [row["total"] for row in folders.written()]
    else:
        with closing(sqlite3.connect(tmp_path / "out.db")) as database:
            totals = [total for (total,) in database.execute("SELECT total FROM totals")]
    assert totals == [1, 11, 111, 1111]
    assert not list(tmp_path.glob("*shoal*"))


def test_a_failed_batch_leaves_nothing_in_any_of_its_outputs(sc, folders, tmp_path):
    def write(batch, number):
        batch.write_json(folders.output / f"batch-{number}")
        batch.map(lambda n: 1 / n).write_json(tmp_path / f"other-{number}")

    folders.drop(1)
    folders.drop(0)
    numbers = sc.watch(folders.input, "json", max_files=1)
    with pytest.raises(shoal.TaskError, match="ZeroDivisionError"):
        numbers.foreach_batch(write, name="two outputs", until_idle=0)
    assert folders.written() == [1]
    numbers.map(lambda n: n + 2).foreach_batch(write, name="two outputs", until_idle=0)
    assert folders.written() == [1, 2]
    assert sc.read_json(tmp_path / "other-*").collect() == [1, 0.5]


def test_a_driver_that_lost_the_stream_cannot_save(sc, cluster, folders):
    def lose_it(batch):
        for lock in cluster.items("/locks"):
            if lock["holder"] and sc.job_id in lock["holder"]:
                cluster.api.delete(f"/locks/{lock['name']}").raise_for_status()
        return batch

    folders.drop(1)
    numbers = sc.watch(folders.input, "json")
    with pytest.raises(shoal.JobError, match="taken over"):
        numbers.transform(lose_it).write_json(folders.output, until_idle=0)
    assert folders.written() == []
    numbers.write_json(folders.output, until_idle=0)
    assert folders.written() == [1]


def test_state_and_output_must_be_the_streams_own(sc, folders):
    folders.drop(1)
    numbers = sc.watch(folders.input, "json")
    with pytest.raises(shoal.OutputError, match="already exists"):
        numbers.write_json(folders.input)
    numbers.write_json(folders.output, until_idle=0)
    with pytest.raises(shoal.UsageError, match="has state for"):
        numbers.update_state_by_key(max).write_json(folders.output)
    shutil.rmtree(folders.output)
    with pytest.raises(shoal.OutputError, match="has gone"):
        numbers.write_json(folders.output)
    sc.stream(str(folders.output)).delete()
    numbers.write_json(folders.output, until_idle=0)
    assert folders.written() == [1]


def test_rest_stops_a_stream_whose_history_stays_bounded(cluster, source):
    source.add("long", *({"n": n} for n in range(140)))
    program = """
        def main(sc, url: str):
            entries = sc.read_stream(url, "long", max_records=1)
            return entries.foreach_batch(lambda batch, _: batch.foreach(print), name="long").records
    """
    job = cluster.submit(program, url=source.url)

    def listed():
        return next((s for s in cluster.items("/streams") if s["name"] == "long"), None)

    until(lambda: (stream := listed()) and stream["progress"].get("records") == 140, 120)
    assert cluster.api.delete("/streams", params={"name": "long"}).status_code == 409
    cluster.api.post("/streams/stop", params={"name": "long"}).raise_for_status()
    assert cluster.ended(job)["result"] == 140
    assert not listed()["running"]
    assert len(cluster.attempts(job)) == limits.ROUND_ACTIONS
    assert len(cluster.items(f"/jobs/{job}/logs")) <= 2 * limits.ROUND_ACTIONS
    assert len(cluster.get(f"/jobs/{job}")["stages"]) <= limits.ROUND_ACTIONS


def test_an_order_to_stop_outlives_the_driver_but_not_the_run(cluster, folders, tmp_path):
    folders.drop(1)
    folders.drop(2)
    program = """
        import os

        def main(sc, input: str, marker: str):
            def stop_and_die(batch, number):
                if not os.path.exists(marker):
                    sc.stream("stopped").stop()
                    open(marker, "w").close()
                    os._exit(1)

            run = sc.watch(input, max_files=1).foreach_batch
            return [run(stop_and_die, name="stopped", until_idle=0).batches for _ in range(2)]
    """
    job = cluster.run(program, input=folders.input, marker=tmp_path / "died")
    assert job["result"] == [0, 2], job["error"]


def test_a_staged_batch_does_not_show_its_jobs_secrets(cluster, folders, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/very-private.db"
    cluster.api.put("/secrets/STAGED_URL", json={"value": url}).raise_for_status()

    def run(**options):
        with cluster.connect(**options) as sc:
            rows = sc.watch(folders.input, "json")
            rows.write_database(url, "rows", name="sealed", until_idle=0)
            return sc.read_database(url, "SELECT n FROM rows").collect()

    folders.drop({"n": 1})
    with monkeypatch.context() as patch:
        patch.setattr("shoal.stream.runs._Run._publish", lambda _, staged=None: staged and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(secrets=["STAGED_URL"])
    with closing(sqlite3.connect(cluster.home / "shoal.sqlite3", timeout=60)) as database:
        [(point,)] = database.execute("SELECT point FROM jobs_stream WHERE name = 'sealed'")
    (staged,) = json.loads(point)["staged"]
    assert b"very-private" not in base64.b64decode(staged)
    with pytest.raises(shoal.UsageError, match="the same secrets"):
        run()
    assert run(secrets=["STAGED_URL"]) == [{"n": 1}]


def test_a_stream_that_gets_on_outlasts_any_number_of_drivers(cluster, source):
    total = 2 * limits.DRIVER_STARTS + 2
    source.add("mortal", *({"n": n} for n in range(total)))
    program = """
        import itertools, os
        def main(sc, url: str):
            calls = itertools.count()
            def count(batch, _):
                if batch.count() and next(calls) == 2:
                    os._exit(1)
            entries = sc.read_stream(url, "mortal", max_records=1)
            return entries.foreach_batch(count, name="mortal", until_idle=0).records
    """
    assert cluster.run(program, url=source.url)["result"] == total


@pytest.mark.parametrize("sink", ["blocks", "postgres"])
def test_another_job_publishes_what_an_ended_one_saved(
    cluster, folders, sink, monkeypatch, request
):
    url = sink == "postgres" and request.getfixturevalue("postgres").new_database()

    def run():
        with cluster.connect() as sc:
            rows = sc.watch(folders.input, "json")
            if url:
                rows.write_database(url, "rows", "upsert", "n", until_idle=0)
                return sc.read_database(url, "SELECT n FROM rows ORDER BY n").collect()
            rows.write_json("shoal://handed-over", until_idle=0)
            return sc.read_json("shoal://handed-over").collect()

    folders.drop({"n": 1})
    with monkeypatch.context() as patch:
        patch.setattr("shoal.stream.runs._Run._publish", lambda _, staged=None: staged and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run()
    folders.drop({"n": 2})
    assert run() == [{"n": 1}, {"n": 2}]


def test_an_empty_side_output_does_not_cost_a_batch_its_records(sc, folders, tmp_path):
    def keep_rejects(batch):
        batch.filter(lambda n: n < 0).write_json(tmp_path / "rejects")
        return batch

    folders.drop(1, 2)
    sc.watch(folders.input, "json").transform(keep_rejects).write_json(folders.output, until_idle=0)
    assert folders.written() == [1, 2]
