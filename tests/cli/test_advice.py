"""What commands say to someone who has guessed wrong."""

import importlib.metadata

import pytest
from typer.testing import CliRunner

import shoal
from shoal.cli import app
from shoal.cli.listing import print_listing
from shoal.client.http import Connection
from shoal.local import discovery
from shoal.local.home import Home, write_private


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOAL_HOME", str(tmp_path))
    for variable in ("SHOAL_URL", "SHOAL_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    return Home(tmp_path)


@pytest.fixture
def logged_in(home, cluster):
    write_private(home.login_file, {"url": cluster.url, "token": cluster.token})
    return home


def command(*words):
    return CliRunner().invoke(app, words)


def test_the_version():
    assert command("--version").stdout.startswith(f"shoal {importlib.metadata.version('shoal')} ")


def test_a_parameter_that_is_written_as_a_flag():
    refused = command("run", "wordcount", "--input", "in.txt")
    assert refused.exit_code == 2
    assert "--input. A job's own parameters are written name=value" in refused.stderr


def test_a_file_that_is_named_without_its_suffix(logged_in):
    (logged_in.path / "takings.py").touch()
    assert "write takings.py" in str(command("run", "takings").exception)
    assert "write" not in str(command("run", "givings").exception)


def test_the_logs_of_a_failed_job_end_with_its_error(logged_in, cluster):
    job = cluster.run("def main(sc): print('before'); import absent_module")
    said = command("logs", job["url"])
    assert (said.exit_code, said.stdout) == (0, "before\n")
    assert "No module named 'absent_module'" in said.stderr
    assert "name it in the job's dependencies" in said.stderr
    said = command("logs", f"{job['id']}-1.0.1")
    assert (said.stdout, said.stderr[:11]) == ("", "No attempt ")


@pytest.mark.parametrize("words", ["link", "backfill report --from 2026-01-01 --to 2026-01-02"])
def test_what_outlasts_its_command_needs_a_cluster_that_does(home, words):
    assert "start one with `shoal up`" in str(command(*words.split()).exception)


@pytest.mark.parametrize("temporary", [True, False])
def test_a_schedule_on_a_temporary_cluster_gets_a_warning(logged_in, cluster, temporary):
    write_private(logged_in.cluster_file, cluster.described | {"temporary": temporary})
    said = command("schedule", "recovery", "@yearly", "--as", "seldom")
    assert command("unschedule", "seldom").exit_code == 0
    assert ("only while a cluster is up" in said.stderr) == temporary


def test_a_remembered_cluster_that_is_gone(logged_in, monkeypatch):
    def unreachable(*_):
        raise shoal.ClusterError("cannot reach Shoal")

    monkeypatch.setattr(Connection, "request", unreachable)
    with pytest.raises(shoal.ClusterError, match="shoal logout"), discovery.reach_cluster():
        pass


def test_an_address_from_spark(home):
    with pytest.raises(shoal.UsageError, match="give none to use this machine"):
        shoal.connect("local[*]")


def test_a_listing_shows_escapes_and_does_not_obey_them(capsys):
    print_listing([{"name": "a\x1b[2J\nb"}], ["name"], as_json=False)
    assert capsys.readouterr().out == "NAME\na\\x1b[2J\\nb\n"
