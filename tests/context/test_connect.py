"""`connect()` from a script, and as in a notebook."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from msgspec import msgpack

import shoal
from shoal.client.http import Connection
from shoal.protocol.calls import Briefing, Open, Versions
from shoal.protocol.options import Options
from shoal.protocol.requests import SubmitAction
from tests.support.clusters import environment_for
from tests.support.waiting import until


def script(home, tmp_path, text):
    (tmp_path / "script.py").write_text(text)
    command = [sys.executable, tmp_path / "script.py"]
    return subprocess.run(command, env=environment_for(home), capture_output=True, text=True)


def test_a_script_with_no_cluster_gets_one_for_its_own_duration(tmp_path):
    text = "import shoal\nwith shoal.connect() as sc:\n    print(sc.range(10).sum())\n"
    assert script(tmp_path / "home", tmp_path, text).stdout == "45\n"
    assert not (tmp_path / "home" / "cluster.json").exists()


def test_a_script_that_never_closes_ends_its_job_as_it_ends(cluster, tmp_path):
    text = "import shoal\nsc = shoal.connect()\nprint(sc.job_id)\n"
    text += "sc.range(1).map(lambda x: 1 / x).sum()"
    finished = script(cluster.home, tmp_path, text)
    job = cluster.get(f"/jobs/{finished.stdout.strip()}")
    assert (job["name"], job["state"]) == ("script.py", "failed")
    assert "lambda x: 1 / x" in job["error"]


def test_ctrl_c_ends_only_the_action(cluster, gate):
    sc = cluster.connect()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=lambda: gate.wait_for() or os.kill(os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sc.range(1).map(gate.hold).count()
    signal.signal(signal.SIGINT, previous)
    assert sc.range(4).sum() == 6
    sc.close()
    assert [a["state"] for a in cluster.attempts(sc.job_id) if a["stage"] == 1] == ["cancelled"]
    assert cluster.get(f"/jobs/{sc.job_id}")["state"] == "succeeded"
    with pytest.raises(shoal.JobError, match="closed"):
        sc.range(4).sum()


@pytest.mark.parametrize("arrives", [True, False])
def test_ctrl_c_while_an_action_is_sent_cancels_it(cluster, sc, gate, monkeypatch, arrives):
    client = sc._session.client

    def interrupted(*requests):
        if not isinstance(requests[-1], SubmitAction):
            return
        monkeypatch.undo()
        if arrives:
            client.send(*requests)
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "send", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sc.range(1).map(gate.hold).count()
    [action] = cluster.get(f"/jobs/{sc.job_id}/progress")["actions"]
    assert action["state"] == "cancelled"
    assert sc.range(4).sum() == 6


@pytest.mark.parametrize("step", ["Connection.post", "Session", "equip"])
def test_ctrl_c_inside_connect_cancels_its_job(cluster, monkeypatch, step):
    post, name = Connection.post, f"cut off at {step}"

    def interrupted(*arguments):
        monkeypatch.undo()
        if step == "Connection.post":
            post(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(f"shoal.context.connection.{step}", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cluster.connect(name=name)
    jobs = cluster.get("/jobs")["items"]
    assert [job["state"] for job in jobs if job["name"] == name] == ["cancelled"]


def open_job(cluster, versions, patience):
    opening = Open(versions, os.urandom(8).hex(), "client", Options(), patience)
    return msgpack.decode(
        Connection(cluster.url, cluster.token).post("/jobs", opening), type=Briefing
    )


def test_a_vanished_client_has_its_job_cleaned_up(cluster):
    job = cluster.ended(open_job(cluster, Versions(), patience=0.5).job)
    assert (job["state"], "silent" in job["error"]) == ("cancelled", True)


def test_another_python_is_refused_naming_both(cluster):
    with pytest.raises(
        shoal.Error, match=f"Python 3.7, but the cluster runs Python {Versions().python}"
    ):
        open_job(cluster, Versions(python="3.7"), patience=1)


def test_a_wrong_token_is_refused(cluster):
    with pytest.raises(shoal.ClusterError, match="token"):
        shoal.connect(cluster.url, "wrong")


def test_a_cancelled_job_tells_its_client(sc, cluster):
    cluster.api.post(f"/jobs/{sc.job_id}/cancel").raise_for_status()
    until(lambda: cluster.get(f"/jobs/{sc.job_id}")["state"] == "cancelled")
    with pytest.raises(shoal.JobError, match="has been cancelled"):
        sc.range(4).sum()
