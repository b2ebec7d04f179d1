"""A write that is cut off before its first task leaves nothing, and is in no one's way."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

import shoal
from shoal.dataset.submitting import Submitter
from shoal.errors import ReplacedError
from shoal.storage.folder import LocalFolder
from tests.formats.test_databases import Db
from tests.support.clusters import environment_for
from tests.support.waiting import until

# `stop_after` makes a function of Shoal's do its work, and then hang or die the first time.
SOURCE = """
    import os, pkgutil, signal, threading

    def stop_after(step, note, dies):
        owner, _, name = step.rpartition(".")
        real = getattr(owner := pkgutil.resolve_name(owner), name)

        def stopping(*arguments):
            result = real(*arguments)
            if not os.path.exists(note):
                os.mkdir(note)
                os.kill(os.getpid(), signal.SIGKILL) if dies else threading.Event().wait()
            return result

        setattr(owner, name, stopping)

    def main(sc, step: str, out: str, note: str, dies: bool = False):
        stop_after(step, note, dies)
        rows = sc.range(4, partitions=2).map(lambda n: {"n": n})
        rows.write_database(out, "t") if "://" in out else rows.write_json(out)
"""
MARKER = "shoal.storage.sharing._blind"
FOLDER = "shoal.storage.folder.LocalFolder.prepare"
SQLITE = "shoal.formats.databases.sqlite.SqliteSink.prepare"
POSTGRES = "shoal.formats.databases.postgres_sink.PostgresSink.prepare"


@pytest.fixture
def place(tmp_path):
    (tmp_path / "place").mkdir()
    return tmp_path / "place"


def cancel_after(cluster, step, out, note, leftovers):
    job_id = cluster.submit(SOURCE, step=step, out=out, note=note)
    until(note.exists)
    assert leftovers()
    cluster.api.post(f"/jobs/{job_id}/cancel").raise_for_status()
    assert cluster.ended(job_id)["state"] == "cancelled"


@pytest.mark.parametrize(
    ("step", "out"),
    [(MARKER, "{}/new/out"), (FOLDER, "{}/new/out"), (SQLITE, "sqlite:///{}/new/db")],
    ids=["marker", "folder", "sqlite"],
)
def test_a_cancel_leaves_no_file(cluster, place, tmp_path, step, out):
    cancel_after(cluster, step, out.format(place), tmp_path / "note", lambda: os.listdir(place))
    until(lambda: not os.listdir(place), 20)


def test_a_cancel_leaves_no_table(cluster, postgres, tmp_path):
    db = Db(postgres.new_database())
    cancel_after(cluster, POSTGRES, db.url, tmp_path / "note", db.tables)
    assert not db.tables()


def test_a_restarted_driver_takes_up_the_preparation(cluster, place, tmp_path):
    job = cluster.run(SOURCE, step=FOLDER, out=place / "a/b", note=tmp_path / "note", dies=True)
    assert job["state"] == "succeeded", job["error"]
    assert (tmp_path / "note").exists()
    left = sorted(str(path.relative_to(place)) for path in place.rglob("*"))
    assert left == ["a", "a/b", "a/b/_SUCCESS", "a/b/part-00000.jsonl", "a/b/part-00001.jsonl"]


def test_a_client_that_is_killed_blocks_no_one_and_is_tidied_up_after(cluster, sc, place, tmp_path):
    call = f"main(sc, {FOLDER!r}, {str(place / 'out')!r}, {str(tmp_path / 'note')!r}, True)"
    start = f"import shoal\nsc = shoal.connect()\nprint(sc.job_id, flush=True)\n{call}"
    (script := tmp_path / "script.py").write_text(textwrap.dedent(SOURCE) + start)
    killed = subprocess.run(
        [sys.executable, script], env=environment_for(cluster.home), capture_output=True, text=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    sc.range(1).write_text(place / "out")
    # As its silence would, in time.
    cluster.api.post(f"/jobs/{killed.stdout.strip()}/cancel").raise_for_status()
    cluster.ended(killed.stdout.strip())
    assert os.listdir(place) == ["out"]


@pytest.mark.parametrize("by", ["Ctrl-C", "a cancel that is over first"])
def test_a_client_that_is_stopped_leaves_nothing(cluster, place, monkeypatch, by):
    prepare = LocalFolder.prepare

    def stopped(*arguments):
        if by != "Ctrl-C":
            cluster.api.post(f"/jobs/{sc.job_id}/cancel").raise_for_status()
            cluster.ended(sc.job_id)
        prepare(*arguments)
        if by == "Ctrl-C":
            raise KeyboardInterrupt

    monkeypatch.setattr(LocalFolder, "prepare", stopped)
    with cluster.connect() as sc, pytest.raises((KeyboardInterrupt, shoal.JobError)):
        sc.range(1).write_text(place / "out")
    assert not os.listdir(place)


def test_a_failed_write_makes_no_parent_that_would_refuse_the_next(cramped, place):
    with pytest.raises(shoal.TaskError, match="ZeroDivisionError"):
        cramped.range(2).map(lambda n: 1 / n).write_text(place / "out/2030/01")
    cramped.range(2).write_text(place / "out")


@pytest.mark.parametrize("ending", ["os._exit(1)", "1 / 0"], ids=["restart", "resume"])
def test_a_refusal_that_was_caught_makes_no_later_write_happen_twice(cluster, place, ending):
    source = f"""
        import contextlib, os, shoal
        from unittest import mock

        class Refusing:
            target = "nowhere"
            def prepare(self, commit_id): raise ConnectionError("no")
            def abort(self, commit_id): pass

        class Silent(Refusing):
            def prepare(self, commit_id): raise shoal.OutputError

        def main(sc, place: str):
            rows, url = sc.parallelize([dict(n=1)]), f"sqlite:///{{place}}/db"
            with contextlib.suppress(shoal.OutputError):
                rows.write_json(f"{{place}}/passing")
            with contextlib.suppress(shoal.OutputError):
                rows.write_to(Refusing())
            with contextlib.suppress(shoal.OutputError):
                rows.write_to(Silent())
            away = shoal.ClusterError if os.path.exists(f"{{place}}/passing") else None
            outage = mock.patch("shoal.storage.folder.LocalFolder.check", side_effect=away)
            with outage, contextlib.suppress(shoal.ClusterError):
                rows.write_json(f"{{place}}/away")
            try:
                rows.write_csv(f"{{place}}/taken")
            except shoal.OutputError:
                rows.write_json(f"{{place}}/taken", overwrite=True)
            rows.write_database(url, "t", "append")
            if not os.path.exists(f"{{place}}/ended"):
                os.rename(f"{{place}}/passing", f"{{place}}/ended")
                {ending}
    """
    (place / "taken").mkdir()
    (place / "passing").mkdir()
    job = cluster.run(source, place=place)
    if ending == "1 / 0":
        job = resumed(cluster, job)
    assert job["state"] == "succeeded", job["error"]
    assert Db(f"sqlite:///{place}/db").run("SELECT n FROM t") == [(1,)]


def resumed(cluster, job):
    answer = cluster.api.post(f"/jobs/{job['id']}/rerun", json={"resume": True})
    return cluster.ended(answer.json()["id"])


def test_a_refusal_that_ended_a_job_is_forgotten_once_its_cause_is_gone(cluster, place):
    source = """
        import os

        def main(sc, place: str):
            sc.range(4).write_text(f"{place}/out")
            if not os.path.exists(f"{place}/died"):
                os.mkdir(f"{place}/died")
                os._exit(1)
            os.rmdir(f"{place}/mended")
    """
    (place / "out").mkdir()
    job = cluster.run(source, place=place)
    assert "already exists" in job["error"]
    (place / "out").rmdir()
    job = resumed(cluster, job)
    assert "mended" in job["error"]
    (place / "mended").mkdir()
    assert resumed(cluster, job)["state"] == "succeeded"


def test_a_target_in_a_secret_is_not_written_twice_by_a_restart(cluster, place):
    source = """
        import os, time

        def main(sc):
            sc.parallelize([dict(n=time.time())]).write_database(os.environ["SINK"], "t", "append")
            os._exit(1)
    """
    url = f"sqlite:///{place}/db"
    assert cluster.shoal("secret", "set", "SINK", input=url).returncode == 0
    assert "would write" in cluster.run(source, {"secrets": ["SINK"]})["error"]
    assert Db(url).run("SELECT count(*) FROM t") == [(1,)]


@pytest.mark.parametrize("answer", [ReplacedError, shoal.ClusterError])
def test_a_driver_that_may_have_a_successor_aborts_nothing(sc, place, monkeypatch, answer):
    prepare, cancel, left = LocalFolder.prepare, Submitter.cancel, []

    def timed_out(*arguments):
        prepare(*arguments)
        raise TimeoutError("no answer \udce9")

    def unheard(*arguments):
        left.append(arguments)
        raise answer

    monkeypatch.setattr(LocalFolder, "prepare", timed_out)
    monkeypatch.setattr(Submitter, "cancel", unheard)
    with pytest.raises(shoal.OutputError, match="TimeoutError: no answer"):
        sc.range(1).write_text(place / "out")
    assert os.listdir(place)
    assert cancel(*left[0]).failure.message.endswith("no answer \\udce9")
    assert not os.listdir(place)
