"""What a later release stored is refused. Blocks and models have such tests of their own."""

import json
import sqlite3
from contextlib import closing

import pytest

import shoal
from tests.support.clusters import run_shoal

SETTINGS = {"SHOAL_SECRET_KEY": "k" * 32, "SHOAL_ADMIN_PASSWORD": "only for this test"}


def query(home, statement, *values):
    with closing(sqlite3.connect(home / "shoal.sqlite3", timeout=60)) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.mark.parametrize("command", ["up --port 0", "setup", "web --port 0", "coordinator"])
def test_a_database_with_an_unknown_migration(tmp_path, command):
    query(tmp_path, "CREATE TABLE django_migrations (id INTEGER PRIMARY KEY, app, name, applied)")
    query(tmp_path, "INSERT INTO django_migrations VALUES (1, 'jobs', '9999_later', '2100-01-01')")
    done = run_shoal(tmp_path, *command.split(), REDIS_URL="redis://127.0.0.1:1", **SETTINGS)
    assert done.returncode == 1
    assert "migrated by a newer release of Shoal (jobs.9999_later); upgrade" in done.stderr
    assert "Traceback" not in done.stderr
    assert query(tmp_path, "SELECT name FROM sqlite_master") == [("django_migrations",)]


def test_a_jobs_checkpoints_and_payloads(cluster):
    job = cluster.run("def main(sc): return sc.range(9).checkpoint().sum()")["id"]
    query(cluster.home, "UPDATE jobs_job SET payload_format = payload_format + 1 WHERE id = ?", job)
    for command in (["rerun", job, "--resume"], ["replay", cluster.attempts(job)[0]["id"]]):
        assert f"job {job} was stored by a newer release" in cluster.shoal(*command).stderr
    assert cluster.ended(cluster.api.post(f"/jobs/{job}/rerun").json()["id"])["result"] == 36


def test_a_streams_state(cluster, sc, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").write_text("a\n")
    name, select = str(tmp_path / "out"), "SELECT point FROM jobs_stream WHERE name = ?"
    sc.watch(tmp_path / "in").write_text(name, until_idle=0)
    version = json.loads(query(cluster.home, select, name)[0][0])["version"]
    newer = json.dumps({"version": version + 1, "shape": "of another kind"}).encode()
    query(cluster.home, "UPDATE jobs_stream SET point = ? WHERE name = ?", newer, name)
    with pytest.raises(shoal.Error, match="saved by a newer version of Shoal"):
        sc.watch(tmp_path / "in").write_text(name, until_idle=0)
    assert query(cluster.home, select, name) == [(newer,)]
