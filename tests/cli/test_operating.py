"""Doctor, backup and restore, logs, retention and a rolling restart."""

import json
import re
import secrets
import shutil
import stat
import subprocess
import sys
from tempfile import mkdtemp

import psutil
import pytest

from tests.support import postgres as postgres_support
from tests.support.clusters import SHOAL, environment_for, run_shoal
from tests.support.needs import need
from tests.support.waiting import until


def test_doctor_finds_a_new_machine_well(tmp_path):
    checked = run_shoal(tmp_path, "doctor")
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "a job with a shuffle ran" in checked.stdout


def test_doctor_says_what_to_fix(cluster, tmp_path):
    for environment, advice in [
        ({"REDIS_URL": "redis://127.0.0.1:1"}, "mend REDIS_URL"),
        ({"DATABASE_URL": f"sqlite:///{tmp_path}/new", "SHOAL_SECRET_KEY": "x"}, "shoal setup"),
        (
            {"DATABASE_URL": "postgres://127.0.0.1:1/a", "SHOAL_SECRET_KEY": "x"},
            "start it, or mend",
        ),
        ({"DATABASE_URL": "a", "SHOAL_SECRET_KEY": "x"}, "DATABASE_URL must start with"),
        ({"DATABASE_URL": f"sqlite:///{tmp_path}/new"}, "set SHOAL_SECRET_KEY"),
        ({"SHOAL_KEEP_HISTORY": "1y"}, "SHOAL_KEEP_HISTORY must be a plain number"),
        ({"SHOAL_URL": cluster.url, "SHOAL_TOKEN": "wrong"}, "SHOAL_TOKEN"),
    ]:
        checked = run_shoal(mkdtemp(dir=tmp_path), "doctor", **environment)
        assert checked.returncode == 1
        assert advice in checked.stdout


def test_djangos_deployment_checks_are_clean_in_the_production_shape(tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/deployment.md").read_text()
    [size] = re.findall(r"openssl rand -hex (\d+)", manual)
    environment = environment_for(
        tmp_path,
        DATABASE_URL="postgresql://shoal@127.0.0.1:1/shoal",
        SHOAL_PUBLIC_URL="https://shoal.example",
        SHOAL_SECRET_KEY=secrets.token_hex(int(size)),
    )
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level=WARNING"]
    subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, check=True)


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_a_restored_database_has_its_files_jobs_and_secrets(
    start_cluster, tmp_path, request, gate, database
):
    first, second = {}, {}
    if database == "PostgreSQL":
        server = request.getfixturevalue("postgres")
        need(shutil.which("pg_dump") and postgres_support.programs(), "pg_dump")
        first, second = ({"DATABASE_URL": server.new_database()} for _ in range(2))
    cluster, backup = start_cluster(**first), tmp_path / "backup.zip"
    cluster.api.put("/files/kept.txt", content=b"a b a\n").raise_for_status()
    cluster.api.put("/secrets/KEY", json={"value": "sesame-seed"}).raise_for_status()
    done = cluster.run("def main(sc):\n    return 7")["id"]
    running = cluster.submit("import time\ndef main(sc):\n    time.sleep(200)")
    assert cluster.shoal("backup", backup, **first).returncode == 0
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    cluster.api.put("/files/later.txt", content=b"later").raise_for_status()
    assert "stop it first" in cluster.shoal("restore", backup, **second).stderr
    cluster.stop()

    for lost in [*cluster.home.glob("shoal.sqlite3*"), cluster.home / "secrets.json"]:
        lost.unlink()
    restored = cluster.shoal("restore", backup, **second)
    assert restored.returncode == 0, restored.stderr
    cluster = start_cluster(**second)
    assert cluster.api.get("/files/kept.txt").content == b"a b a\n"
    assert cluster.api.get("/files/later.txt").status_code == 404
    assert cluster.get(f"/jobs/{done}")["result"] == 7
    assert "restored from a backup" in cluster.get(f"/jobs/{running}")["error"]
    source = "import os\ndef main(sc):\n    return os.environ['KEY'] == 'sesame' + '-seed'"
    assert cluster.run(source, {"secrets": ["KEY"]})["result"] is True


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_no_restore_under_a_server_that_was_started_by_itself(tmp_path, request, database):
    url = f"sqlite:///{tmp_path}/database"
    if database == "PostgreSQL":
        url = request.getfixturevalue("postgres").new_database()
    settings = {"DATABASE_URL": url, "REDIS_URL": "redis://127.0.0.1:1", "SHOAL_SECRET_KEY": "x"}
    (backup := tmp_path / "backup.zip").touch()
    command = [SHOAL, "web", "--port", "0"]
    with subprocess.Popen(command, env=environment_for(tmp_path / "other", **settings)) as web:
        try:
            until(
                lambda: any(s.status == "LISTEN" for s in psutil.Process(web.pid).net_connections())
            )
            refused = run_shoal(tmp_path / "home", "restore", backup, **settings)
        finally:
            web.kill()
    assert "web or a coordinator is running on the database" in refused.stderr


def test_what_is_not_a_backup_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("not a backup")
    assert "not a whole backup" in run_shoal(tmp_path, "restore", tmp_path / "notes.txt").stderr
    assert "nothing to back up" in run_shoal(tmp_path, "backup", tmp_path / "new.zip").stderr


def test_a_rolling_restart_under_a_running_job_with_json_logs(start_cluster, gate):
    cluster = start_cluster("--nodes", 2, "--slots", 1, SHOAL_LOG_FORMAT="json")
    source = """
        import os, time
        def main(sc, gate: str):
            rounds = 0
            while not os.path.exists(f"{gate}/open"):
                counts = sc.range(100, partitions=4).map(lambda x: x % 10).frequencies()
                assert sorted(counts.collect()) == [(digit, 10) for digit in range(10)]
                open(f"{gate}/arrived-{time.time_ns()}", "w").close()
                time.sleep(0.1)
            return "done"
    """
    job_id = cluster.submit(source, gate=gate.folder)
    for name in ("web", "coordinator", "redis", "node-1", "node-2"):
        gate.wait_for(gate.arrivals() + 1)
        cluster.kill(name)
    gate.wait_for(gate.arrivals() + 1)
    gate.open()
    assert cluster.ended(job_id)["result"] == "done"

    def logged(name):
        return list(map(json.loads, (cluster.home / "logs" / name).read_text().splitlines()))

    until(lambda: any(line.get("kind") == "job_succeeded" for line in logged("coordinator.log")))
    assert any(line.get("job") == job_id for line in logged("coordinator.log"))
    assert {"timestamp", "level", "logger", "message"} <= logged("node-1.log")[0].keys()
