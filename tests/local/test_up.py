import os
import re
import signal
import socket
import stat

import httpx
import psutil

from tests.support.clusters import is_running, run_shoal
from tests.support.waiting import until


def test_cluster_json_is_private_and_names_group_leaders(cluster):
    assert stat.S_IMODE((cluster.home / "cluster.json").stat().st_mode) == 0o600
    pids = cluster.described["pids"]
    assert set(pids) == {"redis", "web", "coordinator", "node-1", "node-2"}
    assert all(os.getpgid(pid) == pid for pid in pids.values())


def test_everything_listens_on_loopback_only(cluster):
    processes = map(psutil.Process, cluster.described["pids"].values())
    listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert len(listening) == 4
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_nothing_answers_without_signing_in(cluster):
    assert httpx.get(f"{cluster.url}/healthz").status_code == 200
    refused = httpx.get(f"{cluster.url}/api/v1/jobs")
    assert (refused.status_code, refused.json()["status"]) == (401, 401)
    for path in ("/internal/jobs", "/internal/nodes", "/internal/jobs/a/requests"):
        assert httpx.post(cluster.url + path).status_code == 401


def test_a_second_up_on_the_same_home_is_refused(cluster):
    second = cluster.shoal("up", "--port", 0)
    assert second.returncode == 1
    assert f"already running at {cluster.url}" in second.stderr
    assert cluster.described["url"] == cluster.url


def test_a_taken_port_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run_shoal(tmp_path, "up", "--port", port)
    assert refused.returncode == 1
    assert f"cannot use port {port}" in refused.stderr


def test_the_link_signs_in_once_and_nothing_outlives_sigkill(start_cluster):
    cluster = start_cluster()
    link = until(lambda: re.search(r"http\S+sesame=\S+", cluster.output))[0]
    assert any(name.startswith("shoal-session") for name in httpx.get(link).cookies)
    assert httpx.get(link).status_code == 403

    cluster.submit("""
        import subprocess
        def main(sc):
            sc.range(1).map(lambda _: subprocess.run(["sleep", "300"]).returncode).count()
    """)
    up = psutil.Process(cluster.process.pid)
    until(lambda: any(child.as_dict(["name"])["name"] == "sleep" for child in family(up)))
    children = family(up)
    cluster.signal("node-1", signal.SIGSTOP)
    up.kill()
    until(lambda: not any(map(is_running, children)), 10)


def family(process):
    return [child for child in process.children(recursive=True) if is_running(child)]
